#pragma once

#include <list>
#include <map>
#include <mutex>

#include "support/system.hpp"
#include "trace/frames.hpp"
#include "trace/summary.hpp"

namespace urr::trace {

/// Which frames of a whole trace opening checks. Any frame is checked again before it is used.
enum class Checking : std::uint8_t {
  /// Opening reads the header, the trailer and the index.
  index,
  /// All frames of a file up to limits::checked_on_opening, and else the index.
  small_files,
  all
};

/// An open trace. A whole one is opened by its index. One that is cut, or in which opening finds
/// damage, is scanned, and offers all that precedes that. A Cursor reads the records. Only the
/// const methods are thread-safe.
class Reader {
 public:
  /// Throws Error if the file is missing, empty, no trace, or of a newer format.
  explicit Reader(const std::string& path, Checking checking = Checking::small_files);

  const std::string& path() const { return path_; }
  std::uint64_t file_size() const { return file_.size(); }
  std::uint32_t version() const { return version_; }
  const Summary& summary() const { return summary_; }
  /// The size of the data stream, in which each chunk stands once.
  std::uint64_t data_size() const;

  /// Whether the program ran to its end and all of it is here.
  bool is_complete() const { return incompleteness().empty(); }
  /// Why not, as a clause: "the program was killed by SIGSEGV".
  std::string incompleteness() const;

  /// Whether opening took the index's word for the other frames.
  bool trusts_index() const { return !trusted_.empty(); }
  /// Checks the frames that neither opening nor any use since has, in this process or in one forked
  /// from it. Returns where the first damage is, or nothing.
  std::string check_rest() const;

  /// Reads a payload, whose size must be that of `into`. Throws Damaged.
  void read(schema::Extents extents, std::span<std::byte> into);
  std::vector<std::byte> read(schema::Extents extents);

  /// The frames that hold records, each with the number of its first call.
  std::span<const fb::FrameEntry> batches() const { return batches_; }

  /// For a thread that reads frames by itself.
  FrameFile open_frames() const { return {descriptor_.get(), file_size()}; }
  /// The frame that holds a byte of the data stream. Both throw Damaged.
  const fb::FrameEntry& data_frame_at(std::uint64_t offset) const;
  void unpack_data(FrameFile& file, const fb::FrameEntry& frame, std::span<std::byte> raw) const;

 private:
  friend class Cursor;

  void check_header();
  bool load_index(bool checks_frames);
  void scan(bool checks_data);
  void add_frame(const fb::FrameEntry& frame);
  void add_returns(FrameFile& file, std::uint64_t position);
  /// Throws Damaged if a batch there may lack results for that reason.
  void load_returns_for(std::uint64_t batch_position);
  void mark_checked(const FrameHeader& header, std::uint64_t position) const;
  Bytes data_at(std::uint64_t offset);

  std::string path_;
  Descriptor descriptor_;
  FrameFile file_;
  std::uint32_t version_ = 0;
  Summary summary_;
  std::string damage_;

  std::vector<fb::FrameEntry> batches_;
  std::vector<fb::FrameEntry> data_frames_;
  std::map<CallId, fb::Return> late_returns_;
  std::once_flag returns_loaded_;
  /// The first frame of late returns that cannot be read, and why.
  std::optional<std::pair<std::uint64_t, std::string>> lost_returns_;

  /// Where opening trusted the index: its entries, and for each a byte that a check sets. A forked
  /// child shares those.
  std::vector<fb::FrameEntry> trusted_;
  std::uint64_t index_position_ = 0;
  Mapping checked_;
  /// Unpacked data frames by their position, the last used first.
  std::list<std::pair<std::uint64_t, std::vector<std::byte>>> cache_;
};

/// Why recording did not last until the process's exit, as a clause.
std::string why_unclean(const fb::End& end);

}  // namespace urr::trace
