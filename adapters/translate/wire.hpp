// The encoding of bundles and requests: an 8-byte magic number, a version, little-endian fields
// with counted strings and lists, and an XXH3-64 checksum of all that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace urr::translate::wire {

std::uint64_t checksum(std::span<const std::byte> bytes);

/// XXH3-128, as 32 hexadecimal digits.
std::string digest(std::span<const std::byte> bytes);

inline bool has_magic(std::span<const std::byte> bytes, std::string_view magic) {
  return bytes.size() >= magic.size() && std::memcmp(bytes.data(), magic.data(), magic.size()) == 0;
}

class Writer {
 public:
  Writer(std::string_view magic, std::uint32_t version) {
    append(std::as_bytes(std::span(magic)));
    put(version);
  }

  template <class T>
    requires std::has_unique_object_representations_v<T>
  void put(const T& value) {
    append(std::as_bytes(std::span(&value, 1)));
  }
  void put_count(std::size_t count) { put<std::uint64_t>(count); }
  void put_bytes(std::span<const std::byte> bytes) {
    put_count(bytes.size());
    append(bytes);
  }
  void put_string(std::string_view text) { put_bytes(std::as_bytes(std::span(text))); }

  std::vector<std::byte> finish() && {
    put(checksum(bytes_));
    return std::move(bytes_);
  }

 private:
  void append(std::span<const std::byte> bytes) {
    const std::size_t start = bytes_.size();
    bytes_.resize(start + bytes.size());
    if (!bytes.empty()) std::memcpy(bytes_.data() + start, bytes.data(), bytes.size());
  }

  std::vector<std::byte> bytes_;
};

/// Throws Error, with a message that starts with `subject`, where the bytes are not well formed.
template <class Error>
class Reader {
 public:
  Reader(std::span<const std::byte> bytes, std::string_view magic, std::uint32_t version,
         std::string subject)
      : rest_(bytes), subject_(std::move(subject)) {
    if (!has_magic(bytes, magic)) fail("does not start with its magic number");
    take(magic.size());
    if (const auto found = get<std::uint32_t>(); found != version) {
      fail("has format version " + std::to_string(found) + ", and this urr reads version " +
           std::to_string(version) + "; translate it again");
    }
    std::uint64_t sum = 0;
    if (rest_.size() < sizeof sum) fail("is cut short");
    std::memcpy(&sum, rest_.last(sizeof sum).data(), sizeof sum);
    if (sum != checksum(bytes.first(bytes.size() - sizeof sum))) {
      fail("is damaged: its checksum is wrong");
    }
    rest_ = rest_.first(rest_.size() - sizeof sum);
  }

  template <class T>
  T get() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  /// No element takes less than a byte, so a larger count cannot be right.
  std::size_t get_count() {
    const auto count = get<std::uint64_t>();
    if (count > rest_.size()) fail("is cut short");
    return count;
  }
  std::vector<std::byte> get_bytes() {
    const auto bytes = take(get_count());
    return {bytes.begin(), bytes.end()};
  }
  std::string get_string() {
    const auto bytes = take(get_count());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  void finish() const {
    if (!rest_.empty()) fail("has bytes after its end");
  }

  [[noreturn]] void fail(const std::string& cause) const { throw Error(subject_ + " " + cause); }

 private:
  std::span<const std::byte> take(std::size_t size) {
    if (size > rest_.size()) fail("is cut short");
    const auto taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  std::span<const std::byte> rest_;
  std::string subject_;
};

}  // namespace urr::translate::wire
