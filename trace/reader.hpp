#pragma once

#include <list>
#include <map>

#include "support/system.hpp"
#include "trace/frames.hpp"
#include "trace/summary.hpp"

namespace urr::trace {

/// An open trace. A whole one is opened by its index alone; a cut one is scanned, and offers all
/// that precedes the cut. A Cursor reads the records. Not thread-safe.
class Reader {
 public:
  /// Throws Error if the file is missing, empty, no trace, or of a newer format.
  explicit Reader(const std::string& path);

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

  /// Reads a payload, whose size must be that of `into`. Throws Damaged.
  void read(schema::Extents extents, std::span<std::byte> into);
  std::vector<std::byte> read(schema::Extents extents);

  /// The frames that hold records, each with the number of its first call.
  std::span<const fb::FrameEntry> batches() const { return batches_; }

 private:
  friend class Cursor;

  void check_header();
  bool load_index();
  void scan();
  void add_frame(const fb::FrameEntry& frame);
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
  /// Unpacked data frames by their position, the last used first.
  std::list<std::pair<std::uint64_t, std::vector<std::byte>>> cache_;
};

/// Why recording did not last until the process's exit, as a clause.
std::string why_unclean(const fb::End& end);

}  // namespace urr::trace
