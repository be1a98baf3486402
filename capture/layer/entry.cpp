#include "capture/layer/entry.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "capture/connection.hpp"
#include "capture/layer/margins.hpp"
#include "support/error.hpp"

namespace urr::capture {
namespace {

thread_local Caller* caller = nullptr;
pthread_key_t caller_key{};

std::atomic<Session*> recorded_session = nullptr;
pid_t recorded_process = 0;
/// Not null in a child that was forked during a recording.
std::once_flag* child_start = nullptr;

/// The collector cannot learn the exit status of a process that it did not start.
void note_exit() {
  // A child made by vfork shares these variables.
  if (Session* session = recorded_session; session != nullptr && getpid() == recorded_process) {
    session->journal.note_exit();
  }
}

void report_missed_window() {
  const Session* session = recorded_session;
  if (session != nullptr && session->window != nullptr) session->window->report_at_exit();
}

[[noreturn]] void exit_at_once(int status) {
  while (true) syscall(SYS_exit_group, status);
}

/// A child leaves its parent's session alone, as another thread may have held its locks.
void detach_child() {
  if (recorded_session.exchange(nullptr) == nullptr && child_start == nullptr) return;
  caller = nullptr;
  child_start = new std::once_flag;
}

void begin_session(const runtime::Runtime& runtime, const char* entry) {
  const Descriptor ring = request_ring(std::getenv(collector_variable));
  if (!ring) return;
  auto* session = new Session(runtime, entry, ring);
  if (child_start == nullptr) {
    pthread_key_create(&caller_key, [](void*) { delete std::exchange(caller, nullptr); });
    pthread_atfork(nullptr, nullptr, detach_child);
    std::atexit(note_exit);
    std::atexit(report_missed_window);
  }
  recorded_process = getpid();
  recorded_session = session;
}

void before_thread(void* (*start)(void*), void* argument) try {
  Session* session = recorded_session;
  if (session == nullptr || session->journal.is_closed() || is_inside_ur() ||
      !runs_host_tasks(start, argument))
    return;
  enter_ur();
  {
    const std::lock_guard lock(session->mutex);
    session->device_writes.begin();
  }
  leave_ur();
} catch (const std::exception& error) {
  give_up(error);
}

Caller& this_caller(Session& session) {
  if (caller == nullptr) {
    caller = new Caller(session.journal, ++session.threads);
    pthread_setspecific(caller_key, caller);
  }
  return *caller;
}

/// Fills in what a call does not say of its graph, before the call is encoded.
GraphCapture::Form form_of(Session& session, Function function, Frame& frame) {
  if (!session.capture.follows(function)) return {function};
  const Native arguments(session.runtime.release(), function, frame);
  const std::lock_guard lock(session.mutex);
  if (arguments.has(Field::hCommand) &&
      function == Function::urCommandBufferUpdateKernelLaunchExp) {
    arguments.set({Field::hCommandBuffer, session.graphs.owner_of(arguments.get(Field::hCommand))});
  }
  return session.capture.before(session.runtime.release(), function, frame);
}

}  // namespace

void give_up(const std::exception& error) {
  tell(format("cannot record: {}", error.what()));
  exit_at_once(recording_failed);
}

Session* attach(const runtime::Runtime& runtime, const char* entry, Function function) try {
  static const Release* const release = (begin_session(runtime, entry), &runtime.release());
  if (release != &runtime.release()) {
    throw Error("the process uses both oneAPI {} and {}, and a trace holds one", release->name,
                runtime.release().name);
  }
  if (child_start != nullptr && recorded_session == nullptr && begins_own_work(function)) {
    std::call_once(*child_start, begin_session, runtime, entry);
  }
  Session* session = recorded_session.load(std::memory_order_acquire);
  const bool has_ended = session != nullptr && session->journal.is_closed();
  return has_ended && !matters_after_closing(function) ? nullptr : session;
} catch (const std::exception& error) {
  give_up(error);
}

Passage::Passage(Session& session, Function function, Frame& frame)
    : session_(&session),
      form_(form_of(session, function, frame)),
      given_(&frame),
      pass_(session, this_caller(session).thread, form_, frame) {
  if (!pass_.needs_hooks()) return;
  call_.emplace(this_caller(session), session.runtime.release(), form_.function, frame);
  call_->is_lost_to_capture = form_.is_lost;
  hooks_.emplace(session, *call_).before();
}

std::uint32_t Passage::finish(std::uint32_t native) {
  if (!call_) return native;
  const runtime::Runtime& runtime = session_->runtime;
  const Result result = call_->result = runtime.result_of(native);
  hooks_->after();
  if (child_start != nullptr) check_for_inherited_objects(*session_, *call_);
  call_->finish();
  pass_.finish(*call_);
  return call_->result == result
             ? native
             : runtime.release().to_native(type_of(Enum::result), call_->result);
}

void run_callback(const std::function<void()>& callback) {
  // This thread may be in the middle of a call, so the callback's calls count as another's.
  Caller* interrupted = std::exchange(caller, nullptr);
  {
    const CallbackScope scope;
    callback();
  }
  delete std::exchange(caller, interrupted);
}

}  // namespace urr::capture

extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*start)(void*),
                                                             void* argument) noexcept {
  urr::capture::before_thread(start, argument);
  return urr::capture::create_thread(thread, attributes, start, argument);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  urr::capture::note_exit();
  urr::capture::exit_at_once(status);
}
