#include "runtime/waiting.hpp"

#include <memory>
#include <semaphore>
#include <thread>

#include "runtime/events.hpp"
#include "support/system.hpp"

namespace urr::runtime {
namespace {

/// About what it costs to start a thread and be woken by it.
constexpr std::uint64_t polling_nanoseconds = 100'000;

}  // namespace

bool has_finished(const Runtime& runtime, Handle event) {
  const auto status = runtime.query<std::uint32_t>(
      Function::urEventGetInfo,
      {{Field::hEvent, event}, {Field::propName, ur::event_info::command_execution_status}});
  return status == ur::event_status::complete || status == ur::event_status::error;
}

bool wait_at_most(const Runtime& runtime, Handle event, std::chrono::nanoseconds limit) {
  for (const std::uint64_t end = now() + polling_nanoseconds; now() < end;) {
    if (has_finished(runtime, event)) return true;
    std::this_thread::yield();
  }
  // Polling on would be slow: a CPU device puts the thread that waits to work on the kernel.
  const auto done = std::make_shared<std::binary_semaphore>(0);
  retain_event(runtime, event);
  std::thread waiter([&runtime, event, done] {
    runtime.call(Function::urEventWait, {{Field::numEvents, 1}, {Field::phEventWaitList, &event}});
    done->release();
  });
  if (!done->try_acquire_for(limit)) {
    // The event stays retained: the thread may outlive the adapter, so it cannot release it.
    waiter.detach();
    return false;
  }
  waiter.join();
  release_event(runtime, event);
  return true;
}

std::optional<DeviceTimes> device_times(const Runtime& runtime, Handle event) {
  // This runs for every command, so the frame is built once.
  std::uint64_t time = 0;
  Frame frame{};
  const Native query(runtime.release(), Function::urEventGetProfilingInfo, frame);
  query.set({{Field::hEvent, event}, {Field::propSize, sizeof time}, {Field::pPropValue, &time}});
  const auto ask = [&](std::uint32_t moment) {
    query.set({Field::propName, moment});
    const Result result = runtime.call(Function::urEventGetProfilingInfo, frame);
    return result == ur::result::success ? std::optional(time) : std::nullopt;
  };
  const auto start = ask(ur::profiling_info::command_start);
  const auto end = start ? ask(ur::profiling_info::command_end) : std::nullopt;
  if (!end) return std::nullopt;
  return DeviceTimes{*start, std::max(*start, *end)};
}

}  // namespace urr::runtime
