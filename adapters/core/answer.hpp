// The three output parameters that every UR query has.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>

#include "adapters/core/error.hpp"

namespace urr::adapters {

class Answer {
 public:
  Answer(std::size_t capacity, void* value, std::size_t* size)
      : capacity_(capacity), value_(value), size_(size) {
    require(value || (capacity == 0 && size), UR_RESULT_ERROR_INVALID_NULL_POINTER,
            "the query has nowhere to put its answer");
    require(!value || capacity != 0, UR_RESULT_ERROR_INVALID_SIZE, "the answer's size is zero");
  }

  /// The type is never deduced, since each property has a fixed one.
  template <class T>
  void set(const std::type_identity_t<T>& value) const {
    bytes(&value, sizeof(T));
  }
  template <class T>
  void list(std::span<const std::type_identity_t<T>> values) const {
    bytes(values.data(), values.size_bytes());
  }
  void text(const std::string& value) const { bytes(value.c_str(), value.size() + 1); }

  void bytes(const void* data, std::size_t size) const {
    if (value_) {
      require(capacity_ >= size, UR_RESULT_ERROR_INVALID_SIZE, "the answer does not fit");
      if (size != 0) std::memcpy(value_, data, size);
    }
    if (size_) *size_ = size;
  }

 private:
  std::size_t capacity_;
  void* value_;
  std::size_t* size_;
};

[[noreturn]] inline void unknown_property() {
  fail(UR_RESULT_ERROR_INVALID_ENUMERATION, "the property is unknown");
}

[[noreturn]] inline void unsupported_property() {
  fail(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "this device cannot tell that property");
}

/// The part of UR's two-call enumerations that checks and fills the outputs.
template <class UrHandle>
void enumerate(std::span<const UrHandle> found, std::uint32_t capacity, UrHandle* handles,
               std::uint32_t* count) {
  require(capacity != 0 || !handles, UR_RESULT_ERROR_INVALID_SIZE, "the list's size is zero");
  if (capacity != 0) not_null(handles);
  if (handles) std::copy_n(found.begin(), std::min<std::size_t>(capacity, found.size()), handles);
  if (count) *count = found.size();
}

}  // namespace urr::adapters
