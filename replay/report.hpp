// What a replay found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/elements.hpp"
#include "support/ids.hpp"

namespace urr::replay {

enum class Verdict : std::uint8_t {
  match,
  close,
  diverged,
  unsupported,
  unchecked,
  partial,
  crashed,
  hung
};

std::string_view name_of(Verdict verdict);
int exit_status(Verdict verdict);

/// A command, and the kernel that it ran if it was a launch.
struct Suspect {
  CallId call{};
  std::string kernel;
  /// "file:line", or empty.
  std::string source;
  /// In a list of suspects: whether it may have written the bytes, rather than only led to them.
  bool wrote_there = false;
};

/// One element of a memory. `index` counts elements of its type from the memory's start.
struct Position {
  std::uint64_t offset = 0;
  ElementType type = ElementType::bytes;
  /// The call that made the memory, if known.
  CallId allocation{};
  /// The command's argument that points there.
  std::optional<std::uint32_t> argument;
  /// Zero unless the memory has rows.
  std::uint64_t pitch = 0;

  std::uint64_t index() const { return offset / size_of(type); }
  std::uint64_t row() const { return offset / pitch; }
  std::uint64_t column() const { return offset % pitch / size_of(type); }
};

/// The wrong bytes that one command left in one memory.
struct Difference {
  Suspect command;
  /// Whether that command computed the bytes, rather than only copied them to the host.
  bool made_them = false;
  std::string memory;
  /// Of the first wrong byte.
  Position first;
  std::uint64_t bytes = 0;
  std::uint64_t elements = 0;
  /// A few bytes from the word that holds the first wrong one, in hexadecimal.
  std::string expected;
  std::string actual;
  /// The first wrong element.
  std::string expected_value;
  std::string actual_value;
  /// Whether a kernel with atomics is among its causes.
  bool after_atomics = false;

  /// With Options::keeps_differences: a part of the memory, from `window_offset` on.
  std::uint64_t window_offset = 0;
  std::vector<std::byte> expected_window;
  std::vector<std::byte> actual_window;
};

struct FirstNan {
  Suspect command;
  bool made_it = false;
  std::string memory;
  Position position;
  /// Whether the expected results have it too.
  bool is_expected = false;
  /// An earlier call by which the program gave the device a NaN, if any did.
  CallId supplied_by{};
};

/// An output that was not the same in all runs.
struct Variation {
  Suspect command;
  std::string memory;
  /// How many different results there were, and how many runs gave a wrong one.
  std::uint64_t results = 0;
  std::uint64_t wrong_runs = 0;
  /// Atomics explain it, so it counts as unchecked.
  bool is_unstable = false;
};

/// The floating-point elements of one type that differed within the tolerance.
struct Closeness {
  ElementType type = ElementType::bytes;
  std::uint64_t elements = 0;
  std::uint64_t max_ulp = 0;
  double max_absolute = 0;
};

struct Remark {
  CallId call{};
  std::string text;
  std::uint64_t bytes = 0;
};

struct DeviceTime {
  std::string name;
  std::uint64_t runs = 0;
  std::uint64_t nanoseconds = 0;
};

inline constexpr std::uint32_t no_kernel = 0xffffffff;

/// In nanoseconds from the replay's start; `start` and `end` are zero without timing.
struct CommandTimes {
  CallId call{};
  std::uint64_t submit = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  /// Its place in the trace's summary.
  std::uint32_t kernel = no_kernel;
  bool differs = false;
};

struct Report {
  Verdict verdict = Verdict::match;
  std::string adapter;
  std::string device;
  /// The two after it in one.
  std::string driver;
  std::string driver_version;
  std::string runtime;
  /// The device whose results were expected, unless they are the recorded ones.
  std::string reference;

  std::uint64_t calls_replayed = 0;
  /// Calls that failed when they were recorded, and so are not issued.
  std::uint64_t failed_calls = 0;
  std::uint64_t checked_bytes = 0;
  std::uint64_t unchecked_bytes = 0;
  std::uint64_t differing_bytes = 0;
  std::uint64_t relocations = 0;

  /// The first few of each.
  std::vector<Difference> differences;
  std::vector<Remark> unchecked;
  /// What might explain a failure other than a fault of the device.
  std::vector<Remark> caveats;
  /// The types that memory was taken to have where the tolerance let it pass.
  std::vector<Remark> assumptions;
  std::vector<Variation> variations;

  /// Why the default tolerance applies, if it does.
  std::string tolerance_because;
  std::vector<Closeness> closeness;
  std::optional<FirstNan> first_nan;
  std::uint64_t runs = 1;

  /// Set if replay ended early or the trace does: unsupported, partial, crashed or hung.
  std::optional<Verdict> stop;
  Remark stop_reason;
  /// The first command whose output was wrong although its inputs were right, or the one that
  /// crashed or hung.
  std::optional<Suspect> culprit;
  /// Without a culprit: the latest of the commands that may have caused the first difference.
  std::vector<Suspect> suspects;
  bool has_older_suspects = false;

  std::vector<DeviceTime> kernels;
  DeviceTime transfers;
  DeviceTime graphs;
  std::vector<CommandTimes> commands;
  /// With Options::measures: the host's time in compiling, in enqueuing, and in all.
  std::uint64_t compile_nanoseconds = 0;
  std::uint64_t submit_nanoseconds = 0;
  std::uint64_t wall_nanoseconds = 0;
};

}  // namespace urr::replay
