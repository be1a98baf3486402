// What a SPIR-V module says about its kernels. Every answer errs on the side that is safe for
// the caller: a "may" is true whenever the analysis cannot rule it out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/elements.hpp"

namespace urr::spirv {

class InvalidModule : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The numbers that a kernel reads and writes through one pointer, counted from where it points.
struct Elements {
  static constexpr std::uint32_t any = 0xffffffff;

  /// Where the pointer lies in a by-value parameter, or `any` for all that lie there.
  std::uint32_t pointer_offset = 0;
  Layout read;
  Layout written;
  /// It also copies bytes there whose type it does not show.
  bool moves_bytes = false;
};

struct Parameter {
  enum class Kind { value, global_pointer, local_pointer, image, sampler };

  Kind kind = Kind::value;
  /// The size that the host passes, for values and pointers.
  std::uint32_t size = 0;
  /// Whether the kernel may write global memory through this pointer, or through a pointer
  /// inside this value.
  bool may_write = true;
  /// For a value: the offsets of pointers in it that the kernel is known to read or write through.
  std::vector<std::uint32_t> used_pointers;
  /// For a value: the offsets of the pointers in its type.
  std::vector<std::uint32_t> pointer_offsets;
  /// None where the kernel could not be analysed.
  std::vector<Elements> elements;
};

/// Covers the entry point and every function that it may call.
struct Kernel {
  std::string name;
  std::vector<Parameter> parameters;

  /// It may access global memory that no argument points to: through a pointer loaded from
  /// global memory, or one made from an integer. Pointers inside by-value arguments don't count.
  bool may_follow_pointers = true;
  /// It may write through such a pointer, and so to memory that any parameter points to as well.
  bool may_write_through_followed_pointers = true;
  /// It may load such a pointer from an address that is no multiple of 8.
  bool may_load_unaligned_pointers = false;
  /// Its results may depend on an address held in global memory or in an integer: it follows
  /// pointers, loads one from global memory or stores one there, or turns a global pointer into
  /// an integer.
  bool may_inspect_addresses = true;
  /// It may read or write a variable of the module that lies in global memory.
  bool may_use_device_globals = true;
  /// It has an atomic operation that writes, or code that could not be analysed.
  bool has_atomics = false;
  /// It is known to update floats atomically, so that their rounding depends on timing.
  bool has_float_atomics = false;
  /// Of the memory that it reaches through followed pointers, and of device globals.
  Elements other_elements;
  /// It has an atomic or volatile read or a fence, so it may loop until another party writes.
  bool may_wait_on_memory = true;

  /// From execution modes, in SPIR-V's order (x first). Zero where unset.
  std::array<std::uint32_t, 3> required_work_group_size{};
  std::array<std::uint32_t, 3> max_work_group_size{};
  /// SPIR-V has no mode for this one: it is the product of max_work_group_size.
  std::uint32_t max_linear_work_group_size = 0;
  std::uint32_t required_sub_group_size = 0;
};

bool is_spirv(std::span<const std::byte> bytes);

/// Reads any bytes safely, in time about linear in their number, or throws InvalidModule.
std::vector<Kernel> read_kernels(std::span<const std::byte> module);

}  // namespace urr::spirv
