// Runs a trace again, in a child process, and judges it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/selector.hpp"
#include "trace/reader.hpp"

namespace urr::replay {

struct Options {
  /// None, one for all recorded devices, or one for each.
  std::vector<Selector> devices;
  /// "system", "builtin", an adapter's path, or empty to choose.
  std::string adapter;
  bool strict = false;
  /// Seconds without progress after which the backend has hung. Zero follows the recorded times.
  double timeout = 0;
  bool serial = false;
  bool timing = true;
  /// The byte for new device memory, or -1 for none. By default it is the recording's.
  std::optional<int> fill;
  bool list_relocations = false;
};

enum class Verdict : std::uint8_t {
  match,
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
};

struct Difference {
  Suspect command;
  /// Whether that command computed the bytes, rather than only copied them to the host.
  bool made_them = false;
  std::string memory;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  /// A few bytes from the word that holds the first wrong one, in hexadecimal.
  std::string expected;
  std::string actual;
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

struct Report {
  Verdict verdict = Verdict::match;
  std::string adapter;
  std::string device;
  std::string driver;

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

  /// Set if replay ended early or the trace does: unsupported, partial, crashed or hung.
  std::optional<Verdict> stop;
  Remark stop_reason;
  std::optional<Suspect> culprit;

  std::vector<DeviceTime> kernels;
  DeviceTime transfers;
  DeviceTime graphs;
};

/// Throws Error if the options do not fit the trace.
Report replay(trace::Reader& reader, const Options& options);

}  // namespace urr::replay
