#include "schema/encoder.hpp"

#include <algorithm>
#include <cstring>

#include "support/limits.hpp"
#include "support/system.hpp"

namespace urr::schema {
namespace {

/// A call that is about to fail may claim any size, so a large one is checked first.
bool can_read(Address address, std::uint64_t size) {
  return size <= page_size || is_readable(address, size);
}

const FieldInfo& sibling(const Native& owner, int index) {
  return owner.table().fields[index];
}

inline std::uint64_t count_of(const Native& owner, const FieldInfo& field) {
  // Before a parameter became a list with a count, it pointed to one element.
  if (field.count_field >= 0 && owner.locate(sibling(owner, field.count_field)) == nullptr)
    return 1;
  const std::uint64_t count =
      field.count_field < 0 ? field.fixed_count : owner.get(sibling(owner, field.count_field));
  if (!field.is_output || field.limit_field < 0) return count;
  const FieldInfo& limit = sibling(owner, field.limit_field);
  return owner.get(limit) != 0 ? std::min(count, owner.pointee(limit.name)) : count;
}

/// A link of a chain has only its stype to tell what it is.
Struct chained_type(const Release& release, Address link) {
  const auto stype =
      release.from_native(type_of(Enum::structure_type), load<std::uint32_t>(pointer_to(link)));
  for (std::size_t index = 0; index < api.structs.size(); ++index) {
    if (api.structs[index].stype == stype && stype != no_value && release.structs[index]) {
      return static_cast<Struct>(index);
    }
  }
  return Struct::base_properties;
}

[[gnu::noinline, gnu::cold]] void grow(std::vector<std::byte>& storage, std::size_t size) {
  storage.resize(std::max<std::size_t>(2 * size, 1024));
}

}  // namespace

inline std::size_t Encoder::reserve(std::size_t size, std::size_t alignment, std::size_t skew) {
  const std::size_t place = ((size_ + skew + alignment - 1) & ~(alignment - 1)) - skew;
  size_ = place + size;
  if (size_ > storage_.size()) grow(storage_, size_);
  return place;
}

inline void Encoder::finish() {
  reserve(0, 8);
  urr::store<std::uint32_t>(at(0), size_ - 4);
}

void Encoder::begin(Function function, const Native& arguments) {
  if (size_ != 0) std::memset(at(0), 0, size_);
  size_ = 0;
  reserve(8, 8);
  root_ = table(arguments, 0);
  link(4, root_);
  const std::size_t vtable = root_ - load<std::int32_t>(at(root_));
  urr::store<std::uint16_t>(at(vtable + 4), 4);
  urr::store(at(root_ + 4), function);
  finish();
}

bool Encoder::add_outputs(const Native& arguments) {
  const std::size_t before = size_;
  for (const FieldInfo& field : arguments.table().fields) {
    if (!field.is_output || arguments.get(field) == 0) continue;
    link(root_ + field.position, object(arguments, field, 0));
  }
  finish();
  return size_ != before;
}

std::size_t Encoder::table(const Native& source, int depth) {
  const TableInfo& layout = source.table();
  const std::size_t vtable_size = 4 + 2 * std::size_t{layout.slots};
  const std::size_t vtable = reserve(vtable_size, 2);
  const std::size_t start = reserve(layout.size, 8);
  urr::store<std::uint16_t>(at(vtable), vtable_size);
  urr::store(at(vtable + 2), layout.size);
  urr::store<std::int32_t>(at(start), start - vtable);
  const auto mark = [&](unsigned slot, std::uint16_t position) {
    urr::store(at(vtable + 4 + 2 * slot), position);
  };

  // A copy, which stores to the buffer cannot change, so that its members stay in registers.
  const Native own = source;
  for (const FieldInfo& field : layout.fields) {
    const std::byte* native = own.locate(field);
    if (native == nullptr) continue;
    if (field.tag_field >= 0 && source.get(sibling(source, field.tag_field)) != field.tag_value) {
      continue;
    }
    const std::size_t place = start + field.position;
    if (field.is_inline()) {
      const std::uint64_t value = load_scalar(native, field.type.size);
      store_scalar(at(place), field.type.size, source.release().from_native(field.type, value));
    } else if (field.shape == Shape::array ||
               (field.shape == Shape::value && field.type.kind == Kind::structure)) {
      link(place, object(source, field, depth));
    } else if (const auto pointer = load<Address>(native);
               pointer == 0 || depth >= limits::nesting) {
      continue;
    } else if (field.type.kind == Kind::chain) {
      const Struct type = chained_type(source.release(), pointer);
      mark(field.slot - 1, field.position - 4);
      urr::store<std::uint8_t>(at(place - 4), static_cast<int>(type) + 1);
      link(place, table(Native(source.release(), type, pointer_to(pointer)), depth + 1));
    } else {
      // Without elements, a vector is an empty string too once a zero follows it.
      link(place, field.is_output ? reserve(5, 4) : object(source, field, depth));
    }
    mark(field.slot, field.position);
  }
  return start;
}

std::size_t Encoder::object(const Native& owner, const FieldInfo& field, int depth) {
  const Type type = field.type;
  if (type.kind == Kind::structure && !field.is_vector) {
    return table(owner.child(field.name), depth + 1);
  }
  const Address data =
      field.shape == Shape::array ? address_of(owner.locate(field)) : owner.get(field);
  if (type.kind == Kind::payload) return payload(owner, field, data);
  if (type.kind == Kind::string) {
    return string(
        pointer_to<char>(field.shape == Shape::pointer ? owner.pointee(field.name) : data));
  }

  const std::size_t size =
      type.kind == Kind::structure ? owner.release().structs[type.index].size : type.size;
  std::uint64_t count = count_of(owner, field);
  if (count > limits::array_bytes || count * size > limits::array_bytes ||
      !can_read(data, count * size))
    count = 0;
  if (type.kind == Kind::structure) {
    const std::size_t offsets = vector(nullptr, count, 4);
    for (std::size_t index = 0; index < count; ++index) {
      link(offsets + 4 + 4 * index, table(owner.child(field.name, index), depth + 1));
    }
    return offsets;
  }
  const std::size_t place = vector(pointer_to(data), count, size);
  for (std::size_t index = 0; type.kind == Kind::enumeration && index < count; ++index) {
    std::byte* element = at(place + 4 + index * size);
    store_scalar(element, size, owner.release().from_native(type, load_scalar(element, size)));
  }
  return place;
}

inline std::size_t Encoder::vector(const void* elements, std::size_t count,
                                   std::size_t element_size) {
  const std::size_t place = reserve(4 + count * element_size, element_size >= 8 ? 8 : 4, 4);
  urr::store<std::uint32_t>(at(place), count);
  if (elements != nullptr) std::memcpy(at(place + 4), elements, count * element_size);
  return place;
}

std::size_t Encoder::string(const char* text) {
  const std::size_t place =
      vector(text, text != nullptr ? strnlen(text, limits::array_bytes) : 0, 1);
  reserve(1, 1);
  return place;
}

std::size_t Encoder::payload(const Native& owner, const FieldInfo& field, Address data) {
  std::vector<Extent> extents;
  const auto add = [&](Address part, std::uint64_t size) {
    if (part != 0 && can_read(part, size)) payloads_->store({pointer_to(part), size}, extents);
  };
  const std::uint64_t count = count_of(owner, field);
  if (field.limit_field < 0) {
    add(data, count);
  } else if (const Address lengths = owner.get(sibling(owner, field.limit_field));
             lengths != 0 && can_read(lengths, 8 * count) && can_read(data, 8 * count)) {
    for (std::size_t index = 0; index < count; ++index) {
      add(pointer_to<Address>(data)[index], pointer_to<std::uint64_t>(lengths)[index]);
    }
  }
  return vector(extents.data(), extents.size(), sizeof(Extent));
}

}  // namespace urr::schema
