// Shortcuts that must not change any result, and the variable that lets a test or a doubtful user
// turn them off: URR_FAST_PATHS=off, or =all, or a list such as "off,threads=all".
#pragma once

#include <cstdint>
#include <string_view>

namespace urr {

enum class FastPath : std::uint8_t {
  /// Hashing, packing and unpacking on several cores.
  threads,
  /// Hashing and scanning with the widest vector code that the CPU has.
  vectors,
  /// Asking the kernel which pages were written.
  pages,
  /// Sending a call once, not on entry too, and timing it by the CPU's ticks.
  calls,
  /// Filling a CPU device's small new allocations from the host.
  fills,
  /// Hashing device memory where it lies.
  device_hash,
  /// Replaying uploads piece by piece from a ring of pinned memory, which is filled ahead.
  uploads,
  /// Keeping replay's expected contents as hashes and places in the trace.
  references,
};

/// `all` takes a path even for work too small to gain by it.
enum class FastPathUse : std::uint8_t { off, where_it_pays, all };

/// Throws Error, naming the part at fault, if the setting cannot be read.
FastPathUse fast_path_use(FastPath path, std::string_view setting);
/// By the variable, which is read once.
FastPathUse fast_path_use(FastPath path);

inline bool takes_fast_path(FastPath path, bool pays = true) {
  const FastPathUse use = fast_path_use(path);
  return use == FastPathUse::all || (use == FastPathUse::where_it_pays && pays);
}

enum class VectorCode : std::uint8_t { baseline, avx2, avx512 };

/// The widest that this CPU has, unless that path is off.
VectorCode vector_code();

}  // namespace urr
