#include "capture/layer/threads.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "capture/layer/process.hpp"
#include "support/format.hpp"
#include "support/system.hpp"

namespace urr::capture {

struct ProgramThread {
  pid_t id = gettid();
  clockid_t clock{};
  /// Counts entries to UR and returns from it, so it is odd while the thread is inside.
  std::atomic<std::uint64_t> crossings = 0;
  /// As of the last window. Only the thread that opens one uses these.
  std::uint64_t idle_at_cpu_time = 0;
  std::uint64_t busy_at_crossings = ~std::uint64_t{0};
};

namespace {

using namespace std::chrono_literals;

/// A thread that is held back may be the one that a spinning kernel waits for.
constexpr auto longest_hold = 250ms;
/// How long a new window waits for running threads to reach UR or to sleep.
constexpr std::uint64_t settling_nanoseconds = 5'000'000;

struct Registry {
  std::mutex mutex;
  std::condition_variable window_closed;
  std::vector<std::shared_ptr<ProgramThread>> threads;
  pthread_key_t exit_key{};
  /// Counts threads that start or end, and callbacks that run.
  std::atomic<std::uint64_t> changes = 0;
  std::atomic<int> callbacks = 0;
  /// Odd while a window is open.
  std::atomic<std::uint64_t> windows = 0;
};

Registry* registry = nullptr;
thread_local ProgramThread* self = nullptr;
thread_local bool inside_ur = false;
thread_local std::uint64_t window_outwaited = 0;

void unregister_thread(void* thread) {
  self = nullptr;
  ++registry->changes;
  const std::lock_guard lock(registry->mutex);
  std::erase_if(registry->threads, [&](const auto& other) { return other.get() == thread; });
}

void register_thread() {
  const auto thread = std::make_shared<ProgramThread>();
  pthread_getcpuclockid(pthread_self(), &thread->clock);
  self = thread.get();
  pthread_setspecific(registry->exit_key, self);
  ++registry->changes;
  const std::lock_guard lock(registry->mutex);
  registry->threads.push_back(thread);
}

/// Also runs in a forked child, where the old registry's threads are gone and its lock may be held.
void start_registry() {
  registry = new Registry;
  pthread_key_create(&registry->exit_key, unregister_thread);
  register_thread();
}

/// Another library's constructor may start a thread before this one's has run.
[[gnu::constructor]] void ensure_registry() {
  if (registry != nullptr) return;
  start_registry();
  pthread_atfork(nullptr, nullptr, start_registry);
}

struct Start {
  void* (*function)(void*);
  void* argument;
};

void* run_program_thread(void* boxed) {
  const Start start = *static_cast<Start*>(boxed);
  delete static_cast<Start*>(boxed);
  register_thread();
  return start.function(start.argument);
}

/// XPTI reports the UR calls of the layer's own threads too, which are not the program's.
void* run_own_thread(void* boxed) {
  const Start start = *static_cast<Start*>(boxed);
  delete static_cast<Start*>(boxed);
  inside_ur = true;
  return start.function(start.argument);
}

bool is_own_code(void* (*function)(void*)) {
  Dl_info theirs{};
  Dl_info own{};
  return dladdr(reinterpret_cast<void*>(function), &theirs) != 0 &&
         dladdr(reinterpret_cast<void*>(run_own_thread), &own) != 0 &&
         theirs.dli_fbase == own.dli_fbase;
}

std::uint64_t cpu_time(const ProgramThread& thread) {
  timespec time{};
  clock_gettime(thread.clock, &time);
  return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

bool is_runnable(const ProgramThread& thread) {
  const Descriptor file(
      open(format("/proc/self/task/{}/stat", thread.id).c_str(), O_RDONLY | O_CLOEXEC));
  char buffer[128];
  const std::string_view line(buffer,
                              std::max<ssize_t>(0, read(file.get(), buffer, sizeof buffer)));
  const std::size_t name_end = line.rfind(')');
  return name_end != std::string_view::npos && line.substr(name_end).starts_with(") R");
}

void let_settle(ProgramThread& thread, std::uint64_t deadline) {
  for (std::uint64_t crossings = 0; (crossings = thread.crossings) % 2 == 0;) {
    if (crossings == thread.busy_at_crossings) return;
    const std::uint64_t used = cpu_time(thread);
    // Asking /proc about each of many idle threads at every launch would be slow.
    if (crossings == 0 && used == thread.idle_at_cpu_time) return;
    if (!is_runnable(thread)) {
      thread.idle_at_cpu_time = used;
      return;
    }
    if (now() > deadline) thread.busy_at_crossings = crossings;
    std::this_thread::sleep_for(10us);
  }
}

}  // namespace

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                  void* argument) {
  static const auto create =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  ensure_registry();
  const bool is_own = inside_ur && is_own_code(start);
  if (!is_own && (inside_ur || self == nullptr)) return create(thread, attributes, start, argument);
  auto* boxed = new Start{start, argument};
  const int error = create(thread, attributes, is_own ? run_own_thread : run_program_thread, boxed);
  if (error != 0) delete boxed;
  return error;
}

bool is_inside_ur() {
  return inside_ur;
}

void enter_ur() {
  ensure_registry();
  inside_ur = true;
  if (self != nullptr) self->crossings.store(self->crossings + 1, std::memory_order_release);
}

void leave_ur() {
  const std::uint64_t window = registry->windows;
  if (window % 2 != 0 && window != window_outwaited && self != nullptr) {
    std::unique_lock lock(registry->mutex);
    const auto has_closed = [&] { return registry->windows != window; };
    if (!registry->window_closed.wait_for(lock, longest_hold, has_closed))
      window_outwaited = window;
  }
  inside_ur = false;
  if (self != nullptr) self->crossings.store(self->crossings + 1, std::memory_order_release);
}

CallbackScope::CallbackScope() : was_inside_(std::exchange(inside_ur, false)) {
  ++registry->callbacks;
  ++registry->changes;
}

CallbackScope::~CallbackScope() {
  ++registry->changes;
  --registry->callbacks;
  inside_ur = was_inside_;
}

Window::Window() {
  ++registry->windows;
  const auto other_threads = [] {
    const std::lock_guard lock(registry->mutex);
    auto threads = registry->threads;
    std::erase_if(threads, [](const auto& thread) { return thread.get() == self; });
    return threads;
  };
  const std::uint64_t deadline = now() + settling_nanoseconds;
  for (const auto& thread : other_threads()) let_settle(*thread, deadline);

  changes_ = registry->changes;
  callback_was_running_ = registry->callbacks != 0;
  for (const auto& thread : other_threads()) {
    const std::uint64_t crossings = thread->crossings;
    samples_.push_back({thread, crossings, crossings % 2 == 0 ? cpu_time(*thread) : 0});
  }
}

Window::~Window() {
  const std::lock_guard lock(registry->mutex);
  ++registry->windows;
  registry->window_closed.notify_all();
}

bool Window::was_disturbed() const {
  const auto ran = [](const Sample& sample) {
    return sample.thread->crossings != sample.crossings ||
           (sample.crossings % 2 == 0 && cpu_time(*sample.thread) != sample.cpu_time);
  };
  return has_outside_writers() || callback_was_running_ || std::ranges::any_of(samples_, ran) ||
         registry->changes != changes_;
}

}  // namespace urr::capture
