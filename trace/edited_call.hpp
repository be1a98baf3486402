#pragma once

#include "trace/records.hpp"

namespace urr::trace {

/// A copy of a recorded call, whose arrays can be replaced. The rest keeps its bytes.
class EditedCall {
 public:
  explicit EditedCall(Bytes buffer) : bytes_(buffer.begin(), buffer.end()) {}

  /// The field must have been recorded. Without elements it becomes a null pointer.
  template <typename Element>
  void set_array(schema::Field field, std::span<const Element> elements) {
    set_array(field, std::as_bytes(elements), elements.size());
  }
  /// Also sets the parameter that counts them.
  void set_wait_list(std::span<const Handle> events);

  Bytes buffer() const { return bytes_; }

 private:
  void set_array(schema::Field field, Bytes elements, std::size_t count);
  /// The places of the call's table, and of a field's entry in its vtable.
  std::size_t table() const;
  std::size_t entry_of(const schema::FieldInfo& field) const;
  const schema::TableInfo& about() const { return schema::Record::from_buffer(bytes_).table(); }

  std::vector<std::byte> bytes_;
};

}  // namespace urr::trace
