#include "adapters/translate/launch.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace urr::translate {
namespace {

using Cause = InvalidLaunch::Cause;
using Sizes = std::array<std::uint64_t, 3>;

constexpr std::uint64_t preferred_threads = 256;
// Far above any GPU's shared memory, and low enough that offsets fit 32 bits.
constexpr std::uint64_t max_local_bytes = std::uint64_t{1} << 30;

[[noreturn]] void refuse(const Kernel& kernel, Cause cause, const std::string& message) {
  throw InvalidLaunch(cause, "kernel \"" + kernel.name + "\" " + message);
}

std::string show(const Sizes& sizes) {
  return std::to_string(sizes[0]) + " x " + std::to_string(sizes[1]) + " x " +
         std::to_string(sizes[2]);
}

std::uint64_t divide_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit;
}

Sizes padded(const Sizes& sizes, std::uint32_t dimensions, std::uint64_t filler) {
  return {sizes[0], dimensions > 1 ? sizes[1] : filler, dimensions > 2 ? sizes[2] : filler};
}

Sizes required_size(const Kernel& kernel) {
  const auto& size = kernel.required_work_group_size;
  return {size[0], size[1], size[2]};
}

/// The threads that a row of `width` work-items takes, so that no sub-group spans two warps.
std::uint64_t row_threads(const Kernel& kernel, std::uint64_t width) {
  if (!kernel.sub_groups_by_row) return width;
  if (width < kernel.sub_group_size) return std::bit_ceil(width);
  return divide_up(width, kernel.sub_group_size) * kernel.sub_group_size;
}

/// The largest divisor of `value` up to `limit`; whole warps win over a larger ragged size.
std::uint64_t best_divisor(std::uint64_t value, std::uint64_t limit, std::uint64_t warp_size) {
  if (value == 0) return 1;
  if (value <= limit) return value;
  for (std::uint64_t size = limit - (limit % warp_size); size > warp_size; size -= warp_size) {
    if (value % size == 0) return size;
  }
  std::uint64_t size = std::max<std::uint64_t>(limit, 1);
  while (value % size != 0) --size;
  return size;
}

Sizes checked_local_size(const Kernel& kernel, const NdRange& range, const Sizes& global,
                         const Limits& limits) {
  const Sizes local = padded(range.local, range.dimensions, 0) == Sizes{}
                          ? suggest_local_size(kernel, range, limits)
                          : padded(range.local, range.dimensions, 1);
  if (const Sizes required = required_size(kernel); required[0] != 0 && local != required) {
    refuse(kernel, Cause::work_group_size,
           "requires work-groups of " + show(required) + ", and was given " + show(local));
  }
  for (std::size_t i = 0; i < 3; ++i) {
    if (local[i] == 0 || global[i] % local[i] != 0) {
      refuse(kernel, Cause::work_group_size,
             "was given work-groups of " + show(local) + ", which do not divide " + show(global));
    }
  }
  if (std::ranges::max(local) > limits.max_threads ||
      row_threads(kernel, local[0]) * local[1] * local[2] > limits.max_threads) {
    refuse(kernel, Cause::work_group_size,
           "was given work-groups of " + show(local) + ", and this device runs at most " +
               std::to_string(limits.max_threads) + " of its work-items in one" +
               (kernel.sub_groups_by_row ? ", with each row padded for its sub-groups" : ""));
  }
  return local;
}

HiddenArguments plan_geometry(const Kernel& kernel, const NdRange& range, const Limits& limits,
                              Launch& launch) {
  const Sizes global = padded(range.global, range.dimensions, 1);
  const Sizes local = checked_local_size(kernel, range, global, limits);
  const Sizes groups{global[0] / local[0], global[1] / local[1], global[2] / local[2]};

  const std::uint64_t plane_limit =
      std::min<std::uint64_t>(std::uint64_t{limits.max_grid[1]} * limits.max_grid[2], UINT32_MAX);
  if (groups[0] > limits.max_grid[0] || groups[1] > plane_limit || groups[2] > plane_limit ||
      groups[1] * groups[2] > plane_limit) {
    refuse(kernel, Cause::global_size,
           "was given " + show(groups) + " work-groups, and this device runs at most " +
               std::to_string(limits.max_grid[0]) + " in X and " + std::to_string(plane_limit) +
               " in Y and Z together; use larger work-groups");
  }

  HiddenArguments hidden;
  hidden.global_offset = padded(range.offset, range.dimensions, 0);
  hidden.dimensions = range.dimensions;
  for (std::size_t i = 0; i < 3; ++i) {
    launch.grid[i] = hidden.group_count[i] = groups[i];
    launch.block[i] = hidden.local_size[i] = local[i];
  }
  launch.block[0] = row_threads(kernel, local[0]);
  if (groups[0] * launch.block[0] > limits.max_threads_in_x) {
    refuse(kernel, Cause::global_size,
           "was given a range of " + show(global) + ", and this device runs at most " +
               std::to_string(limits.max_threads_in_x) + " work-items in X");
  }

  const std::uint64_t plane = groups[1] * groups[2];
  if (plane != 0 && (groups[1] > limits.max_grid[1] || groups[2] > limits.max_grid[2] ||
                     local[2] > limits.max_block[2] || launch.block[0] != local[0])) {
    launch.block[1] = local[1] * local[2];
    launch.block[2] = 1;
    launch.grid[2] = divide_up(plane, limits.max_grid[1]);
    launch.grid[1] = hidden.folded = divide_up(plane, launch.grid[2]);
  }
  return hidden;
}

}  // namespace

Sizes suggest_local_size(const Kernel& kernel, const NdRange& range, const Limits& limits) {
  if (const Sizes required = required_size(kernel); required[0] != 0) return required;
  const Sizes global = padded(range.global, range.dimensions, 1);
  std::uint64_t room = std::min<std::uint64_t>(preferred_threads, limits.max_threads);
  Sizes local{};
  for (std::size_t i = 0; i < 3; ++i) {
    local[i] = best_divisor(global[i], std::min<std::uint64_t>(room, limits.max_block[i]),
                            limits.warp_size);
    room = std::max<std::uint64_t>(room / (i == 0 ? row_threads(kernel, local[0]) : local[i]), 1);
  }
  return local;
}

void plan_launch(const Kernel& kernel, const NdRange& range, std::span<const Argument> arguments,
                 Launch& launch, const Limits& limits) {
  if (!kernel.unsupported.empty()) {
    refuse(kernel, Cause::unsupported_kernel, "is unsupported: " + kernel.unsupported);
  }
  if (range.dimensions < 1 || range.dimensions > 3) {
    refuse(kernel, Cause::work_dimension,
           "was given " + std::to_string(range.dimensions) + " dimensions, not 1, 2 or 3");
  }
  if (arguments.size() != kernel.parameters.size()) {
    refuse(kernel, Cause::arguments,
           "takes " + std::to_string(kernel.parameters.size()) + " arguments, and was given " +
               std::to_string(arguments.size()));
  }
  const HiddenArguments hidden = plan_geometry(kernel, range, limits, launch);
  launch.parameters.assign(kernel.hidden_offset + sizeof hidden, std::byte{});
  std::memcpy(launch.parameters.data() + kernel.hidden_offset, &hidden, sizeof hidden);

  std::uint64_t local_bytes = kernel.reserved_local_bytes;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    const Argument& argument = arguments[i];
    std::byte* place = launch.parameters.data() + parameter.offset;
    if (parameter.kind == Parameter::Kind::local) {
      if (argument.local_size > max_local_bytes || local_bytes > max_local_bytes) {
        refuse(kernel, Cause::local_memory, "was given more local memory than any GPU has");
      }
      // The element type is unknown, but no element is larger than the whole, or than a double16.
      const auto alignment =
          std::clamp<std::uint64_t>(std::bit_floor(argument.local_size), 16, 128);
      const std::uint32_t offset = divide_up(local_bytes, alignment) * alignment;
      std::memcpy(place, &offset, sizeof offset);
      local_bytes = offset + argument.local_size;
    } else if (argument.bytes.size() != parameter.size) {
      refuse(kernel, Cause::argument_size,
             "takes " + std::to_string(parameter.size) + " bytes as argument " + std::to_string(i) +
                 ", and was given " + std::to_string(argument.bytes.size()));
    } else {
      std::ranges::copy(argument.bytes, place);
    }
  }
  launch.dynamic_shared_bytes = local_bytes;
}

}  // namespace urr::translate
