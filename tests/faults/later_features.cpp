// A stand-in for a driver with host tasks, graph capture and a wait for the whole device, which
// oneAPI's OpenCL adapter lacks. It captures every queue at once, and keeps a command's parameters
// but not what they point to.
#include <dlfcn.h>

#include <memory>
#include <set>
#include <thread>

#include "tests/faults/fault.hpp"

namespace urr::faults {
namespace {

struct Driver {
  bool is_capturing = false;
  std::vector<std::pair<Function, Frame>> graph;
  std::set<Handle> queues;
};

Result enqueue_marker(const Call& call, Handle after) {
  return call.runtime.call(Function::urEnqueueEventsWait,
                           {{Field::hQueue, call.arguments.get(Field::hQueue)},
                            {Field::numEventsInWaitList, after != 0 ? 1 : 0},
                            {Field::phEventWaitList, after != 0 ? &after : nullptr},
                            {Field::phEvent, call.arguments.get(Field::phEvent)}});
}

Handle make(const Call& call, Function function, Field output, Arguments arguments) {
  Handle made = 0;
  call.runtime.call(function, arguments, {{output, &made}});
  return made;
}

/// The task starts late, so that a recorder which does not wait for it reads too early.
Result enqueue_host_task(const Call& call) {
  void* opencl = dlopen("libOpenCL.so.1", RTLD_NOW);
  const auto create =
      reinterpret_cast<Handle (*)(Handle, int*)>(dlsym(opencl, "clCreateUserEvent"));
  const auto signal = reinterpret_cast<int (*)(Handle, int)>(dlsym(opencl, "clSetUserEventStatus"));
  const Handle queue = call.arguments.get(Field::hQueue);
  const Handle context =
      call.runtime
          .query<Handle>(Function::urQueueGetInfo,
                         {{Field::hQueue, queue}, {Field::propName, ur::queue_info::context}})
          .value_or(0);
  const Handle native = create(make(call, Function::urContextGetNativeHandle,
                                    Field::phNativeContext, {{Field::hContext, context}}),
                               nullptr);
  const Handle before =
      make(call, Function::urEnqueueEventsWait, Field::phEvent, {{Field::hQueue, queue}});
  std::thread([=, &runtime = call.runtime, data = call.arguments.get(Field::data),
               task = call.arguments.get(Field::pfnHostTask)] {
    runtime.call(Function::urEventWait, {{Field::numEvents, 1}, {Field::phEventWaitList, &before}});
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::bit_cast<void (*)(Address)>(task)(data);
    signal(native, 0);
  }).detach();
  return enqueue_marker(call, make(call, Function::urEventCreateWithNativeHandle, Field::phEvent,
                                   {{Field::hNativeEvent, native}, {Field::hContext, context}}));
}

Result run_graph(const Call& call, const Driver& driver) {
  for (auto [function, frame] : driver.graph) {
    Native(call.runtime.release(), function, frame)
        .set({{Field::hQueue, call.arguments.get(Field::hQueue)},
              {Field::numEventsInWaitList, 0},
              {Field::phEventWaitList, 0},
              {Field::phEvent, 0}});
    call.runtime.call(function, frame);
  }
  return enqueue_marker(call, 0);
}

Result answer(Call& call, Driver& driver) {
  const Native& given = call.arguments;
  Frame& frame = *reinterpret_cast<Frame*>(given.data());
  if (given.has(Field::hQueue)) driver.queues.insert(given.get(Field::hQueue));
  if (driver.is_capturing && info(call.function).is_command()) {
    driver.graph.emplace_back(call.function, frame);
    return enqueue_marker(call, 0);
  }
  switch (call.function) {
    case Function::urEnqueueHostTaskExp: return enqueue_host_task(call);
    case Function::urEnqueueGraphExp: return run_graph(call, driver);
    case Function::urQueueBeginGraphCaptureExp: driver.is_capturing = true; break;
    case Function::urQueueEndGraphCaptureExp:
      driver.is_capturing = false;
      store(pointer_to(given.get(Field::phGraph)), address_of(&driver));
      break;
    case Function::urGraphInstantiateGraphExp:
      store(pointer_to(given.get(Field::phExecGraph)), address_of(&driver.graph));
      break;
    case Function::urDeviceWaitExp:
      for (const Handle queue : driver.queues) {
        call.runtime.call(Function::urQueueFinish, {{Field::hQueue, queue}});
      }
      break;
    default: return call.runtime.call(call.function, frame);
  }
  return ur::result::success;
}

}  // namespace

Fault later_features() {
  return {.applies_to = [](const Call&) { return true; },
          .replace =
              [driver = std::make_shared<Driver>()](Call& call) { return answer(call, *driver); }};
}

}  // namespace urr::faults
