// A translated module: the target's code, and all that a launcher must know about its kernels.
// Bundles are stored in traces and in the disk cache, so their bytes are a versioned format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace urr::translate {

class InvalidBundle : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One argument of the SPIR-V kernel, and its place in the launch's parameter bytes.
struct Parameter {
  enum class Kind : std::uint8_t {
    value,    ///< a scalar, vector or struct, copied as it is
    pointer,  ///< a 64-bit device address
    local,    ///< local memory; passed as a 32-bit offset into dynamic shared memory
  };

  Kind kind = Kind::value;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  bool operator==(const Parameter&) const = default;
};

/// What every entry takes after the kernel's own parameters. plan_launch fills it in.
struct HiddenArguments {
  std::array<std::uint64_t, 3> global_offset{};
  /// The range as the program asked for it, whatever the grid and the block are.
  std::array<std::uint32_t, 3> group_count{};
  std::array<std::uint32_t, 3> local_size{};
  std::uint32_t dimensions = 0;
  /// Zero, unless the hardware's Y and Z are not the program's. Then this is the grid's size in Y,
  /// the block's Y holds the local Y and Z together, the grid's Y and Z hold one linear number for
  /// the group's Y and Z, and the threads beyond the range leave at once.
  std::uint32_t folded = 0;
};

struct Kernel {
  /// The SPIR-V entry point's name, which urKernelCreate is given.
  std::string name;
  /// Empty if the kernel can run. Otherwise the cause, such as "builtin __spirv_ImageRead"; the
  /// code then has no entry for it, and the fields below mean nothing.
  std::string unsupported;
  /// The entry's name in the code, for cuModuleGetFunction.
  std::string symbol;

  std::vector<Parameter> parameters;
  /// Where HiddenArguments lies. The parameter bytes end with it.
  std::uint32_t hidden_offset = 0;
  /// Dynamic shared memory that the entry uses by itself, ahead of the local arguments.
  std::uint32_t reserved_local_bytes = 0;
  /// The sub-group size that the kernel sees.
  std::uint32_t sub_group_size = 0;
  /// Each row (X) of a work-group starts a new sub-group. See SubGroupLayout.
  bool sub_groups_by_row = false;
  /// X first. Zeros where the kernel requires none.
  std::array<std::uint32_t, 3> required_work_group_size{};

  bool operator==(const Kernel&) const = default;
};

/// A variable in global memory that lives as long as the loaded code.
struct DeviceGlobal {
  /// The name that urEnqueueDeviceGlobalVariableRead and Write are given.
  std::string name;
  /// The variable's own name in the SPIR-V, which urProgramGetGlobalVariablePointer may be given.
  std::string linkage_name;
  /// Its name in the code, for cuModuleGetGlobal.
  std::string symbol;
  std::uint64_t size = 0;

  bool operator==(const DeviceGlobal&) const = default;
};

struct Bundle {
  /// Such as "cuda:sm_90"; see targets.hpp.
  std::string target;
  /// PTX text for CUDA, and a linked code object for HIP. code.c_str() suits either driver.
  std::string code;
  std::vector<Kernel> kernels;
  std::vector<DeviceGlobal> globals;

  /// Null if there is none.
  const Kernel* find_kernel(std::string_view name) const;
  /// Looks at both of a variable's names. Null if there is none.
  const DeviceGlobal* find_global(std::string_view name) const;

  bool operator==(const Bundle&) const = default;
};

/// The most parameter bytes that a kernel can take, the hidden ones included.
inline constexpr std::uint32_t max_parameter_bytes = 32764;

/// Looks at the magic number only: tells a bundle from SPIR-V, bare PTX or a cubin.
bool is_bundle(std::span<const std::byte> bytes);

std::vector<std::byte> serialize(const Bundle& bundle);

/// Reads any bytes safely, or throws InvalidBundle. In the result, every parameter of a supported
/// kernel lies before its hidden arguments, and those end within max_parameter_bytes.
Bundle parse_bundle(std::span<const std::byte> bytes);

}  // namespace urr::translate
