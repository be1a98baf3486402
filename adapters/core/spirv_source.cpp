#include "adapters/core/spirv_source.hpp"

#include <cstring>
#include <set>

namespace urr::adapters {
namespace {

constexpr std::size_t header_words = 5;

}  // namespace

std::vector<std::uint32_t> prepare_spirv(const backend::Source& source) {
  constexpr std::uint32_t magic_number = 0x07230203;
  constexpr std::uint32_t version_1_1 = 0x10100;
  constexpr std::uint32_t op_entry_point = 15;
  constexpr std::uint32_t op_execution_mode = 16;
  constexpr std::uint32_t op_capability = 17;
  constexpr std::uint32_t capability_sub_group_dispatch = 58;
  constexpr std::uint32_t capability_kernel_attributes = 5892;
  constexpr std::uint32_t mode_sub_group_size = 35;
  constexpr std::uint32_t mode_max_work_group_size = 5893;
  constexpr std::uint32_t mode_no_global_offset = 5895;

  std::vector<std::uint32_t> input(source.code->size() / 4);
  std::memcpy(input.data(), source.code->data(), input.size() * 4);
  if (input[0] != magic_number) {
    for (std::uint32_t& word : input) word = __builtin_bswap32(word);
  }
  std::vector<std::uint32_t> output(input.begin(), input.begin() + header_words);
  if (!source.sub_group_sizes.empty()) {
    output[1] = std::max(output[1], version_1_1);
    output.insert(output.end(), {2 << 16 | op_capability, capability_sub_group_dispatch});
  }

  std::vector<std::uint32_t> new_modes;
  for (auto rest = std::span(input).subspan(header_words); !rest.empty();) {
    const auto words = rest.first(rest[0] >> 16);
    rest = rest.subspan(words.size());
    const std::uint32_t op = words[0] & 0xffff;
    if (op == op_entry_point) {
      const auto size = source.sub_group_sizes.find(reinterpret_cast<const char*>(&words[3]));
      if (size != source.sub_group_sizes.end()) {
        new_modes.insert(new_modes.end(), {4 << 16 | op_execution_mode, words[2],
                                           mode_sub_group_size, size->second});
      }
    } else {
      output.insert(output.end(), new_modes.begin(), new_modes.end());
      new_modes.clear();
    }
    const bool is_limit = (op == op_capability && words.back() == capability_kernel_attributes) ||
                          (op == op_execution_mode && words[2] >= mode_max_work_group_size &&
                           words[2] <= mode_no_global_offset);
    if (!is_limit) output.insert(output.end(), words.begin(), words.end());
  }
  return output;
}

std::vector<std::uint32_t> constant_ids(std::span<const std::uint32_t> module) {
  constexpr std::uint32_t op_decorate_with_value = 4 << 16 | 71;
  constexpr std::uint32_t decoration_spec_id = 1;
  std::set<std::uint32_t> ids;
  for (auto rest = module.subspan(header_words); !rest.empty();
       rest = rest.subspan(rest[0] >> 16)) {
    if (rest[0] == op_decorate_with_value && rest[2] == decoration_spec_id) ids.insert(rest[3]);
  }
  return {ids.begin(), ids.end()};
}

}  // namespace urr::adapters
