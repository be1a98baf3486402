#include "trace/data_packer.hpp"

namespace urr::trace {

DataPacker::DataPacker(std::size_t frame_size, Sink sink)
    : frame_size_(frame_size), sink_(std::move(sink)) {}

std::size_t DataPacker::add(Bytes bytes) {
  std::size_t begun = 0;
  while (!bytes.empty()) {
    if (filling_.used == 0 || filling_.frames[filling_.used - 1]->raw.size() == frame_size_) {
      if (filling_.used == filling_.frames.size()) {
        filling_.frames.push_back(std::make_unique<Frame>());
      }
      Frame& fresh = *filling_.frames[filling_.used++];
      fresh.first = stream_size_;
      fresh.raw.clear();
      ++begun;
    }
    std::vector<std::byte>& raw = filling_.frames[filling_.used - 1]->raw;
    const Bytes part = bytes.first(std::min(bytes.size(), frame_size_ - raw.size()));
    raw.insert(raw.end(), part.begin(), part.end());
    stream_size_ += part.size();
    bytes = bytes.subspan(part.size());
    if (raw.size() == frame_size_ && filling_.used >= workers_.threads()) advance();
  }
  return begun;
}

void DataPacker::advance() {
  if (work_.valid()) work_.get();
  std::swap(filling_, packing_);
  if (workers_.threads() == 1) return pack_and_write();
  work_ = std::async(std::launch::async | std::launch::deferred, [this] { pack_and_write(); });
}

void DataPacker::pack_and_write() {
  const std::size_t to_write = std::exchange(packed_.used, 0);
  const std::size_t writers = to_write != 0 ? 1 : 0;
  workers_.for_each(writers + packing_.used, [&](std::size_t task) {
    if (task < writers) {
      for (const auto& frame : std::span(packed_.frames).first(to_write)) {
        sink_(frame->header, frame->stored);
      }
    } else {
      Frame& frame = *packing_.frames[task - writers];
      frame.header = frame.packer.pack(FrameKind::data, frame.first, frame.raw, frame.stored);
    }
  });
  std::swap(packing_, packed_);
}

void DataPacker::flush() {
  if (work_.valid()) work_.get();
  std::swap(filling_, packing_);
  while (packing_.used != 0 || packed_.used != 0) pack_and_write();
}

}  // namespace urr::trace
