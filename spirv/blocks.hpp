// A function's control flow.
#pragma once

#include "spirv/memory.hpp"
#include "spirv/module.hpp"

namespace urr::spirv {

struct Block {
  struct Way {
    std::size_t target;
    /// For a case of a switch.
    std::optional<std::int64_t> literal;
  };

  Id label = 0;
  std::span<const Instruction> body;
  /// The first way is taken for which the selector is true or has the literal, or else the last.
  Id selector = 0;
  std::vector<Way> next;
  /// For the head of a loop: whether each block belongs to it.
  std::vector<bool> loop;
};

/// The blocks that can run. Only a way to the head of a loop leads to an earlier one. Throws
/// Undecidable for a loop with two entries.
std::vector<Block> blocks_of(const Module& module, const Function& function, Progress& progress);

}  // namespace urr::spirv
