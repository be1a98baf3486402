// What the layer in the program and the collector in "urr record" say to each other. Both come
// from one build, so none of this is a stable format.
#pragma once

#include <array>
#include <cstdint>

namespace urr::capture {

/// Holds the name of the collector's socket.
inline constexpr const char* collector_variable = "URR_COLLECTOR";
/// The exit status of "urr record" for a failure of its own.
inline constexpr int recording_failed = 125;

struct Settings {
  /// The byte for new memory, or -1 to leave it as it comes.
  std::int16_t fill = 0;
  bool all_outputs = false;
  bool overlap = false;
  bool timing = true;
  /// How long to wait for a kernel on host-visible memory. Zero lets the layer choose.
  std::uint64_t wait_milliseconds = 0;
  /// The largest work-group that the program is told of. Zero leaves the answers alone.
  std::uint64_t max_work_group_size = 0;
  bool no_data = false;
  /// As the user gave them, each with a closing zero.
  std::array<char, 1024> window_from{};
  std::array<char, 1024> window_to{};

  bool has_window() const { return window_from[0] != '\0' || window_to[0] != '\0'; }
};

/// Precedes each message in the ring.
struct Message {
  enum Flag : std::uint16_t {
    data = 1,
    note = 2,
    /// The steps of a call, one or more to a message. It is placed when it takes its number in
    /// the trace. A body replaces the call's record.
    entered = 4,
    placed = 8,
    returned = 16,
    /// The window has ended, and so has the trace. The body says so in words.
    last = 32,
  };

  std::uint16_t flags = 0;
  /// The EntrySlot that has shown the call so far, from 1, or zero.
  std::uint16_t slot = 0;
  /// Of the body, which is padded to a multiple of 8 bytes.
  std::uint32_t size = 0;
  std::uint32_t thread = 0;
  std::uint32_t result = 0;
  std::uint64_t entry = 0;
  std::uint64_t exit = 0;
};

}  // namespace urr::capture
