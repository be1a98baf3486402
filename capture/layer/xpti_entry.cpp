// The way in through XPTI, for a loader that is linked into libsycl and has no symbols to
// interpose.
//
// The runtime turns tracing on by four environment variables. With them set, every runtime would
// pay for tracing, and which one a process loads is not known until it does. So the layer answers
// getenv itself, once the asker proves to hold a loader.
#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "capture/layer/entry.hpp"
#include "runtime/identify.hpp"
#include "support/error.hpp"

namespace urr::capture {
namespace {

// XPTI's ABI: two trace points, and the data that the "ur.call" stream sends with them.
constexpr std::uint16_t function_begin = 14 << 1;
constexpr std::uint16_t function_end = function_begin | 1;
struct Notification {
  std::uint32_t function_id;
  const char* function_name;
  /// One pointer for each parameter, to the variable that will be passed on.
  std::byte* const* parameters;
  std::uint32_t* result;
};
using Callback = void (*)(std::uint16_t type, void*, void*, std::uint64_t, const void* data);

char* real_variable(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    // Drivers ask for variables at every launch.
    if (!name.empty() && **entry != name[0]) continue;
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return nullptr;
}

std::string added_to(std::string_view variable, std::string_view item) {
  const char* given = real_variable(variable);
  return given != nullptr && *given != '\0' ? format("{},{}", given, item) : std::string(item);
}

/// A runtime that is traced, and the variables that it is told.
struct Tracing {
  explicit Tracing(const runtime::Runtime& traced) : runtime(traced) {
    const std::string beside = runtime.path().substr(0, runtime.path().rfind('/') + 1);
    const char* given = real_variable("XPTI_FRAMEWORK_DISPATCHER");
    for (const std::string& path : {std::string(given != nullptr ? given : ""),
                                    beside + "libxptifw.so", std::string("libxptifw.so")}) {
      dispatcher_path = path;
      if (!path.empty()) dispatcher = dlopen(path.c_str(), RTLD_LAZY);
      if (dispatcher != nullptr) return;
    }
    throw Error(
        "{} can only be recorded through XPTI, but libxptifw.so is not beside it; install oneAPI's "
        "compiler runtime, or name that file in XPTI_FRAMEWORK_DISPATCHER",
        runtime.path());
  }

  const runtime::Runtime runtime;
  void* dispatcher = nullptr;
  std::string dispatcher_path;
  std::string enabled = "1";
  std::string subscribers = added_to("XPTI_SUBSCRIBERS", "liburr_layer.so");
  std::string layers = added_to("UR_ENABLE_LAYERS", "UR_LAYER_TRACING");
  /// By the runtime's own numbers for them.
  std::array<std::atomic<Function>, 1024> functions{};
};

std::atomic<Tracing*> tracing = nullptr;

/// Returns whether the library with this code in it is to be told to trace.
bool begin_tracing_for(const void* code) try {
  const auto embedded = runtime::find_embedded_loader(code);
  const bool has_shared_loader =
      is_xpti_forced() && dlopen(runtime::loader_soname, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  if (!embedded && !has_shared_loader) return false;
  if (tracing == nullptr) {
    Tracing* none = nullptr;
    tracing.compare_exchange_strong(
        none,
        new Tracing(embedded ? runtime::Runtime::from_embedded(*embedded->release, embedded->path)
                             : shared_loader()));
  }
  return true;
} catch (const std::exception& error) {
  give_up(error);
}

char* variable_for(std::string_view name, const void* asker) {
  using Answer = std::string Tracing::*;
  const Answer answer = name == "UR_ENABLE_LAYERS"            ? &Tracing::layers
                        : name == "XPTI_TRACE_ENABLE"         ? &Tracing::enabled
                        : name == "XPTI_SUBSCRIBERS"          ? &Tracing::subscribers
                        : name == "XPTI_FRAMEWORK_DISPATCHER" ? &Tracing::dispatcher_path
                                                              : nullptr;
  if (answer == nullptr) return real_variable(name);
  // A shared loader beside an embedded one is recorded by its symbols, and must not trace too.
  const bool is_settled = tracing != nullptr && answer != &Tracing::layers;
  return is_settled || begin_tracing_for(asker) ? (tracing.load()->*answer).data()
                                                : real_variable(name);
}

Function function_of(Tracing& traced, const Notification& call) {
  std::atomic<Function> unlisted{};
  auto& known =
      call.function_id < traced.functions.size() ? traced.functions[call.function_id] : unlisted;
  if (const Function function = known.load(std::memory_order_relaxed); function != Function::none)
    return function;
  for (unsigned index = 1; index < function_count; ++index) {
    if (api.functions[index].table.name != call.function_name) continue;
    if (traced.runtime.release().functions[index]) return known = static_cast<Function>(index);
  }
  throw Error("{} calls {}, which oneAPI {} lacks", traced.runtime.path(), call.function_name,
              traced.runtime.release().name);
}

/// Calls `copy` with each parameter's variable, its place in a frame, and its size.
template <typename Copy>
void pair_parameters(const Release& release, Function function, const Notification& call,
                     const Copy& copy) {
  const std::string_view order = release.parameters[static_cast<int>(function)];
  for (std::size_t position = 0; position < order.size(); ++position) {
    const auto index = static_cast<unsigned char>(order[position]);
    const FieldInfo& field = info(function).table.fields[index];
    const std::size_t size = field.shape == Shape::pointer ? sizeof(Address)
                             : field.type.kind == Kind::structure
                                 ? release.structs[field.type.index].size
                                 : field.type.size;
    copy(call.parameters[position], release.layout(function).offsets[index], size);
  }
}

/// A recorded call between its two notifications. A callback of the program may open another.
struct OpenCall {
  OpenCall* outer;
  const void* parameters;
  int error_number;
  Frame frame{};
  std::optional<Passage> passage;
};
thread_local OpenCall* innermost = nullptr;

void begin_call(const Notification& call) {
  const int error_number = errno;
  Tracing& traced = *tracing;
  if (is_inside_ur()) return;
  const Function function = function_of(traced, call);
  Session* session = attach(traced.runtime, "xpti", function);
  if (session == nullptr) return;
  enter_ur();
  const Release& release = traced.runtime.release();
  OpenCall& open = *(innermost = new OpenCall{innermost, call.parameters, error_number});
  auto* given = reinterpret_cast<std::byte*>(open.frame.words.data());
  pair_parameters(release, function, call, [&](std::byte* variable, int place, std::size_t size) {
    std::memcpy(given + place, variable, size);
  });
  const Frame& forwarded = open.passage.emplace(*session, function, open.frame).forwarded();
  pair_parameters(release, function, call, [&](std::byte* variable, int place, std::size_t size) {
    std::memcpy(variable, reinterpret_cast<const std::byte*>(forwarded.words.data()) + place, size);
  });
}

void end_call(const Notification& call) {
  if (innermost == nullptr || innermost->parameters != call.parameters) return;
  *call.result = innermost->passage->finish(*call.result);
  const int error_number = innermost->error_number;
  delete std::exchange(innermost, innermost->outer);
  leave_ur();
  errno = error_number;
}

void on_notification(std::uint16_t type, void*, void*, std::uint64_t, const void* data) try {
  (type == function_begin ? begin_call : end_call)(*static_cast<const Notification*>(data));
} catch (const std::exception& error) {
  give_up(error);
}

}  // namespace

bool is_xpti_forced() {
  const char* given = real_variable("URR_ENTRY");
  if (given == nullptr || *given == '\0') return false;
  if (std::string_view(given) != "xpti") give_up(Error("URR_ENTRY may be xpti, not \"{}\"", given));
  return true;
}

}  // namespace urr::capture

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

#ifdef __SANITIZE_ADDRESS__
void __asan_init();
#endif

[[gnu::no_sanitize_address]] char* getenv(const char* name) noexcept {
#ifdef __SANITIZE_ADDRESS__
  // The constructors of other libraries call this before the sanitizer's has run.
  __asan_init();
#endif
  return urr::capture::variable_for(name, __builtin_return_address(0));
}

void xptiTraceInit(unsigned, unsigned, const char*, const char* stream) {
  using namespace urr::capture;
  if (tracing == nullptr || std::string_view(stream) != "ur.call") return;
  void* dispatcher = tracing.load()->dispatcher;
  const auto find_stream =
      reinterpret_cast<std::uint8_t (*)(const char*)>(dlsym(dispatcher, "xptiRegisterStream"));
  const auto subscribe = reinterpret_cast<int (*)(std::uint8_t, std::uint16_t, Callback)>(
      dlsym(dispatcher, "xptiRegisterCallback"));
  for (const std::uint16_t type : {function_begin, function_end}) {
    subscribe(find_stream(stream), type, on_notification);
  }
}

void xptiTraceFinish(const char*) {}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
