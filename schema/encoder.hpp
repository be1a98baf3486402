#pragma once

#include <vector>

#include "schema/record.hpp"

namespace urr::schema {

/// Where bytes too large for a record go.
class PayloadSink {
 public:
  /// Stores the bytes, and appends their place to the extents.
  virtual void store(Bytes bytes, std::vector<Extent>& extents) = 0;

 protected:
  ~PayloadSink() = default;
};

/// Turns a call's arguments into its FlatBuffer. It writes front to back, unlike
/// FlatBufferBuilder, so that inputs are captured before the call and outputs added after it.
/// Null pointers are never followed, and large arrays only if they are readable.
class Encoder {
 public:
  explicit Encoder(PayloadSink& payloads) : payloads_(&payloads) {}

  void begin(Function function, const Native& arguments);
  /// For a call that succeeded. Returns whether it had any output.
  bool add_outputs(const Native& arguments);

  /// Both stay valid until the next call to this encoder. The size is a multiple of 8.
  Bytes buffer() const { return {storage_.data(), size_}; }
  Record record() const { return Record::from_buffer(buffer()); }

 private:
  /// Adds zeroed room whose byte number `skew` is aligned, and returns its place.
  std::size_t reserve(std::size_t size, std::size_t alignment, std::size_t skew = 0);
  std::byte* at(std::size_t place) { return storage_.data() + place; }
  void link(std::size_t from, std::size_t to) { urr::store<std::uint32_t>(at(from), to - from); }
  void finish();

  std::size_t table(const Native& source, int depth);
  std::size_t object(const Native& owner, const FieldInfo& field, int depth);
  std::size_t vector(const void* elements, std::size_t count, std::size_t element_size);
  std::size_t string(const char* text);
  std::size_t payload(const Native& owner, const FieldInfo& field, Address data);

  PayloadSink* payloads_;
  std::vector<std::byte> storage_;
  std::size_t size_ = 0;
  std::size_t root_ = 0;
};

}  // namespace urr::schema
