// Owners of operating-system resources, and small questions to the kernel.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "support/ids.hpp"
#include "support/ranges.hpp"

namespace urr {

inline constexpr std::uint64_t page_size = 4096;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int value) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor();

  int get() const { return value_; }
  explicit operator bool() const { return value_ >= 0; }

 private:
  int value_ = -1;
};

class Mapping {
 public:
  Mapping() = default;
  /// Zeroed memory that takes no room until it is written.
  static Mapping anonymous(std::size_t size);
  /// Memory shared through a file, or with forked children if the descriptor is -1.
  static Mapping shared(std::size_t size, int descriptor = -1);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }

 private:
  Mapping(std::size_t size, int flags, int descriptor);
  std::span<std::byte> bytes_;
};

/// Nanoseconds on CLOCK_MONOTONIC, the clock of every time in a trace.
std::uint64_t now();

/// Whether this process can read all of the range without a fault.
bool is_readable(Address address, std::uint64_t size);
bool is_readable(const Ranges& ranges);

/// Sets the bytes without touching pages that already hold the value, which may take no room yet.
void fill_lazily(std::span<std::byte> bytes, std::byte value);

/// Writes everything, or returns false with errno set.
bool write_all(int descriptor, Bytes bytes);

/// Writes "urr: MESSAGE" as one line to stderr, past any stream buffer of the program.
void tell(std::string_view message);

/// The text for the current errno.
std::string last_error();

/// How a process ended, from its wait status: "exited with status 3", "was killed by SIGSEGV".
std::string describe_end(int wait_status);

/// The path of a file that urr ships, given from the folder above its program's.
std::string installed_file(std::string_view relative);

}  // namespace urr
