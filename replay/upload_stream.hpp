#pragma once

#include "replay/commands.hpp"

namespace urr::replay {

/// Large plain uploads. All cores unpack them, before replay comes to them, into one ring of pinned
/// memory, from which they are issued piece by piece. So unpacking and the device's copying
/// overlap, and neither the size of uploads nor their number costs memory.
class UploadStream {
 public:
  UploadStream(Context& context, Commands& commands);
  UploadStream(const UploadStream&) = delete;
  UploadStream& operator=(const UploadStream&) = delete;
  ~UploadStream();

  /// Is shown every record, in order, before replay acts on it. For any one thread.
  void foresee(std::span<const Call> records);

  /// Whether the stream has all that this call reads from the host. If so, issue() must follow.
  bool takes(const Call& call, Handle queue, const Ranges& reads);
  /// `whole` is the call with everything but its source. Throws Damaged.
  void issue(const Call& call, const Invocation& whole, Command& command);

 private:
  struct Sizes {
    /// Room for some pieces being copied, and for a frame on each core besides.
    std::uint64_t ring = 0;
    std::uint64_t piece = 0;
    /// Less is copied from an unpacked frame faster than another thread is woken.
    std::uint64_t smallest_upload = 0;
    /// Of all uploads, before the ring is worth the time that pinning it takes.
    std::uint64_t least_total = 0;
  };
  struct Piece {
    CallId call{};
    /// The recorded addresses of the whole upload, and of this piece.
    Range whole;
    Range range;
    std::vector<Extent> extents;
    /// Where it lies in the ring, counting on from one round to the next.
    std::uint64_t place = 0;
    trace::Unpacker::Job job;
    /// The stream's own reference, once it is issued.
    Handle event = 0;
  };
  /// A thread's Input notes since its last call.
  struct Source {
    Range range;
    std::vector<Extent> extents;
    bool is_plain = true;
  };

  static Sizes wanted_sizes();
  void add_input(const fb::Input& input);
  void plan(const Call& call, const Source& source);
  bool open_ring(Handle context);
  std::byte* memory_of(const Piece& piece) const;
  /// These need the lock.
  void place_pieces();
  void skip_before(CallId call);

  Piece& next_piece();
  void release_oldest();
  void wait_for(const Piece& piece);

  Context* context_;
  Commands* commands_;
  const bool is_on_;
  const Sizes sizes_ = wanted_sizes();
  std::map<std::uint32_t, Source> sources_;

  std::mutex mutex_;
  /// The first `passed_` have been issued or skipped, and the first `placed_` have room.
  std::deque<Piece> pieces_;
  std::size_t passed_ = 0;
  std::size_t placed_ = 0;
  std::uint64_t foreseen_bytes_ = 0;
  std::uint64_t next_place_ = 0;
  Address ring_ = 0;
  /// The context that the ring was asked of. Pinned memory is of no use in another.
  Handle ring_context_ = 0;
  std::shared_ptr<void> held_context_;
};

}  // namespace urr::replay
