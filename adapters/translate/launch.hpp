// Turns a UR launch of a translated kernel into the numbers and bytes that the driver takes.
// Nothing here touches a device.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "adapters/translate/bundle.hpp"

namespace urr::translate {

class InvalidLaunch : public std::runtime_error {
 public:
  /// Each cause has a UR error code of about the same name.
  enum class Cause {
    unsupported_kernel,
    work_dimension,
    global_size,
    work_group_size,
    arguments,
    argument_size,
    local_memory,
  };

  InvalidLaunch(Cause why, const std::string& message) : std::runtime_error(message), cause(why) {}

  Cause cause;
};

/// In UR's order, X first. Entries past `dimensions` are ignored.
struct NdRange {
  std::uint32_t dimensions = 1;
  std::array<std::uint64_t, 3> global{1, 1, 1};
  /// All zeros leaves the choice to suggest_local_size.
  std::array<std::uint64_t, 3> local{};
  std::array<std::uint64_t, 3> offset{};
};

struct Argument {
  /// For a value, its bytes. For a pointer, the 8 bytes of the device address.
  std::span<const std::byte> bytes;
  /// For local memory, its size.
  std::uint64_t local_size = 0;
};

/// The defaults hold on every NVIDIA GPU.
struct Limits {
  /// Best set from CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, which registers can lower.
  std::uint32_t max_threads = 1024;
  std::array<std::uint32_t, 3> max_block{1024, 1024, 64};
  std::array<std::uint32_t, 3> max_grid{0x7fffffff, 65535, 65535};
  /// Of the grid times the block. AMD's dispatch holds that product, in 32 bits.
  std::uint64_t max_threads_in_x = UINT64_MAX;
  std::uint32_t warp_size = 32;
};

struct Launch {
  /// Holds a zero if the range is empty; then launch nothing.
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
  /// Past 48 KiB, first raise CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES.
  std::uint32_t dynamic_shared_bytes = 0;
  /// For CU_LAUNCH_PARAM_BUFFER_POINTER and CU_LAUNCH_PARAM_BUFFER_SIZE.
  std::vector<std::byte> parameters;
};

/// The kernel's required size, or else a size that divides the global size and suits a GPU.
std::array<std::uint64_t, 3> suggest_local_size(const Kernel& kernel, const NdRange& range,
                                                const Limits& limits = {});

/// Fills `launch`, or throws InvalidLaunch. It takes one argument for each of kernel.parameters.
/// A Launch that is used again allocates nothing. Ranges past the hardware's Y and Z limits are
/// folded, and the kernel sees no difference.
void plan_launch(const Kernel& kernel, const NdRange& range, std::span<const Argument> arguments,
                 Launch& launch, const Limits& limits = {});

}  // namespace urr::translate
