#include "spirv/variables.hpp"

#include "spirv/module.hpp"

namespace urr::spirv {

std::vector<Variable> read_variables(std::span<const std::byte> bytes) {
  const Module module(bytes);
  std::vector<Variable> variables;
  for (Id id = 1; id <= 2 * module.word_count() + 65536; ++id) {
    const Definition* found = module.find_value(id);
    if (found == nullptr || found->scope != nullptr || found->instruction.op != Op::variable) {
      continue;
    }
    const Type& pointer = module.type(found->instruction.type);
    if (pointer.storage != Storage::cross_workgroup || module.is_read_only(id)) continue;
    const std::int64_t size = pointer.element != 0 ? module.type(pointer.element).size : 0;
    variables.push_back({std::string(module.name(id)), static_cast<std::uint64_t>(size)});
  }
  return variables;
}

}  // namespace urr::spirv
