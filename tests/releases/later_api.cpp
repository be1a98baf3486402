// Uses what the 2026 releases add. No header of theirs is at hand when this is built, so it calls
// the loaded runtime by name. Usage: later_api CASE
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <numeric>

#include "runtime/runtime.hpp"

namespace {

using namespace urr;
using namespace urr::schema;

constexpr unsigned char words[] = {
#include "words.spv.inc"
};
constexpr std::size_t count = 256;
constexpr std::size_t size = count * sizeof(std::uint32_t);

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", std::string(what).c_str());
  std::exit(1);
}

struct Program {
  Program() {
    call(Function::urLoaderInit, {});
    for (const Handle adapter : ur.list(Function::urAdapterGet, {}, Field::NumEntries,
                                        Field::phAdapters, Field::pNumAdapters)) {
      for (const Handle platform :
           ur.list(Function::urPlatformGet, {{Field::hAdapter, adapter}}, Field::NumEntries,
                   Field::phPlatforms, Field::pNumPlatforms)) {
        device = ur.list(Function::urDeviceGet,
                         {{Field::hPlatform, platform}, {Field::DeviceType, ur::device_type::all}},
                         Field::NumEntries, Field::phDevices, Field::pNumDevices)
                     .at(0);
      }
    }
    context = make(Function::urContextCreate, Field::phContext,
                   {{Field::DeviceCount, 1}, {Field::phDevices, &device}});
    const Handle program =
        make(Function::urProgramCreateWithIL, Field::phProgram,
             {{Field::hContext, context}, {Field::pIL, &words}, {Field::length, sizeof words}});
    call(Function::urProgramBuild, {{Field::hContext, context}, {Field::hProgram, program}});
    add = make(Function::urKernelCreate, Field::phKernel,
               {{Field::hProgram, program}, {Field::pKernelName, &"add"}});
  }

  void call(Function function, Arguments arguments, Arguments more = {}) const {
    const Result result = ur.call(function, arguments, more);
    require(result == ur::result::success,
            std::string(name_of(function)) + " gave " + result_name(result));
  }
  Handle make(Function function, Field output, Arguments arguments) const {
    Handle made = 0;
    call(function, arguments, {{output, &made}});
    return made;
  }
  Handle make_queue() const {
    return make(Function::urQueueCreate, Field::phQueue,
                {{Field::hContext, context}, {Field::hDevice, device}});
  }
  Address allocate(Function function) const {
    return make(function, Field::ppMem,
                {{Field::hContext, context}, {Field::hDevice, device}, {Field::size, size}});
  }
  void copy(Handle queue, Argument to, Argument from, Arguments more = {}) const {
    call(Function::urEnqueueUSMMemcpy, {{Field::hQueue, queue}, to, from, {Field::size, size}},
         more);
  }
  /// The arguments are never freed, as the stand-in for graph capture does not copy them.
  void launch(Handle queue, Address data, std::uint32_t amount, Arguments more = {}) const {
    constexpr Struct type = Struct::exp_kernel_arg_properties;
    const std::size_t step = ur.release().layout(type).size;
    auto* list = new std::byte[2 * step]();
    Native(ur.release(), type, list)
        .set({{Field::type, ur::exp_kernel_arg_type::pointer}, {Field::pointer, data}});
    Native(ur.release(), type, list + step)
        .set({{Field::type, ur::exp_kernel_arg_type::value},
              {Field::index, 1},
              {Field::size, sizeof amount},
              {Field::value, new std::uint32_t(amount)}});
    call(Function::urEnqueueKernelLaunchWithArgsExp,
         {{Field::hQueue, queue},
          {Field::hKernel, add},
          {Field::workDim, 1},
          {Field::pGlobalWorkSize, &count},
          {Field::numArgs, 2},
          {Field::pArgs, list}},
         more);
  }
  void finish(Handle queue) const { call(Function::urQueueFinish, {{Field::hQueue, queue}}); }

  runtime::Runtime ur = runtime::Runtime::from_loader(
      dlopen(runtime::loader_soname, RTLD_NOW | RTLD_GLOBAL), RTLD_DEFAULT);
  Handle device = 0;
  Handle context = 0;
  Handle add = 0;
};

void require_all(const std::uint32_t* data, std::uint32_t first, std::uint32_t step) {
  for (std::uint32_t at = 0; at < count; ++at) require(data[at] == first + step * at, "the result");
}

void triple(void* data) {
  for (std::uint32_t& word : std::span(static_cast<std::uint32_t*>(data), count)) word *= 3;
}

/// One task changes what a copy brought and the next takes. Another sits between two kernels.
void host_tasks(const Program& program) {
  const Handle queue = program.make_queue();
  const auto enqueue_triple = [&](Argument data) {
    program.call(Function::urEnqueueHostTaskExp,
                 {{Field::hQueue, queue}, {Field::pfnHostTask, &triple}, data});
  };
  std::vector<std::uint32_t> host(count);
  std::iota(host.begin(), host.end(), 0);
  const Address on_device = program.allocate(Function::urUSMDeviceAlloc);
  const Address shared = program.allocate(Function::urUSMSharedAlloc);
  program.copy(queue, {Field::pDst, on_device}, {Field::pSrc, host.data()});
  program.launch(queue, on_device, 1);
  program.copy(queue, {Field::pDst, host.data()}, {Field::pSrc, on_device});
  enqueue_triple({Field::data, host.data()});
  program.copy(queue, {Field::pDst, shared}, {Field::pSrc, host.data()});
  program.launch(queue, shared, 2);
  enqueue_triple({Field::data, shared});
  program.launch(queue, shared, 4);
  program.call(Function::urDeviceWaitExp, {{Field::hDevice, program.device}});
  require_all(pointer_to<std::uint32_t>(shared), 19, 9);
}

/// A second queue joins the capture through an event. The graph reads the host's memory at each
/// run.
void captured_graph(const Program& program) {
  const Handle queue = program.make_queue();
  const Handle joined = program.make_queue();
  std::vector<std::uint32_t> input(count);
  std::vector<std::uint32_t> output(count);
  const Address data = program.allocate(Function::urUSMDeviceAlloc);
  Handle forked = 0;
  Handle ended = 0;
  program.call(Function::urQueueBeginGraphCaptureExp, {{Field::hQueue, queue}});
  program.copy(queue, {Field::pDst, data}, {Field::pSrc, input.data()},
               {{Field::phEvent, &forked}});
  program.launch(joined, data, 5,
                 {{Field::numEventsInWaitList, 1},
                  {Field::phEventWaitList, &forked},
                  {Field::phEvent, &ended}});
  program.launch(queue, data, 7,
                 {{Field::numEventsInWaitList, 1}, {Field::phEventWaitList, &ended}});
  program.copy(queue, {Field::pDst, output.data()}, {Field::pSrc, data});
  const Handle graph =
      program.make(Function::urQueueEndGraphCaptureExp, Field::phGraph, {{Field::hQueue, queue}});
  const Handle runnable = program.make(Function::urGraphInstantiateGraphExp, Field::phExecGraph,
                                       {{Field::hGraph, graph}});
  for (const std::uint32_t first : {100, 2000}) {
    std::iota(input.begin(), input.end(), first);
    program.call(Function::urEnqueueGraphExp, {{Field::hQueue, queue}, {Field::hGraph, runnable}});
    program.finish(queue);
    require_all(output.data(), first + 12, 1);
  }
  program.launch(joined, data, 1);
  program.copy(joined, {Field::pDst, output.data()}, {Field::pSrc, data},
               {{Field::blocking, true}});
  require_all(output.data(), 2013, 1);
}

void host_task_in_graph(const Program& program) {
  const Handle queue = program.make_queue();
  const Address shared = program.allocate(Function::urUSMSharedAlloc);
  program.launch(queue, shared, 1);
  program.finish(queue);
  program.call(Function::urQueueBeginGraphCaptureExp, {{Field::hQueue, queue}});
  program.call(Function::urEnqueueHostTaskExp,
               {{Field::hQueue, queue}, {Field::pfnHostTask, &triple}, {Field::data, shared}});
}

}  // namespace

int main(int count_of_words, char** arguments) {
  const std::map<std::string, void (*)(const Program&)> cases{
      {"host_tasks", host_tasks},
      {"captured_graph", captured_graph},
      {"host_task_in_graph", host_task_in_graph}};
  require(count_of_words == 2 && cases.contains(arguments[1]), "naming a case");
  cases.at(arguments[1])(Program());
}
