// Where a replay sends its own results: a copy of the trace, or another replay that runs in step.
#pragma once

#include "replay/board.hpp"

namespace urr::replay {

/// It is told of each of the trace's records in order, and of the notes to add between them.
class ResultSink {
 public:
  virtual ~ResultSink() = default;

  /// A note is a record without arguments.
  virtual void keep(const trace::Call& record) = 0;
  virtual void drop() = 0;
  /// Takes the data of the next note.
  virtual std::vector<schema::Extent> store(Bytes data) = 0;
  virtual void add(Bytes note) = 0;
  virtual void finish() = 0;
};

/// The file cannot be written.
class SaveFailure : public Error {
 public:
  using Error::Error;
};

/// The copy has the same call numbers and times. Its methods throw SaveFailure.
std::unique_ptr<ResultSink> save_to_file(trace::Reader& reader, const std::string& path,
                                         Board& board);
/// Writing blocks until the other replay has caught up, and ends this process if that one has gone.
std::unique_ptr<ResultSink> send_to_follower(Descriptor pipe, Board& board);

/// The other end of send_to_follower.
class ReferenceFeed {
 public:
  ReferenceFeed(Descriptor pipe, Board& board);

  enum class Step : std::uint8_t { keep, drop, add, end };
  Step next();
  /// After Step::add.
  Bytes note() const { return note_; }
  std::vector<std::byte> take_data() { return std::move(data_); }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  Board* board_;
  std::vector<std::byte> note_;
  std::vector<std::byte> data_;
};

}  // namespace urr::replay
