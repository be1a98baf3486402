// The UR API as data. One description of each function drives recording, verifying, printing and
// replay, for every release. The generator fills these tables from releases/ and functions.toml.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "schema/names.hpp"

namespace urr::schema {

/// A ur_result_t, in urr's numbering.
using Result = std::uint32_t;
inline constexpr std::uint32_t no_value = 0xffffffff;

enum class Kind : std::uint8_t {
  none,
  integer,
  signed_integer,
  boolean,
  real,
  enumeration,
  flags,
  handle,
  address,  // A pointer kept as a number.
  string,
  bytes,
  payload,  // Bytes kept in the trace's data stream.
  structure,
  chain,  // pNext
};

struct Type {
  Kind kind = Kind::none;
  std::uint8_t size = 0;
  /// The Enum, HandleType or Struct, for those kinds.
  std::uint16_t index = 0;
};

/// How C holds a field: itself, behind a pointer, or as an array in place.
enum class Shape : std::uint8_t { value, pointer, array };

struct FieldInfo {
  Field name;
  Type type;
  Shape shape;
  bool is_output;
  /// In the FlatBuffer: whether it is a vector, its vtable slot, and its place in the table.
  bool is_vector;
  std::uint8_t slot;
  std::uint16_t position;
  /// The number of elements, unless another field of the table holds it.
  std::uint8_t fixed_count;
  /// Indexes of sibling fields, or -1: the count, an output that may lower it (for a payload,
  /// the lengths of its parts), and the tag that must equal tag_value for a union's member.
  std::int8_t count_field;
  std::int8_t limit_field;
  std::int8_t tag_field;
  std::uint32_t tag_value;

  /// Whether the FlatBuffer holds the value in the table itself.
  bool is_inline() const {
    return shape == Shape::value && type.kind != Kind::string && type.kind != Kind::structure &&
           type.kind != Kind::chain;
  }
};

/// A function's parameters or a struct's members, in the order of their ids.
struct TableInfo {
  std::string_view name;
  std::span<const FieldInfo> fields;
  std::uint16_t slots = 0;
  std::uint16_t size = 0;
  std::uint32_t stype = no_value;
  /// A perfect hash of the fields' names, as every call looks up many. A bucket holds an index.
  std::uint16_t multiplier = 0;
  std::array<std::uint8_t, 64> buckets{};

  constexpr unsigned bucket_of(Field field) const {
    return static_cast<std::uint16_t>(static_cast<unsigned>(field) * multiplier) >> 10;
  }
  const FieldInfo* find(Field field) const {
    const std::size_t index = buckets[bucket_of(field)];
    return index < fields.size() && fields[index].name == field ? &fields[index] : nullptr;
  }
};

enum class FunctionClass : std::uint8_t { query, replayed, unreplayable };

enum class Role : std::uint8_t {
  plain,
  native_access,
  pool,
  create_memory,
  allocate,
  free,
  create_program,
  build,
  set_argument,
  create_graph,
  append,
  close_graph,
  // The rest put a command on a queue.
  launch,
  transfer,
  map,
  unmap,
  hint,
  marker,
  barrier,
  host_task,
  run_graph,
};

/// The parameters that describe one side of a copy or a fill. Those it lacks are Field::none.
struct Operand {
  Field pointer{};
  Field buffer{};
  /// Sizes count this image's pixels, not bytes.
  Field image{};
  Field offset{};
  Field width{};
  Field height{};
  Field origin{};
  Field region{};
  Field row_pitch{};
  Field slice_pitch{};
};

struct FunctionInfo {
  TableInfo table;
  FunctionClass function_class{};
  Role role{};
  std::string_view reason;
  /// The handle whose reference count the call raises or lowers, and its "blocking" flag.
  Field retains{};
  Field releases{};
  Field blocking{};
  Operand source;
  Operand target;
  /// A command that graph capture takes is recorded as a function of its own, which has
  /// Role::append. This leads from either of the two to the other.
  Function capture_twin{};

  bool is_command() const {
    const bool manages_memory = role == Role::allocate || role == Role::free;
    return role >= Role::launch || (manages_memory && table.find(Field::hQueue) != nullptr);
  }
};

struct Enumerator {
  std::string_view name;
  std::uint32_t value = 0;
  /// For the property of a GetInfo function: the type of its answer, or of each element.
  Type answer;
  bool answer_is_array = false;
};

/// Where a release puts each field of a table; -1 if it lacks the field.
struct Layout {
  const std::int16_t* offsets = nullptr;
  std::uint16_t size = 0;

  explicit operator bool() const { return offsets != nullptr; }
};

/// An enumerator that a release numbers differently, or lacks (no_value).
struct Renumbered {
  std::uint32_t value;
  std::uint32_t native;
};

struct Release {
  std::string_view name;
  std::uint64_t fingerprint;
  std::span<const Layout> functions;
  std::span<const Layout> structs;
  std::span<const std::span<const Renumbered>> enums;
  /// Of a library that has the loader linked in, or zero if the release has none.
  std::uint64_t embedded_fingerprint;
  /// For each function, its parameters in their order, each as the index of a field.
  std::span<const std::string_view> parameters;
  /// With an embedded loader: each function's place in an adapter's table, or -1.
  std::span<const std::int16_t> dispatch_slots;

  const Layout& layout(Function function) const { return functions[static_cast<int>(function)]; }
  const Layout& layout(Struct type) const { return structs[static_cast<int>(type)]; }

  /// Convert enumerations and flags between this release's numbering and urr's. Other types, and
  /// values that no release defines, stay as they are. to_native throws if the release lacks one.
  std::uint64_t from_native(Type type, std::uint64_t native) const {
    return is_renumbered(type) ? renumber_from_native(type, native) : native;
  }
  std::uint64_t to_native(Type type, std::uint64_t value) const {
    return is_renumbered(type) ? renumber_to_native(type, value) : value;
  }

 private:
  bool is_renumbered(Type type) const {
    return (type.kind == Kind::enumeration || type.kind == Kind::flags) &&
           !enums[type.index].empty();
  }
  std::uint64_t renumber_from_native(Type type, std::uint64_t native) const;
  std::uint64_t renumber_to_native(Type type, std::uint64_t value) const;
};

struct ApiTables {
  std::span<const FunctionInfo> functions;
  std::span<const TableInfo> structs;
  std::span<const std::span<const Enumerator>> enums;
  std::span<const std::string_view> field_names;
  std::span<const std::string_view> handle_names;
  /// Newest first.
  std::span<const Release> releases;
};
extern const ApiTables api;

inline const FunctionInfo& info(Function function) {
  return api.functions[static_cast<int>(function)];
}
inline const TableInfo& info(Struct type) {
  return api.structs[static_cast<int>(type)];
}
inline std::string_view name_of(Function function) {
  return info(function).table.name;
}
inline std::string_view name_of(Field field) {
  return api.field_names[static_cast<int>(field)];
}
inline std::string_view name_of(HandleType type) {
  return api.handle_names[static_cast<int>(type)];
}
constexpr Type type_of(Enum enumeration) {
  return {Kind::enumeration, 4, static_cast<std::uint16_t>(enumeration)};
}

const Enumerator* find_enumerator(Type type, std::uint64_t value);
/// An enumerator's name, flags joined by '|', or the number where there is no name.
std::string value_name(Type type, std::uint64_t value);
std::string result_name(Result result);
/// A backend's name as ONEAPI_DEVICE_SELECTOR spells it.
std::string backend_name(std::uint32_t backend);

}  // namespace urr::schema
