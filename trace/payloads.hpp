#pragma once

#include <functional>

#include "schema/encoder.hpp"
#include "support/system.hpp"
#include "support/workers.hpp"
#include "trace/hash.hpp"

namespace urr::trace {

/// Builds the data stream: splits payloads into chunks, and passes on only those whose contents
/// it has not seen. Its table has a fixed size, so after some 32 GiB of distinct data a chunk may
/// be stored a second time. Not thread-safe.
class PayloadStore final : public schema::PayloadSink {
 public:
  static constexpr std::size_t chunk_size = 64 << 10;

  /// `append` receives the bytes of the stream, in order.
  explicit PayloadStore(std::function<void(Bytes)> append);

  void store(Bytes bytes, std::vector<schema::Extent>& extents) override;

 private:
  void place(Bytes chunk, Hash contents, std::vector<schema::Extent>& extents);
  std::uint64_t find_or_append(Bytes chunk, Hash contents);

  std::function<void(Bytes)> append_;
  Mapping table_;
  Workers workers_;
  std::uint64_t stream_size_ = 0;
};

}  // namespace urr::trace
