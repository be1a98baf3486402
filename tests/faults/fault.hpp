// A stand-in for a faulty driver, or for one that lacks a feature. Preloaded, it sits between the
// replayer (or the recorder) and the real runtime. URR_TEST_FAULT holds a comma-separated list of
// NAME or NAME:N, where N picks the Nth call that the fault applies to, from 1. faults.cpp and
// hashing.cpp have the names. With URR_TEST_FAULT_ONLY_BUILTIN set, a replay on the system's
// adapter has no faults.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "runtime/runtime.hpp"

namespace urr::faults {

using namespace schema;

struct Call {
  Function function;
  /// A hook may change them.
  Native arguments;
  /// The runtime beneath, for calls of the hook's own.
  const runtime::Runtime& runtime;
  Result result = ur::result::success;
};

struct Fault {
  std::function<bool(const Call&)> applies_to;
  /// Each may be empty. `replace` runs in place of the real function.
  std::function<void(Call&)> before;
  std::function<Result(Call&)> replace;
  std::function<void(Call&)> after;
  /// Sees every call, whether the fault applies to it or not.
  std::function<void(const Call&)> watch;
};

std::optional<Fault> make_fault(std::string_view name);
Fault later_features();
/// Those of hashing.cpp, for memory that urr hashes on the device.
std::optional<Fault> make_hashing_fault(std::string_view name);
/// Whether it launches a kernel of the program's, and not urr's own.
bool is_launch(const Call& call);
/// In place of a launch.
Result only_keep_order(Call& call);

/// Makes a call through the faults that the environment names.
std::uint32_t call_with_faults(const runtime::Runtime& runtime, Function function, Frame& frame);

}  // namespace urr::faults
