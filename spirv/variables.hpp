#pragma once

#include "spirv/kernels.hpp"

namespace urr::spirv {

/// A variable of a module in global memory, which keeps its value from one launch to the next.
struct Variable {
  /// By which the host may reach it. Empty if it has none.
  std::string name;
  std::uint64_t size = 0;
};

/// Those that the module defines, and that are not constant. Throws InvalidModule.
std::vector<Variable> read_variables(std::span<const std::byte> bytes);

}  // namespace urr::spirv
