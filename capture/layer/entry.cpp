// The way in through LD_PRELOAD: every exported ur* function leads to intercept().
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "capture/connection.hpp"
#include "capture/layer/hooks.hpp"
#include "schema/intercept.hpp"
#include "support/error.hpp"

namespace urr::capture {
namespace {

struct Attachment {
  runtime::Runtime runtime;
  /// Null where calls only pass through: without a collector, and in a forked child.
  Session* session = nullptr;
  pthread_key_t caller_key{};
};

thread_local Caller* caller = nullptr;

Attachment& attachment();

/// The collector cannot learn the exit status of a process that it did not start.
std::atomic<Session*> recorded_session = nullptr;
pid_t recorded_process = 0;

void note_exit() {
  // A child made by vfork shares these variables.
  if (Session* session = recorded_session; session != nullptr && getpid() == recorded_process) {
    session->journal.note_exit();
  }
}

[[noreturn]] void exit_at_once(int status) {
  while (true) syscall(SYS_exit_group, status);
}

/// There is no safe way on: the arguments of an unknown release cannot even be passed along.
[[noreturn]] void give_up(const std::exception& error) {
  tell(format("cannot record: {}", error.what()));
  exit_at_once(recording_failed);
}

Attachment* attach() try {
  // RTLD_NEXT alone misses a loader that was opened with RTLD_LOCAL, as under Python.
  void* loader = dlopen(runtime::loader_soname, RTLD_LAZY);
  if (loader == nullptr) throw Error("{}", dlerror());
  auto* attached = new Attachment{runtime::Runtime::from_loader(loader, RTLD_NEXT)};

  const char* collector = std::getenv(collector_variable);
  const Descriptor ring = collector != nullptr ? request_ring(collector) : Descriptor();
  if (!ring) {
    tell(format("process {} runs unrecorded, as it cannot reach \"urr record\"", getpid()));
    return attached;
  }
  attached->session = new Session(attached->runtime, runtime::library_path(loader), ring);
  pthread_key_create(&attached->caller_key, [](void*) { delete std::exchange(caller, nullptr); });
  pthread_atfork(nullptr, nullptr, [] { attachment().session = nullptr; });
  recorded_process = getpid();
  recorded_session = attached->session;
  std::atexit(note_exit);
  return attached;
} catch (const std::exception& error) {
  give_up(error);
}

Attachment& attachment() {
  static Attachment* const attached = attach();
  return *attached;
}

std::uint32_t record_call(Attachment& attached, Function function, Frame& frame) try {
  Session& session = *attached.session;
  const runtime::Runtime& runtime = attached.runtime;
  if (caller == nullptr) {
    caller = new Caller{++session.threads, Encoder(session.journal)};
    pthread_setspecific(attached.caller_key, caller);
  }
  Call call(session.journal, *caller, runtime.release(), function, frame);
  Hooks hooks(session, call);
  hooks.before();
  const std::uint32_t native = runtime.forward(function, call.forwarded_frame);
  const Result result = call.result = runtime.result_of(native);
  hooks.after();
  call.finish();
  return call.result == result ? native
                               : runtime.release().to_native(type_of(Enum::result), call.result);
} catch (const std::exception& error) {
  give_up(error);
}

}  // namespace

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

std::uint32_t urr::schema::intercept(Function function, Frame& frame) {
  using namespace capture;
  Attachment& attached = attachment();
  if (!attached.runtime.has(function)) {
    return attached.runtime.release().to_native(type_of(Enum::result),
                                                ur::result::error_unsupported_feature);
  }
  // The loader calls some of its own exports.
  if (is_inside_ur() || attached.session == nullptr)
    return attached.runtime.forward(function, frame);
  const int error_number = errno;
  enter_ur();
  const std::uint32_t result = record_call(attached, function, frame);
  leave_ur();
  errno = error_number;
  return result;
}

extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*start)(void*),
                                                             void* argument) noexcept {
  return urr::capture::create_thread(thread, attributes, start, argument);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  urr::capture::note_exit();
  urr::capture::exit_at_once(status);
}
