#pragma once

#include "replay/backend.hpp"
#include "replay/replay.hpp"

namespace urr::replay {

/// Which live device stands for each recorded one.
struct DeviceChoice {
  Backend backend;
  /// In the order of the trace's Device notes.
  std::vector<Device> devices;
  /// For a recorded device that is in no context, such as the parent of sub-devices.
  Device fallback;
  /// Whether replay partitions devices as the program did, rather than taking `devices` as named.
  bool repeats_partitions = true;
};

/// Throws Error if the number of selectors fits neither all recorded devices nor each.
void check_selectors(const trace::Summary& summary, const Options& options);

/// Loads the adapter that the options name. By default that is the system's where it offers the
/// device and can load the kernels, and else a builtin one. Throws Unsupported, with each adapter's
/// reason, if none has the devices.
DeviceChoice choose_devices(const trace::Summary& summary, const Options& options);

}  // namespace urr::replay
