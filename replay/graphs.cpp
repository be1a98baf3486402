#include "replay/graphs.hpp"

#include <algorithm>

#include "runtime/twin_queue.hpp"
#include "support/limits.hpp"

namespace urr::replay {
namespace {

/// urCommandBufferAppendXExp does what urEnqueueX does. Function::none for a hint, and for a wait,
/// which commands that run one by one do not need.
Function enqueue_twin(Function append) {
  Function twin = info(append).capture_twin;
  if (twin == Function::none) {
    std::string_view name = name_of(append);
    name.remove_prefix(std::string_view("urCommandBufferAppend").size());
    name.remove_suffix(std::string_view("Exp").size());
    twin = static_cast<Function>(
        std::ranges::find(api.functions, format("urEnqueue{}", name),
                          [](const FunctionInfo& about) { return about.table.name; }) -
        api.functions.begin());
  }
  return info(twin).role == Role::transfer ? twin : Function::none;
}

std::vector<Rename> renames_for(Function append, Function twin) {
  std::vector<Rename> renames{
      {Field::hCommandBuffer},        {Field::numSyncPointsInWaitList}, {Field::pSyncPointWaitList},
      {Field::numKernelAlternatives}, {Field::phKernelAlternatives},    {Field::hQueue},
      {Field::numEventsInWaitList},   {Field::phEventWaitList},         {info(twin).blocking}};
  std::ranges::copy(without_arguments_and_properties(), std::back_inserter(renames));
  for (const auto side : {&FunctionInfo::source, &FunctionInfo::target}) {
    for (const auto role : {&Operand::pointer, &Operand::buffer, &Operand::origin}) {
      renames.push_back({info(append).*side.*role, info(twin).*side.*role});
    }
  }
  return renames;
}

}  // namespace

Graphs::Graph& Graphs::graph_of(const Call& call, bool is_closed) {
  const auto found = graphs_.find(call.arguments.get(Field::hCommandBuffer));
  if (found == graphs_.end())
    throw Unsupported("it uses a command buffer that no recorded call made");
  if (found->second->is_closed != is_closed) {
    throw Unsupported("its command buffer is {}", is_closed ? "still open" : "closed");
  }
  return *found->second;
}

void Graphs::create(const Call& call) {
  const auto graph = std::make_shared<Graph>();
  if (call.function() == Function::urCommandBufferCreateExp) create_on_device(*graph, call);
  const Handle recorded = call.arguments.get(Field::phCommandBuffer);
  context_->objects.bind(HandleType::exp_command_buffer, recorded, graph->live);
  graphs_[recorded] = graph;
}

void Graphs::create_on_device(Graph& graph, const Call& call) {
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  // Through oneAPI's OpenCL adapter, a command buffer's event does not span its run.
  const bool cannot_be_timed = context_->choice.backend.adapter != "builtin" &&
                               context_->choice.fallback.about.backend == ur::backend::opencl;
  if (!(context_->options.measures && cannot_be_timed) &&
      context_->issue(invocation) == ur::result::success) {
    graph.live = invocation.pointee(Field::phCommandBuffer);
    graph.held.emplace_back(nullptr, [&runtime = context_->runtime, live = graph.live](void*) {
      runtime.call(Function::urCommandBufferReleaseExp, {{Field::hCommandBuffer, live}});
    });
  }
}

void Graphs::forget(Handle recorded) {
  if (auto graph = graphs_.extract(recorded)) commands_->keep_while_in_use(graph.mapped());
}

void Graphs::hold_arguments(Graph& graph, const Kernel& kernel) {
  graph.held.push_back(context_->hold(Function::urKernelRetain, Function::urKernelRelease,
                                      {Field::hKernel, kernel.live}));
  for (const auto& [index, argument] : kernel.arguments) {
    if (argument.kind == ArgumentKind::mem && argument.word != 0) {
      graph.held.push_back(buffers_->hold(argument.word));
    } else if (argument.kind == ArgumentKind::sampler && argument.word != 0) {
      graph.held.push_back(context_->hold(Function::urSamplerRetain, Function::urSamplerRelease,
                                          {Field::hSampler, argument.word}));
    }
  }
}

void Graphs::append(const Call& call) {
  Graph& graph = graph_of(call, false);
  const Record& arguments = call.arguments;
  const Release& release = context_->release;
  const bool is_launch = arguments.has(Field::hKernel);
  const Function twin =
      is_launch ? launch_function(release, arguments) : enqueue_twin(call.function());
  Node node{arguments.get(Field::phCommand),
            static_cast<std::uint32_t>(arguments.get(Field::pSyncPoint))};
  const auto rebuild = [&](Function function, Renames renames) {
    auto invocation =
        std::make_unique<Invocation>(release, function, arguments, context_->objects, renames);
    transfers_->relocate_pattern(*invocation);
    return invocation;
  };
  if (graph.live != 0) {
    node.appending = rebuild(is_launch ? append_function(release, arguments) : call.function(),
                             without_arguments_and_properties());
    // That call is only issued when the command buffer is closed.
    for (const Handle event : arguments.array(Field::phEventWaitList)) {
      graph.held.push_back(
          context_->hold(Function::urEventRetain, Function::urEventRelease,
                         {Field::hEvent, context_->objects.resolve(HandleType::event, event)}));
    }
    for (const Handle kernel : arguments.array(Field::phKernelAlternatives)) {
      hold_arguments(graph, {kernels_->find(kernel).live});
    }
  }
  if (twin != Function::none) {
    node.renames = renames_for(call.function(), twin);
    node.enqueuing = rebuild(twin, node.renames);
    node.operands = transfers_->operands_of(arguments);
  } else if (const Allocation* usm = context_->addresses.find(arguments.get(Field::pMemory));
             usm != nullptr && node.appending) {
    const Address start = arguments.get(Field::pMemory);
    node.appending->set(
        {{Field::pMemory, usm->translate(start)},
         {Field::size, std::min(arguments.get(Field::size), usm->recorded.end - start)}});
  }
  for (const Operand* operand : {&info(call.function()).source, &info(call.function()).target}) {
    if (const Handle mem = context_->live(HandleType::mem, call, operand->buffer))
      graph.held.push_back(buffers_->hold(mem));
  }
  if (is_launch) {
    add_properties(*node.enqueuing, properties_of(arguments));
    Kernel& kernel = kernels_->find(arguments.get(Field::hKernel));
    kernels_->read_carried_arguments(kernel, arguments);
    node.kernel = kernel;
    hold_arguments(graph, kernel);
  }
  graph.nodes.push_back(std::move(node));
}

Result Graphs::build_on_device(Graph& graph) {
  std::unordered_map<std::uint32_t, std::uint32_t> sync_points;
  for (Node& node : graph.nodes) {
    const Invocation& call = *node.appending;
    auto* waits = pointer_to<std::uint32_t>(call.get(Field::pSyncPointWaitList));
    for (auto& point :
         std::span(waits, waits != nullptr ? call.get(Field::numSyncPointsInWaitList) : 0)) {
      point = sync_points[point];
    }
    node.operands.point(call, graph.host.staging.get());
    if (node.kernel) kernels_->pass_snapshot(*node.kernel, call);
    const Result result = context_->issue(call);
    if (result != ur::result::success) return result;
    if (call.get(Field::pSyncPoint) != 0) {
      sync_points[node.recorded_sync_point] = call.pointee(Field::pSyncPoint);
    }
    node.live_command = call.pointee(Field::phCommand);
  }
  return context_->runtime.call(Function::urCommandBufferFinalizeExp,
                                {{Field::hCommandBuffer, graph.live}});
}

void Graphs::finalize(const Call& call) {
  Graph& graph = graph_of(call, false);
  graph.is_closed = true;
  // One staging for all nodes, so that one may read what another has downloaded.
  Ranges spans;
  for (const Node& node : graph.nodes) {
    node.operands.require_live();
    spans = spans | node.operands.spans;
    graph.host.reads = graph.host.reads | node.operands.host.reads;
    graph.host.writes = graph.host.writes | node.operands.host.writes;
  }
  if (!spans.empty()) {
    limits::require_memory(graph.host.writes.bytes(), "its host memory");
    graph.host.staging = std::make_shared<Staging>(spans);
    graph.host.staging->mark_unwritten(graph.host.writes);
    graph.host.source = "the host memory that the command buffer writes";
    graph.host.start = graph.host.writes.hull().begin;
  }
  if (graph.live != 0 && build_on_device(graph) != ur::result::success) graph.live = 0;
  if (call.function() != Function::urCommandBufferFinalizeExp) {
    context_->board.add_caveat(call.id, "the commands of a captured graph ran one by one");
  } else if (graph.live == 0) {
    note_fallback(call);
  }
}

void Graphs::note_fallback(const Call& call) {
  context_->board.add_caveat(call.id,
                             "the device cannot hold or update a command buffer as it was "
                             "recorded, so its commands ran one by one");
}

void Graphs::update_node(Graph& graph, Node& node, const Record& change) {
  Kernel& kernel = *node.kernel;
  if (const Handle other = change.get(Field::hNewKernel);
      other != 0 && kernels_->find(other).live != kernel.live) {
    kernel = kernels_->find(other);
    node.enqueuing->set({Field::hKernel, kernel.live});
  }
  for (const ArgumentSetting& setting : arguments_updated_by(change)) {
    kernels_->read_argument(kernel, setting);
  }
  if (const auto count = change.get(Field::newWorkDim); count > limits::dimensions) {
    throw Unsupported("its range has {} dimensions", count);
  }
  if (change.get(Field::hNewKernel) != 0 || change.count(Field::pNewMemObjArgList) != 0) {
    hold_arguments(graph, kernel);
  }

  Invocation& launch = *node.enqueuing;
  // A new global size without a local one leaves the work-group size to the runtime.
  if (change.has(Field::pNewGlobalWorkSize)) {
    launch.set({{Field::workDim, change.get(Field::newWorkDim)}, {Field::pLocalWorkSize, 0}});
  }
  for (const auto& [given, field] :
       {std::pair(Field::pNewGlobalWorkOffset, Field::pGlobalWorkOffset),
        std::pair(Field::pNewGlobalWorkSize, Field::pGlobalWorkSize),
        std::pair(Field::pNewLocalWorkSize, Field::pLocalWorkSize)}) {
    const Bytes sizes = std::as_bytes(change.array(given));
    if (sizes.empty()) continue;
    launch.set({field, std::memcpy(launch.allocate(std::max<std::size_t>(sizes.size(), 24)),
                                   sizes.data(), sizes.size())});
  }
}

Result Graphs::update_on_device(const Call& call, const std::vector<Node*>& nodes) {
  // 2025.1 updates a command where later releases update a command buffer.
  Frame unused{};
  if (call.arguments.has(Field::hCommand) ||
      Native(context_->release, call.function(), unused).has(Field::hCommand)) {
    return ur::result::error_unsupported_feature;
  }
  for (const Node* node : nodes) {
    context_->objects.bind(HandleType::exp_command_buffer_command, node->recorded_command,
                           node->live_command);
  }
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  for (std::size_t index = 0;
       index < std::min(nodes.size(), invocation.get(Field::numKernelUpdates)); ++index) {
    const Native change = invocation.child(Field::pUpdateKernelLaunch, index);
    auto& arguments = nodes[index]->kernel->arguments;
    for (const auto& [count, list] :
         {std::pair(Field::numNewPointerArgs, Field::pNewPointerArgList),
          std::pair(Field::numNewValueArgs, Field::pNewValueArgList)}) {
      for (std::size_t item = 0; change.get(list) != 0 && item < change.get(count); ++item) {
        const Native entry = change.child(list, item);
        const KernelArgument& argument = arguments[entry.get(Field::argIndex)];
        entry.set({Field::pNewPointerArg, &argument.word});
        if (entry.get(Field::pNewValueArg) == 0) continue;
        entry.set({{Field::pNewValueArg, argument.value.data()},
                   {Field::argSize, argument.value.size()}});
      }
    }
  }
  return context_->issue(invocation);
}

void Graphs::update(const Call& call) {
  Graph& graph = graph_of(call, true);
  std::vector<Node*> nodes;
  for (const Record& change : call.arguments.children(Field::pUpdateKernelLaunch)) {
    const auto node = std::ranges::find(graph.nodes, updated_command(call.arguments, change),
                                        &Node::recorded_command);
    if (node == graph.nodes.end() || !node->kernel) {
      throw Unsupported("it updates a launch that no recorded call appended");
    }
    update_node(graph, *node, change);
    nodes.push_back(&*node);
  }
  if (graph.live != 0 && update_on_device(call, nodes) != ur::result::success) {
    graph.live = 0;
    note_fallback(call);
  }
}

void Graphs::run_one_by_one(Graph& graph, const Call& call, Command& command) {
  for (const Node& node : graph.nodes) {
    if (!node.enqueuing) continue;
    node.operands.point(*node.enqueuing, graph.host.staging.get(), node.renames);
    if (node.kernel) kernels_->pass_snapshot(*node.kernel, *node.enqueuing);
    Frame frame = node.enqueuing->frame();
    context_->check(commands_->enqueue_part(call, node.enqueuing->function(), frame, command));
  }
  if (command.event == 0) commands_->enqueue_marker(call, command);
}

bool Graphs::run_without_profiling(const Invocation& run) {
  const Handle queue = run.get(Field::hQueue);
  const auto flags = context_->unprofiled_flags.find(queue);
  return flags != context_->unprofiled_flags.end() &&
         runtime::run_on_twin_queue(context_->runtime, run.function(), run.frame(),
                                    context_->queue_places[queue],
                                    flags->second) == ur::result::success;
}

void Graphs::run(const Call& call) {
  Graph& graph = graph_of(call, true);
  // Runs of one command buffer follow each other, and share its staging.
  const Command* previous = commands_->find(std::exchange(graph.last_run, call.id));
  if (previous != nullptr && previous->event != 0 && (graph.live == 0 || graph.host.staging)) {
    commands_->wait(*previous);
  }
  if (graph.host.staging) inputs_->deliver(call, graph.host.reads, *graph.host.staging);

  Command command{.time = &context_->board.graphs, .host = graph.host};
  for (const Node& node : graph.nodes) {
    node.operands.require_live();
    command.runs_kernels = command.runs_kernels || node.kernel;
    command.may_wait_for_host =
        command.may_wait_for_host || (node.kernel && node.kernel->may_wait_for_host);
  }
  if (command.may_wait_for_host) commands_->plain_queues.turn_off();
  if (graph.live != 0) {
    const Invocation invocation(context_->release,
                                context_->release.layout(Function::urEnqueueCommandBufferExp)
                                    ? Function::urEnqueueCommandBufferExp
                                    : Function::urCommandBufferEnqueueExp,
                                call.arguments, context_->objects);
    const Result result = commands_->enqueue(invocation, command);
    if (result != ur::result::success && !run_without_profiling(invocation))
      context_->check(result);
  } else {
    run_one_by_one(graph, call, command);
  }
  commands_->add(call, std::move(command));
}

}  // namespace urr::replay
