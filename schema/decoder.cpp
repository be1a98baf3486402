#include "schema/decoder.hpp"

#include <algorithm>
#include <cstring>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/red_zone.hpp"

namespace urr::schema {
namespace {

[[noreturn]] void incomplete(const FieldInfo& field) {
  throw Unsupported("the trace holds less of {} than the call asks for", name_of(field.name));
}

std::uint64_t count_of(const Record& source, const FieldInfo& field) {
  return field.count_field < 0 ? field.fixed_count
                               : source.get(source.table().fields[field.count_field].name);
}

/// A driver goes by a list's count alone. Other pointers may be null with a count that is not zero.
bool is_list(const FieldInfo& field) {
  const Kind kind = field.type.kind;
  return field.count_field >= 0 && !field.is_output &&
         (kind == Kind::handle || kind == Kind::structure || kind == Kind::payload ||
          field.name == Field::pLengths || field.name == Field::pSyncPointWaitList);
}

/// A driver would take one member's bytes for another's, such as a number for a pointer.
void check_union_member(const Record& source, const FieldInfo& field) {
  if (field.tag_field < 0) return;
  const Field tag = source.table().fields[field.tag_field].name;
  if (source.get(tag) == field.tag_value) return;
  throw Unsupported("a {} holds {}, but its {} names another member", source.table().name,
                    name_of(field.name), name_of(tag));
}

}  // namespace

Invocation::Invocation(const Release& release, Function function, const Record& record,
                       Resolver& resolver, Renames renames)
    : Native(release, function, frame_), function_(function), resolver_(&resolver) {
  if (!release.layout(function)) {
    throw Unsupported("oneAPI {} lacks {}", release.name, name_of(function));
  }
  if (const auto count = record.get(Field::workDim); count > limits::dimensions) {
    throw Unsupported("its range has {} dimensions", count);
  }
  fill(*this, record, renames);
}

std::byte* Invocation::allocate(std::size_t size) {
  // Drivers read three work sizes whatever the dimensions, and a property by its type.
  size = std::max<std::size_t>(size, limits::dimensions * sizeof(std::size_t));
  // With a red zone it does not fit the first block, and so lies on the heap.
  const std::size_t spare = has_red_zones ? first_block_.size() : 0;
  auto* room = static_cast<std::byte*>(arena_.allocate(size + spare, 16));
  mark_red_zone({room + size, spare});
  return static_cast<std::byte*>(std::memset(room, 0, size));
}

void Invocation::fill(const Native& target, const Record& source, Renames renames) {
  for (const FieldInfo& field : source.table().fields) {
    const auto rename = std::ranges::find(renames, field.name, &Rename::recorded);
    const Field name = rename != renames.end() ? rename->target : field.name;
    if (name == Field::none) continue;
    if (!source.has(field.name)) {
      if (is_list(field) && count_of(source, field) != 0) incomplete(field);
      continue;
    }
    check_union_member(source, field);
    if (target.has(name)) {
      fill_field(target.locate(*target.table().find(name)), field, source);
    } else if (field.is_inline() ? source.get(field.name) != 0
                                 : !field.is_output && source.count(field.name) != 0) {
      throw Unsupported("{} has no {} in oneAPI {}", target.table().name, name_of(field.name),
                        release().name);
    }
  }
}

void Invocation::fill_field(std::byte* place, const FieldInfo& field, const Record& source) {
  const Type type = field.type;
  if (field.is_inline()) {
    store_scalar(place, type.size, scalar(type, source.get(field.name)));
  } else if (type.kind == Kind::string && !field.is_output) {
    const std::string_view text = source.text(field.name);
    store(place, std::memcpy(allocate(text.size() + 1), text.data(), text.size()));
  } else if (type.kind == Kind::chain ||
             (field.shape == Shape::pointer && type.kind == Kind::structure && !field.is_vector)) {
    store(place, structure(source.child(field.name)));
  } else if (field.shape != Shape::pointer) {
    fill_elements(place, field, source, field.fixed_count);
  } else if (type.kind == Kind::payload) {
    store(place, payload(source, field, count_of(source, field)));
  } else {
    const std::uint64_t count = count_of(source, field);
    const std::size_t size =
        type.kind == Kind::structure ? release().structs[type.index].size : type.size;
    if (count > limits::array_bytes / std::max<std::size_t>(size, 1)) incomplete(field);
    // A release that lacks the count reads one element.
    std::byte* elements = allocate(std::max<std::uint64_t>(count, 1) * size);
    if (!field.is_output) fill_elements(elements, field, source, count);
    store(place, elements);
  }
}

void Invocation::fill_elements(std::byte* elements, const FieldInfo& field, const Record& source,
                               std::size_t count) {
  if (source.count(field.name) < count) incomplete(field);
  const Type type = field.type;
  if (type.kind == Kind::structure) {
    const Layout& layout = release().structs[type.index];
    for (std::size_t index = 0; index < count; ++index) {
      const Record element = source.child(field.name, index);
      if (!layout) throw Unsupported("oneAPI {} lacks {}", release().name, element.table().name);
      fill(Native(release(), element.type(), elements + index * layout.size), element, {});
    }
    return;
  }
  const std::byte* recorded = source.array<std::byte>(field.name).data();
  for (std::size_t at = 0; at < count * type.size; at += type.size) {
    store_scalar(elements + at, type.size, scalar(type, load_scalar(recorded + at, type.size)));
  }
}

Address Invocation::payload(const Record& source, const FieldInfo& field, std::uint64_t count) {
  const std::vector<std::byte> bytes = resolver_->payload(source.array<Extent>(field.name));
  std::byte* data = allocate(bytes.size());
  std::ranges::copy(bytes, data);
  if (field.limit_field < 0) {
    if (bytes.size() < count) incomplete(field);
    return address_of(data);
  }
  const auto lengths = source.array(source.table().fields[field.limit_field].name);
  if (lengths.size() < count) incomplete(field);
  std::byte* parts = allocate(8 * count);
  std::size_t used = 0;
  for (std::size_t index = 0; index < count; used += lengths[index++]) {
    if (lengths[index] > bytes.size() - used) incomplete(field);
    store(parts + 8 * index, data + used);
  }
  return address_of(parts);
}

Address Invocation::structure(const Record& source) {
  if (source.type() == Struct::base_properties) {
    throw Unsupported("its pNext chain holds the unknown structure type {}",
                      source.get(Field::stype));
  }
  const Layout& layout = release().layout(source.type());
  if (!layout) throw Unsupported("oneAPI {} lacks {}", release().name, source.table().name);
  std::byte* data = allocate(layout.size);
  const Native made(release(), source.type(), data);
  fill(made, source, {});
  // A driver would take it for the struct that its stype names. SYCL leaves that zero in some.
  if (source.get(Field::stype) != 0) made.set({Field::stype, source.table().stype});
  return address_of(data);
}

std::uint64_t Invocation::scalar(Type type, std::uint64_t recorded) {
  if (type.kind == Kind::address) return 0;
  if (type.kind != Kind::handle) return release().to_native(type, recorded);
  return recorded != 0 ? resolver_->resolve(static_cast<HandleType>(type.index), recorded) : 0;
}

}  // namespace urr::schema
