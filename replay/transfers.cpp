#include "replay/transfers.hpp"

#include <algorithm>

#include "replay/bounds.hpp"
#include "support/limits.hpp"

namespace urr::replay {
namespace {

/// Padding is checked unless there is far more of it than of data.
constexpr std::uint64_t max_padding_ratio = 64;

}  // namespace

void Operands::require_live() const {
  for (const Pointer& pointer : pointers) {
    if (!pointer.usm || pointer.usm->is_live) continue;
    throw Unsupported("it uses {}, which has been freed", pointer.usm->description());
  }
}

void Operands::point(const Native& call, const Staging* staging, Renames renames) const {
  for (const Pointer& pointer : pointers) {
    const auto rename = std::ranges::find(renames, pointer.field, &Rename::recorded);
    call.set({rename != renames.end() ? rename->target : pointer.field,
              pointer.usm ? pointer.usm->translate(pointer.recorded)
                          : address_of(staging->at({pointer.recorded, pointer.end}))});
  }
}

void Transfers::add_operand(Operands& operands, const Record& call, const Operand& operand,
                            bool is_written) {
  const MemoryShape image =
      operand.image != Field::none ? buffers_->find(call.get(operand.image)).shape : MemoryShape{};
  const Box box = box_of(call, operand, image);
  if (operand.buffer != Field::none) {
    check_inside(call, operand, buffers_->find(call.get(operand.buffer)));
  } else if (operand.pointer != Field::none) {
    check_host_side(call, operand, box);
  }
  HostMemory& host = operands.host;
  (is_written ? operands.to : operands.from) = box;
  if (operand.buffer != Field::none && !is_written) {
    host.source = buffers_->find(call.get(operand.buffer)).description();
    if (operand.image == Field::none) operands.source_offset = box.start;
  }
  const Address pointer = call.get(operand.pointer);
  if (pointer == 0) return;

  const Ranges ranges = box.ranges();
  if (const Allocation* usm = context_->addresses.find_operand(ranges)) {
    // A pitch of zero, which urr takes as packed, may have a driver start at the pointer itself.
    if (pointer < usm->recorded.begin) {
      throw Unsupported("its {} lies before {}", name_of(operand.pointer), usm->description());
    }
    operands.pointers.push_back(
        {operand.pointer, pointer, context_->addresses.share(ranges.hull().begin)});
    if (is_written) return;
    host.source = usm->description();
    operands.source_offset = pointer - usm->recorded.begin;
    return;
  }
  if (pointer + 1 == 0) throw Unsupported("its {} is no address", name_of(operand.pointer));
  limits::require_memory(ranges.bytes(), "its host memory");
  const Range span{pointer, std::max(ranges.hull().end, pointer + 1)};
  operands.pointers.push_back({operand.pointer, pointer, nullptr, span.end});
  operands.spans = operands.spans | span;
  (is_written ? host.writes : host.reads) = ranges;
}

Operands Transfers::operands_of(const Record& call) {
  const FunctionInfo& about = info(call.function());
  check_transfer(call);
  if (call.has(Field::hImageSrc) &&
      buffers_->find(call.get(Field::hImageSrc)).shape.pixel_size !=
          buffers_->find(call.get(Field::hImageDst)).shape.pixel_size) {
    throw Unsupported("it copies between images whose pixels differ in size");
  }
  Operands operands;
  add_operand(operands, call, about.source, false);
  add_operand(operands, call, about.target, true);

  HostMemory& host = operands.host;
  if (host.writes.empty()) return operands;
  const Range hull = host.writes.hull();
  if (!have_same_layout(operands.from, operands.to)) operands.source_offset.reset();
  host.start = hull.begin - operands.source_offset.value_or(0);
  if (call.has(Field::name))
    host.source = format("the device global \"{}\"", call.text(Field::name));
  if (!operands.source_offset) {
    host.source = host.source.empty() ? "host memory" : "the part copied from " + host.source;
  }
  if (hull.size() / max_padding_ratio <= host.writes.bytes()) {
    limits::require_memory(hull.size(), "its host memory");
    host.padding = Ranges(hull) - host.writes - host.reads;
  }
  return operands;
}

void Transfers::relocate_pattern(const Native& call) {
  if (std::byte* pattern = pointer_to(call.get(Field::pPattern))) {
    context_->addresses.relocate_memory({pattern, call.get(Field::patternSize)}, 0);
  }
}

/// On CUDA and HIP, a copy with pageable memory blocks until it has run. Behind a kernel that
/// spins, replay would then never come to set that kernel's flag. So such a copy gets pinned
/// memory.
std::shared_ptr<Staging> Transfers::make_staging(Handle queue, const Ranges& spans) {
  const trace::Summary& summary = context_->reader.summary();
  const bool may_spin = commands_->any_may_wait_for_host();
  // Freeing it would block too.
  if (!may_spin) std::erase_if(pinned_, [](const auto& block) { return block.use_count() == 1; });
  const Range span = spans.hull();
  const bool recorder_did_not_wait =
      !summary.problems().empty() || (summary.process() != nullptr && summary.process()->overlap());
  const Handle context = may_spin ? context_->queue_places[queue].context : 0;
  Address block = 0;
  if (!may_spin || !recorder_did_not_wait || spans.bytes() != span.size() ||
      span.size() >> address_bits != 0 ||
      context_->runtime.call(Function::urUSMHostAlloc, {{Field::hContext, context},
                                                        {Field::size, span.size() + page_size},
                                                        {Field::ppMem, &block}}) !=
          ur::result::success) {
    return std::make_shared<Staging>(spans);
  }
  const auto held = context_->hold(Function::urContextRetain, Function::urContextRelease,
                                   {Field::hContext, context});
  return pinned_.emplace_back(
      new Staging(span, block + (span.begin - block) % page_size),
      [&runtime = context_->runtime, context, block, held](Staging* staging) {
        delete staging;
        runtime.call(Function::urUSMFree, {{Field::hContext, context}, {Field::pMem, block}});
      });
}

void Transfers::transfer(const Call& call) {
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  const Operands operands = operands_of(call.arguments);
  Command command{.time = &context_->board.transfers, .host = operands.host};
  HostMemory& host = command.host;
  if (uploads_.takes(call, invocation.get(Field::hQueue),
                     host.writes.empty() ? host.reads : Ranges())) {
    for (const Operands::Pointer& pointer : operands.pointers) {
      if (pointer.usm) invocation.set({pointer.field, pointer.usm->translate(pointer.recorded)});
    }
    uploads_.issue(call, invocation, command);
    return commands_->add(call, std::move(command));
  }
  if (!operands.spans.empty()) {
    // A copy within host memory may read what an earlier one brings.
    commands_->make_room(operands.spans.bytes(), host.reads.empty() ? host.writes : Ranges());
    host.staging = make_staging(invocation.get(Field::hQueue), operands.spans);
    host.staging->mark_unwritten(host.writes | host.padding);
    inputs_->deliver(call, host.reads, *host.staging);
  }
  operands.point(invocation, host.staging.get());
  relocate_pattern(invocation);

  const Result result = commands_->enqueue(invocation, command);
  if (is_missing(result) && call.arguments.has(Field::height)) {
    row_by_row(call, invocation, command);
  } else {
    context_->check(result);
  }
  commands_->add(call, std::move(command));
}

/// SYCL asks whether a device has 2D copies and fills, so the recorded answer is in the trace.
void Transfers::row_by_row(const Call& call, const Invocation& whole, Command& command) {
  const bool copies = call.function() == Function::urEnqueueUSMMemcpy2D;
  const Function function = copies ? Function::urEnqueueUSMMemcpy : Function::urEnqueueUSMFill;
  const std::uint64_t width = whole.get(Field::width);
  const Bytes pattern(pointer_to(whole.get(Field::pPattern)), whole.get(Field::patternSize));
  std::vector<std::byte> row_pattern(pattern.begin(), pattern.end());
  for (std::uint64_t row = 0; row < whole.get(Field::height); ++row) {
    // A pattern that does not divide a row runs on into the next.
    if (!pattern.empty() && width % pattern.size() != 0) {
      row_pattern.resize(width);
      for (std::uint64_t at = 0; at < width; ++at) {
        row_pattern[at] = pattern[(row * width + at) % pattern.size()];
      }
    }
    Frame frame{};
    Native(context_->release, function, frame)
        .set({{Field::pDst, whole.get(Field::pDst) + row * whole.get(Field::dstPitch)},
              {Field::pSrc, whole.get(Field::pSrc) + row * whole.get(Field::srcPitch)},
              {Field::pMem, whole.get(Field::pMem) + row * whole.get(Field::pitch)},
              {Field::pPattern, row_pattern.data()},
              {Field::patternSize, row_pattern.size()},
              {Field::size, width}});
    context_->check(commands_->enqueue_part(call, function, frame, command));
  }
  if (command.event == 0) commands_->enqueue_marker(call, command);
}

void Transfers::hint(const Call& call) {
  const Address pointer = call.arguments.get(Field::pMem);
  const Allocation* usm = context_->addresses.find(pointer);
  Command command;
  Result result = ur::result::error_invalid_value;
  if (usm != nullptr && usm->is_live &&
      call.arguments.get(Field::size) <= usm->recorded.end - pointer) {
    const Invocation invocation(context_->release, call.function(), call.arguments,
                                context_->objects);
    invocation.set({Field::pMem, usm->translate(pointer)});
    result = commands_->enqueue(invocation, command);
  }
  if (result != ur::result::success) commands_->enqueue_marker(call, command = {});
  commands_->add(call, std::move(command));
}

void Transfers::check_download(const fb::Download& note) {
  Command* command = commands_->find(CallId{note.call()});
  if (command == nullptr || command->event != 0 || !command->host.staging) {
    throw trace::Damaged("a result belongs to call {}, which is no finished download", note.call());
  }
  HostMemory& host = command->host;
  // A command buffer keeps its staging, and an input may still refer to this one.
  const bool is_spent = host.staging.use_count() == 1 && inputs_->empty();
  context_->contents(note.contents()).for_each([&](Range run, Bytes expected) {
    context_->comparison.check({command->name, false, host.source, expected, host.staging->at(run),
                                run.begin - host.start, Location{0, run.begin}});
    if (is_spent) host.staging->discard(run);
  });
  if (const Address stray = host.staging->first_written(std::exchange(host.padding, {}))) {
    context_->comparison.check({command->name, true, "the padding between the rows copied",
                                Bytes(&Staging::unwritten, 1), host.staging->at({stray, stray + 1}),
                                stray - host.start});
  }
}

}  // namespace urr::replay
