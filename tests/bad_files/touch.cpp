#include "tests/bad_files/touch.hpp"

#include <algorithm>
#include <cstring>

namespace urr::tests {
namespace {

using namespace schema;
using Use = std::function<void(Handle)>;

void read_bytes(Address address, std::uint64_t size) {
  std::array<std::byte, 4096> sink;
  for (std::uint64_t at = 0; at < size; at += sink.size()) {
    std::memcpy(sink.data(), pointer_to(address + at), std::min(size - at, sink.size()));
    asm volatile("" : : "r"(sink.data()) : "memory");
  }
}

bool touch_chain(const Release& release, Address link, const Use& use) {
  const auto stype =
      release.from_native(type_of(Enum::structure_type), load<std::uint32_t>(pointer_to(link)));
  const auto found = std::ranges::find(api.structs, stype, &TableInfo::stype);
  auto type = static_cast<Struct>(found - api.structs.begin());
  if (found == api.structs.end() || stype == no_value || !release.layout(type)) {
    type = Struct::base_properties;
  }
  return touch_arguments({release, type, pointer_to(link)}, use);
}

bool touch_field(const Native& owner, const FieldInfo& field, const Use& use) {
  const auto sibling = [&](int index) -> const FieldInfo& { return owner.table().fields[index]; };
  const Kind kind = field.type.kind;
  if (field.shape == Shape::array) return true;
  if (field.shape == Shape::value && kind == Kind::structure) {
    return touch_arguments(owner.child(field.name), use);
  }
  const std::uint64_t word = owner.get(field);
  const bool is_counted = field.count_field >= 0 && owner.locate(sibling(field.count_field));
  const std::uint64_t count =
      is_counted ? owner.get(sibling(field.count_field)) : std::max<int>(field.fixed_count, 1);
  if (word == 0) return !is_counted || count == 0 || field.is_output || kind != Kind::handle;

  if (kind == Kind::chain) return touch_chain(owner.release(), word, use);
  if (field.shape == Shape::value) {
    if (kind == Kind::handle) use(word);
    if (kind == Kind::string) read_bytes(word, std::strlen(pointer_to<char>(word)));
  } else if (kind == Kind::structure) {
    for (std::uint64_t index = 0; index < count; ++index) {
      if (!touch_arguments(owner.child(field.name, index), use)) return false;
    }
  } else if (field.is_output) {
    std::memset(pointer_to(word), 0, count * field.type.size);
  } else if (kind == Kind::payload && field.limit_field >= 0) {
    const auto* lengths = pointer_to<std::uint64_t>(owner.get(sibling(field.limit_field)));
    for (std::uint64_t index = 0; lengths != nullptr && index < count; ++index) {
      read_bytes(pointer_to<Address>(word)[index], lengths[index]);
    }
  } else {
    read_bytes(word, count * field.type.size);
    for (std::uint64_t index = 0; kind == Kind::handle && index < count; ++index) {
      if (const Handle handle = pointer_to<Handle>(word)[index]) use(handle);
    }
  }
  return true;
}

}  // namespace

bool touch_arguments(const Native& arguments, const Use& use) {
  const auto fields = arguments.table().fields;
  return std::ranges::all_of(fields, [&](const FieldInfo& field) {
    const bool is_other_member =
        field.tag_field >= 0 && arguments.get(fields[field.tag_field]) != field.tag_value;
    return arguments.locate(field) == nullptr || is_other_member ||
           touch_field(arguments, field, use);
  });
}

}  // namespace urr::tests
