#include "replay/result_sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "trace/copy.hpp"
#include "trace/payloads.hpp"

namespace urr::replay {
namespace {

using schema::Extent;
using Step = ReferenceFeed::Step;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

class FileSink final : public ResultSink {
 public:
  FileSink(trace::Reader& reader, Descriptor file, Board& board) : data_start_(reader.data_size()) {
    writing([&] {
      writer_.emplace(std::move(file));
      trace::copy_data(reader, *writer_, [&] { board.step(); });
    });
  }

  void keep(const trace::Call& record) override {
    if (!record.arguments) return add(record.buffer);
    writing([&] { writer_->add_call(record.buffer, record.stamp); });
  }
  void drop() override {}
  std::vector<Extent> store(Bytes data) override {
    std::vector<Extent> extents;
    writing([&] { payloads_.store(data, extents); });
    for (Extent& extent : extents) extent.offset += data_start_;
    return extents;
  }
  void add(Bytes note) override {
    writing([&] { writer_->add_note(note); });
  }
  void finish() override {
    writing([&] { writer_->finish(); });
  }

 private:
  template <typename Write>
  static void writing(const Write& write) try {
    write();
  } catch (const trace::Damaged&) {
    throw;
  } catch (const Error& error) {
    throw SaveFailure("cannot save the trace: {}", error.what());
  }

  std::uint64_t data_start_;
  std::optional<trace::Writer> writer_;
  trace::PayloadStore payloads_{[this](Bytes bytes) { writer_->add_data(bytes); }};
};

File buffered(const Descriptor& pipe, const char* mode) {
  File file(fdopen(fcntl(pipe.get(), F_DUPFD_CLOEXEC, 0), mode), std::fclose);
  if (!file) throw Unsupported("cannot open a pipe: {}", last_error());
  return file;
}

/// The watchdog does not count the time spent in this against the backend.
template <typename Transfer>
bool with_peer(Board& board, const Transfer& transfer) {
  board.waits_for_peer = true;
  const bool is_done = transfer();
  board.waits_for_peer = false;
  return is_done;
}

/// A step is one byte. A note's is followed by the note and its data, each after its size.
class PipeSink final : public ResultSink {
 public:
  PipeSink(const Descriptor& pipe, Board& board) : file_(buffered(pipe, "w")), board_(&board) {}

  void keep(const trace::Call& /*record*/) override { send(Step::keep); }
  void drop() override { send(Step::drop); }
  std::vector<Extent> store(Bytes data) override {
    data_ = data;
    return {};
  }
  void add(Bytes note) override {
    send(Step::add);
    for (const Bytes part : {note, std::exchange(data_, {})}) {
      send(part.size());
      send_bytes(part);
    }
  }
  void finish() override {
    with_peer(*board_, [&] { return std::fclose(file_.release()) == 0; });
  }

 private:
  template <typename T>
  void send(T value) {
    send_bytes(std::as_bytes(std::span(&value, 1)));
  }
  void send_bytes(Bytes bytes) {
    if (bytes.empty()) return;
    const auto write = [&] {
      return std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size();
    };
    if (!with_peer(*board_, write)) _exit(0);
  }

  File file_;
  Board* board_;
  Bytes data_;
};

}  // namespace

std::unique_ptr<ResultSink> save_to_file(trace::Reader& reader, const std::string& path,
                                         Board& board) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) throw SaveFailure("cannot write {}: {}", path, last_error());
  return std::make_unique<FileSink>(reader, std::move(file), board);
}

std::unique_ptr<ResultSink> send_to_follower(Descriptor pipe, Board& board) {
  return std::make_unique<PipeSink>(pipe, board);
}

ReferenceFeed::ReferenceFeed(Descriptor pipe, Board& board)
    : file_(buffered(pipe, "r")), board_(&board) {}

Step ReferenceFeed::next() {
  const auto take = [&](void* to, std::size_t size) {
    return with_peer(*board_, [&] { return std::fread(to, 1, size, file_.get()) == size; });
  };
  Step step{};
  if (!take(&step, sizeof step)) return Step::end;
  if (step != Step::add) return step;
  for (std::vector<std::byte>* part : {&note_, &data_}) {
    std::size_t size = 0;
    if (!take(&size, sizeof size)) return Step::end;
    part->resize(size);
    if (!take(part->data(), size)) return Step::end;
  }
  return step;
}

}  // namespace urr::replay
