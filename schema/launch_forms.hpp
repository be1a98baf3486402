// A launch's arguments and properties, whichever of the releases' forms the trace has them in.
#pragma once

#include <optional>

#include "schema/record.hpp"

namespace urr::schema {

enum class ArgumentKind : std::uint8_t { unset, value, pointer, mem, local, sampler };

struct ArgumentSetting {
  ArgumentKind kind = ArgumentKind::unset;
  std::uint32_t index = 0;
  /// The address, the handle, or the size of local memory.
  std::uint64_t word = 0;
  /// Lies in the record.
  Bytes value;
  /// A ur_mem_flags_t for a buffer or an image, or zero if the program gave none.
  std::uint32_t memory_access = 0;
};

/// For a call with Role::set_argument.
ArgumentSetting argument_set_by(const Record& call);
/// How many arguments a launch carries in itself. They stay set, like any others.
inline std::size_t count_carried_arguments(const Record& launch) {
  return launch.count(Field::pArgs);
}
ArgumentSetting carried_argument(const Record& launch, std::size_t position);
/// For an element of pUpdateKernelLaunch.
std::vector<ArgumentSetting> arguments_updated_by(const Record& change);
/// The command that an element of a call's pUpdateKernelLaunch changes.
Handle updated_command(const Record& call, const Record& change);

struct LaunchProperties {
  bool is_cooperative = false;
  /// Only a hint.
  bool serializes = false;
  std::optional<std::array<std::uint32_t, 3>> cluster;
  std::optional<std::uint64_t> work_group_memory;

  bool needs_list() const { return cluster || work_group_memory; }
  bool operator==(const LaunchProperties&) const = default;
};

/// Throws Unsupported for a property that urr does not know.
LaunchProperties properties_of(const Record& launch);

/// Whether a call launches a kernel, or adds a launch to a command buffer.
inline bool takes_kernel(const Record& call) {
  const Role role = info(call.function()).role;
  return role == Role::launch || (role == Role::append && call.has(Field::hKernel));
}

}  // namespace urr::schema
