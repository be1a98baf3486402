#pragma once

#include <functional>
#include <future>

#include "support/workers.hpp"
#include "trace/frames.hpp"

namespace urr::trace {

/// Cuts the data stream into frames. Three groups of them, of one frame for each core, are under
/// way at once: one is filled, one packed and one written.
class DataPacker {
 public:
  /// Gets the frames in order, one at a time, on any thread, at any time until the next flush.
  using Sink = std::function<void(const FrameHeader& header, Bytes stored)>;

  DataPacker(std::size_t frame_size, Sink sink);

  /// Returns how many frames it began. Both throw what the sink throws.
  std::size_t add(Bytes bytes);
  /// Passes on all that was added.
  void flush();

 private:
  struct Frame {
    std::uint64_t first = 0;
    std::vector<std::byte> raw;
    FramePacker packer;
    FrameHeader header;
    Bytes stored;
  };
  struct Group {
    std::vector<std::unique_ptr<Frame>> frames;
    std::size_t used = 0;
  };

  /// Moves each group on by one stage.
  void advance();
  void pack_and_write();

  std::size_t frame_size_;
  Sink sink_;
  Workers workers_;
  std::uint64_t stream_size_ = 0;
  Group filling_;
  Group packing_;
  Group packed_;
  /// Of the last two groups. Its destructor waits for it.
  std::future<void> work_;
};

}  // namespace urr::trace
