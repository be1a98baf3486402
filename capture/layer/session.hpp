#pragma once

#include "capture/layer/commands.hpp"
#include "capture/layer/device_writes.hpp"
#include "capture/layer/graph_capture.hpp"
#include "capture/layer/graphs.hpp"
#include "capture/layer/native_buffers.hpp"
#include "capture/layer/sources.hpp"
#include "capture/layer/stored_chunks.hpp"
#include "runtime/write_tracking.hpp"

namespace urr::capture {

class RecordingWindow;

/// A buffer or an image.
struct Mem {
  struct Map {
    Range range;
    bool is_writable;
    CallId call;
  };
  MemoryShape shape;
  std::vector<Map> maps;
};

/// All that the layer knows of a process that is being recorded. It is never destroyed: the
/// runtime makes calls after the destructors of preloaded libraries have run.
struct Session {
  /// `entry` names the way by which its first call came.
  Session(const runtime::Runtime& loaded, const char* entry, const Descriptor& ring);

  /// How long to wait for a kernel of the program's. The caller holds `mutex`.
  std::chrono::milliseconds patience() const;
  /// The same, for one that is not taken to be waiting for the host.
  std::chrono::milliseconds longest_wait() const;

  const runtime::Runtime& runtime;
  Journal journal;
  const Settings settings;
  runtime::SideQueues side_queues{runtime};
  std::atomic<std::uint32_t> threads = 0;
  /// Null if the whole run is recorded.
  RecordingWindow* window = nullptr;
  /// False with --no-data, and outside the window. It changes only under `mutex`.
  std::atomic<bool> records_data = !settings.no_data;
  std::atomic<int> leaked_events = 0;
  /// The least size that the driver has been seen to place at a high address.
  std::atomic<std::uint64_t> smallest_allocation = 0;

  /// Commands on host-visible memory take turns, so that each change has one possible cause. It is
  /// taken before any other lock, and held through a wait only if that wait is bounded.
  std::mutex turn;

  /// Guards the members below. It is never held while waiting for one of the program's commands.
  std::mutex mutex;
  runtime::WriteTracking tracking{runtime, side_queues};
  Devices devices{journal, runtime};
  Memory memory{journal, settings.all_outputs};
  Kernels kernels;
  Sources sources{journal};
  Graphs graphs{kernels};
  GraphCapture capture;
  Commands commands{journal, runtime, devices, memory};
  DeviceWrites device_writes{*this};
  NativeBuffers native_buffers{journal};
  std::unordered_map<Handle, Mem> mems;
  /// Empty. It goes from one Access to the next, to spare each launch an allocation.
  std::vector<AllocationPointer> spare_list;
  StoredChunks stored_chunks;
  /// A kernel that may wait for the host has outlasted the layer's wait before.
  bool has_met_spinning_kernel = false;
};

}  // namespace urr::capture
