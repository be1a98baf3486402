// The way in through LD_PRELOAD: every exported ur* function leads to intercept().
#include <dlfcn.h>

#include <cerrno>

#include "capture/layer/entry.hpp"
#include "schema/intercept.hpp"
#include "support/error.hpp"

namespace urr::capture {
namespace {

const runtime::Runtime* open_loader() try {
  // RTLD_NEXT alone misses a loader that was opened with RTLD_LOCAL, as under Python.
  void* loader = dlopen(runtime::loader_soname, RTLD_LAZY);
  if (loader == nullptr) throw Error("{}", dlerror());
  return new runtime::Runtime(runtime::Runtime::from_loader(loader, RTLD_NEXT));
} catch (const std::exception& error) {
  give_up(error);
}

std::uint32_t record_call(Session& session, const runtime::Runtime& loader, Function function,
                          Frame& frame) try {
  Passage passage(session, function, frame);
  return passage.finish(loader.forward(function, passage.forwarded()));
} catch (const std::exception& error) {
  give_up(error);
}

}  // namespace

const runtime::Runtime& shared_loader() {
  static const runtime::Runtime* const loader = open_loader();
  return *loader;
}

}  // namespace urr::capture

std::uint32_t urr::schema::intercept(Function function, Frame& frame) {
  using namespace capture;
  const runtime::Runtime& loader = shared_loader();
  if (!loader.has(function)) {
    return loader.release().to_native(type_of(Enum::result), ur::result::error_unsupported_feature);
  }
  static const bool only_passes = is_xpti_forced();
  // The loader calls some of its own exports.
  Session* session = only_passes || is_inside_ur() ? nullptr : attach(loader, "preload", function);
  if (session == nullptr) return loader.forward(function, frame);
  const int error_number = errno;
  enter_ur();
  const std::uint32_t result = record_call(*session, loader, function, frame);
  leave_ur();
  errno = error_number;
  return result;
}
