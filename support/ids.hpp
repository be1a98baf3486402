#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace urr {

/// A call's place in its trace, from 1.
enum class CallId : std::uint64_t { none = 0 };
/// Counts a trace's USM allocations, from 1. Unlike an address, it is never reused.
enum class AllocationId : std::uint64_t { none = 0 };

constexpr std::uint64_t format_as(CallId id) {
  return static_cast<std::uint64_t>(id);
}
constexpr std::uint64_t format_as(AllocationId id) {
  return static_cast<std::uint64_t>(id);
}
constexpr std::uint64_t number(CallId id) {
  return format_as(id);
}

/// A UR handle of any type, and an address in this process or in the recorded one.
using Handle = std::uint64_t;
using Address = std::uint64_t;
using Bytes = std::span<const std::byte>;

inline Address address_of(const void* pointer) {
  return reinterpret_cast<Address>(pointer);
}
template <typename T = std::byte>
T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);
}

template <typename T>
T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
template <typename T>
void store(void* to, const T& value) {
  __builtin_memcpy(to, &value, sizeof value);
}

constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t step) {
  return value / step * step;
}
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
  return round_down(value + step - 1, step);
}

}  // namespace urr
