// What a trace may ask of its reader. All lie well above real use. docs/trace-format.md lists them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace urr::limits {

/// A fuzzer would spend its time on inputs that are merely large, so its build divides sizes by
/// this.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr std::uint64_t scale = 256;
#else
inline constexpr std::uint64_t scale = 1;
#endif

/// Unpacked frames.
inline constexpr std::uint64_t batch_bytes = (64 << 20) / scale;
inline constexpr std::uint64_t data_frame_bytes = 16 << 20;
inline constexpr std::uint64_t index_bytes = (256 << 20) / scale;

/// One array of a call, and how deep its structs and pNext chains go. The encoder keeps to both.
inline constexpr std::uint64_t array_bytes = 16 << 20;
inline constexpr int nesting = 32;

/// Payloads, however often their extents repeat: the memory in a note, and a program's code.
inline constexpr std::uint64_t note_bytes = (256 << 20) / scale;
inline constexpr std::uint64_t code_bytes = (2ULL << 30) / scale;

/// The separate rows of a copy, a fill or an image.
inline constexpr std::uint64_t rows = (1 << 24) / scale;
inline constexpr std::uint64_t threads = 1 << 30;
inline constexpr std::uint64_t kernel_arguments = 1 << 13;
inline constexpr std::uint64_t dimensions = 3;
/// A name that would be longer stays mangled.
inline constexpr std::uint64_t demangled_bytes = 1 << 20;

/// Opening checks every frame of a file up to this size, and those of a larger one as they are
/// used.
inline constexpr std::uint64_t checked_on_opening = 1 << 30;

/// The largest number if the product overflows.
constexpr std::uint64_t product(std::initializer_list<std::uint64_t> factors) {
  std::uint64_t result = 1;
  for (const std::uint64_t factor : factors) {
    if (__builtin_mul_overflow(result, factor, &result)) result = ~std::uint64_t{0};
  }
  return result;
}

/// Throws Unsupported if this machine could never hold that much. For sizes that a trace merely
/// claims, before they are allocated or written to. `what` is the subject of the message.
void require_memory(std::uint64_t bytes, std::string_view what);

}  // namespace urr::limits
