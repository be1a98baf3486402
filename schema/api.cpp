#include "schema/api.hpp"

#include <algorithm>
#include <cctype>

#include "support/error.hpp"

namespace urr::schema {
namespace {

bool holds(Type type, std::uint64_t value, std::uint32_t enumerator) {
  return type.kind == Kind::flags ? (value & enumerator) != 0 : value == enumerator;
}

}  // namespace

std::uint64_t Release::renumber_from_native(Type type, std::uint64_t native) const {
  if (type.kind == Kind::enumeration && native != no_value) {
    // Many calls ask, and few of their values have moved.
    const std::span entries = enums[type.index];
    const auto found = std::ranges::find(entries, native, &Renumbered::native);
    return found != entries.end() ? found->value : native;
  }
  std::uint64_t removed = 0;
  std::uint64_t added = 0;
  for (const Renumbered& entry : enums[type.index]) {
    if (entry.native == no_value || !holds(type, native, entry.native)) continue;
    removed |= entry.native;
    added |= entry.value;
  }
  return (native & ~removed) | added;
}

std::uint64_t Release::renumber_to_native(Type type, std::uint64_t value) const {
  std::uint64_t removed = 0;
  std::uint64_t added = 0;
  for (const Renumbered& entry : enums[type.index]) {
    if (!holds(type, value, entry.value)) continue;
    if (entry.native == no_value) {
      throw Unsupported("oneAPI {} lacks {}", name, value_name(type, entry.value));
    }
    removed |= entry.value;
    added |= entry.native;
  }
  return (value & ~removed) | added;
}

const Enumerator* find_enumerator(Type type, std::uint64_t value) {
  for (const Enumerator& enumerator : api.enums[type.index]) {
    if (enumerator.value == value) return &enumerator;
  }
  return nullptr;
}

std::string value_name(Type type, std::uint64_t value) {
  std::string text;
  for (const Enumerator& enumerator : api.enums[type.index]) {
    if (!holds(type, value, enumerator.value)) continue;
    if (type.kind != Kind::flags) return std::string(enumerator.name);
    text += format("{}{}", text.empty() ? "" : "|", enumerator.name);
    value &= ~std::uint64_t{enumerator.value};
  }
  if (value != 0 || text.empty()) text += format("{}{}", text.empty() ? "" : "|", value);
  return text;
}

std::string result_name(Result result) {
  return value_name(type_of(Enum::result), result);
}

std::string backend_name(std::uint32_t backend) {
  const Enumerator* known = find_enumerator(type_of(Enum::backend), backend);
  std::string name(known != nullptr ? known->name.substr(sizeof "UR_BACKEND") : "unknown");
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

}  // namespace urr::schema
