// What the flow analysis has found out about the values in one call of a function.
#pragma once

#include <map>
#include <memory>

#include "spirv/origins.hpp"

namespace urr::spirv {

struct Frame {
  const Function& function;
  /// Both are null for the kernel itself.
  const Frame* caller;
  const Instruction* call;
  unsigned depth;
  /// By slot.
  std::vector<Origins> values;
  Origins returned;
  /// By the result of the call.
  std::map<Id, std::unique_ptr<Frame>> callees;
};

inline bool is_writing_atomic(Op op) {
  return (op >= Op::atomic_store && op <= Op::atomic_xor) || op == Op::atomic_flag_test_and_set ||
         op == Op::atomic_flag_clear || op == Op::atomic_f_min || op == Op::atomic_f_max ||
         op == Op::atomic_f_add;
}

/// The operand of a writing atomic that holds its value, if it has one.
inline std::size_t value_operand(Op atomic) {
  return atomic == Op::atomic_compare_exchange || atomic == Op::atomic_compare_exchange_weak ? 4
                                                                                             : 3;
}

}  // namespace urr::spirv
