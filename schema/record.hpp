// Reading the FlatBuffer of a call. calls.fbs describes the same bytes for other tools.
#pragma once

#include <vector>

#include "schema/native.hpp"

namespace urr::schema {

/// A run of bytes in a trace's data stream, laid out as urr.fb.Extent.
struct Extent {
  std::uint64_t offset;
  std::uint64_t size;
};
using Extents = std::span<const Extent>;

/// A view of a call's arguments, or of a struct among them. A field that the table lacks reads
/// as zero or empty, and so does every field of a null Record.
class Record {
 public:
  Record() = default;
  /// The buffer must be size-prefixed, and verified or fresh from the encoder.
  static Record from_buffer(Bytes buffer);

  explicit operator bool() const { return table_ != nullptr; }
  const TableInfo& table() const { return *info_; }
  /// For a call, and for a struct.
  Function function() const;
  Struct type() const { return static_cast<Struct>(info_ - api.structs.data()); }

  /// Whether a value is stored: for a pointer, that it was not null.
  bool has(Field name) const { return locate(name) != nullptr; }
  /// A scalar, or the first element behind a pointer.
  std::uint64_t get(Field name) const;
  std::size_t count(Field name) const;
  template <typename T = std::uint64_t>
  std::span<const T> array(Field name) const {
    const std::byte* vector = follow(locate(name));
    if (vector == nullptr) return {};
    return {reinterpret_cast<const T*>(vector + 4), load<std::uint32_t>(vector)};
  }
  std::string_view text(Field name) const {
    const auto letters = array<char>(name);
    return {letters.data(), letters.size()};
  }
  /// A struct, an element of an array of structs, or the next link for Field::pNext.
  Record child(Field name, std::size_t index = 0) const;
  std::vector<Record> children(Field name) const;

 private:
  Record(const TableInfo* table_info, const std::byte* table) : info_(table_info), table_(table) {}

  static const std::byte* follow(const std::byte* offset) {
    return offset != nullptr ? offset + load<std::uint32_t>(offset) : nullptr;
  }
  const std::byte* slot(unsigned index) const {
    const std::byte* vtable = table_ - load<std::int32_t>(table_);
    const unsigned entry = 4 + 2 * index;
    if (entry >= load<std::uint16_t>(vtable)) return nullptr;
    const auto offset = load<std::uint16_t>(vtable + entry);
    return offset != 0 ? table_ + offset : nullptr;
  }
  const FieldInfo* find(Field name) const {
    return table_ != nullptr ? info_->find(name) : nullptr;
  }
  const std::byte* locate(Field name) const {
    const FieldInfo* field = find(name);
    return field != nullptr ? slot(field->slot) : nullptr;
  }

  const TableInfo* info_ = nullptr;
  const std::byte* table_ = nullptr;
};

/// A call that outlives the buffer it was read from.
class OwnedRecord {
 public:
  explicit OwnedRecord(Bytes buffer);
  Bytes buffer() const { return std::as_bytes(std::span(words_)); }
  Record get() const { return Record::from_buffer(buffer()); }

 private:
  std::vector<std::uint64_t> words_;
};

/// The function that a size-prefixed record names, or nothing valid (function_count) if its
/// root table is malformed. Safe on any bytes.
unsigned peek_function(Bytes buffer);
/// Whether every field of a call lies inside its buffer.
bool verify_call(Bytes buffer, Function function);

}  // namespace urr::schema
