// Arguments and structs in the form that one release of the runtime expects, reached by name.
#pragma once

#include <array>
#include <initializer_list>
#include <type_traits>

#include "schema/api.hpp"
#include "support/ids.hpp"

namespace urr::schema {

/// A call's arguments as the x86-64 System V ABI passes them: six registers, then the stack.
struct Frame {
  static constexpr std::size_t capacity = 24;
  std::array<std::uint64_t, capacity> words;
};

inline std::uint64_t load_scalar(const void* from, std::size_t size) {
  if (size == 8) return load<std::uint64_t>(from);
  return size == 4 ? load<std::uint32_t>(from) : load<std::uint8_t>(from);
}

inline void store_scalar(void* to, std::size_t size, std::uint64_t value) {
  if (size == 8) {
    store(to, value);
  } else if (size == 4) {
    store(to, static_cast<std::uint32_t>(value));
  } else {
    store(to, static_cast<std::uint8_t>(value));
  }
}

/// A field's name with a number, a handle or a pointer.
struct Argument {
  template <typename T>
  Argument(Field field, T given) : name(field) {
    if constexpr (std::is_pointer_v<T>) {
      value = address_of(reinterpret_cast<const void*>(given));
    } else {
      value = given;
    }
  }
  Field name;
  std::uint64_t value = 0;
};
using Arguments = std::initializer_list<Argument>;

/// A view of a frame or a struct. Enumerations go in and out in urr's numbering.
class Native {
 public:
  Native(const Release& release, Function function, Frame& frame)
      : Native(release, info(function).table, release.layout(function), frame.words.data()) {}
  Native(const Release& release, Struct type, void* data)
      : Native(release, info(type), release.layout(type), data) {}

  const Release& release() const { return *release_; }
  const TableInfo& table() const { return *table_; }
  std::byte* data() const { return data_; }

  /// Where the field lies, or null if this release lacks it.
  std::byte* locate(const FieldInfo& field) const {
    const int offset = offsets_[&field - table_->fields.data()];
    return offset < 0 ? nullptr : data_ + offset;
  }
  bool has(Field name) const {
    const FieldInfo* field = table_->find(name);
    return field != nullptr && locate(*field) != nullptr;
  }
  /// A number, handle or pointer; zero if the field is absent.
  std::uint64_t get(const FieldInfo& field) const {
    const std::byte* place = locate(field);
    if (place == nullptr) return 0;
    if (field.shape == Shape::pointer) return load<Address>(place);
    const std::uint64_t value = load_scalar(place, field.type.size);
    return field.shape == Shape::value ? release_->from_native(field.type, value) : value;
  }
  std::uint64_t get(Field name) const {
    const FieldInfo* field = table_->find(name);
    return field != nullptr ? get(*field) : 0;
  }
  /// The first element behind a pointer; zero if that is null.
  std::uint64_t pointee(Field name) const;
  /// The struct held in or behind a field. Its data() is null if the pointer is.
  Native child(Field name, std::size_t index = 0) const;

  /// Fields that are absent are passed over, which lets one list serve several signatures.
  void set(Argument argument) const;
  void set(Arguments arguments) const {
    for (const Argument& argument : arguments) set(argument);
  }

 private:
  Native(const Release& release, const TableInfo& table, const Layout& layout, void* data)
      : release_(&release),
        table_(&table),
        offsets_(layout.offsets),
        data_(static_cast<std::byte*>(data)) {}

  const Release* release_;
  const TableInfo* table_;
  const std::int16_t* offsets_;
  std::byte* data_;
};

/// A struct of urr's own making: zeroed, with its stype, or else a copy of the program's.
class NativeStruct : public Native {
 public:
  NativeStruct(const Release& release, Struct type, Arguments members,
               const void* original = nullptr);
  NativeStruct(const NativeStruct&) = delete;
  NativeStruct& operator=(const NativeStruct&) = delete;

 private:
  std::array<std::uint64_t, 32> storage_{};
};

}  // namespace urr::schema
