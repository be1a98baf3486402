#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <list>
#include <map>
#include <sstream>

#include "schema/intercept.hpp"
#include "schema/releases.hpp"
#include "support/system.hpp"
#include "tests/faults/fault.hpp"

namespace urr::faults {
namespace {

struct Planted {
  Fault fault;
  /// Zero for every call.
  int occurrence;
  std::atomic<int> seen = 0;
};

/// Empty unless replay has chosen one of urr's own adapters.
std::map<std::string, void*> builtin_functions;

/// Replay may ask the loader for its devices before it chooses a builtin adapter.
const runtime::Runtime& beneath() {
  if (!builtin_functions.empty()) {
    static const auto* const builtin = new runtime::Runtime(
        schema::builtin_release(), [](const char* name) { return builtin_functions[name]; });
    return *builtin;
  }
  static const auto* const loader = new runtime::Runtime(
      runtime::Runtime::from_loader(dlopen(runtime::loader_soname, RTLD_LAZY), RTLD_NEXT));
  return *loader;
}

std::list<Planted>& planted_faults() {
  static auto* const planted = [] {
    auto* list = new std::list<Planted>;
    const char* setting = std::getenv("URR_TEST_FAULT");
    std::istringstream items(setting != nullptr ? setting : "");
    for (std::string item; std::getline(items, item, ',');) {
      const std::size_t colon = item.find(':');
      const auto fault = make_fault(item.substr(0, colon));
      if (!fault) {
        tell("there is no test fault named " + item);
        std::abort();
      }
      list->emplace_back(*fault,
                         colon != std::string::npos ? std::stoi(item.substr(colon + 1)) : 0);
    }
    return list;
  }();
  return *planted;
}

}  // namespace

std::uint32_t call_with_faults(const runtime::Runtime& runtime, Function function, Frame& frame) {
  Call call{function, Native(runtime.release(), function, frame), runtime};
  static const bool spares_system = std::getenv("URR_TEST_FAULT_ONLY_BUILTIN") != nullptr;
  if (spares_system && builtin_functions.empty()) return runtime.forward(function, frame);
  const Fault* active = nullptr;
  for (Planted& planted : planted_faults()) {
    if (planted.fault.watch) planted.fault.watch(call);
    if (!planted.fault.applies_to(call)) continue;
    if (++planted.seen == planted.occurrence || planted.occurrence == 0) active = &planted.fault;
  }
  if (active == nullptr) return runtime.forward(function, frame);
  if (active->before) active->before(call);
  call.result = active->replace ? active->replace(call) : runtime.call(function, frame);
  if (active->after) active->after(call);
  return runtime.release().to_native(type_of(Enum::result), call.result);
}

}  // namespace urr::faults

// NOLINTNEXTLINE(readability-identifier-naming): replay/backend.hpp gives the name.
extern "C" __attribute__((visibility("default"))) void* urrInterpose(const char* name,
                                                                     void* function) {
  urr::faults::builtin_functions[name] = function;
  void* own = dlsym(RTLD_DEFAULT, name);
  return own != nullptr ? own : function;
}

std::uint32_t urr::schema::intercept(Function function, Frame& frame) {
  return faults::call_with_faults(faults::beneath(), function, frame);
}
