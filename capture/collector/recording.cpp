#include "capture/collector/recording.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/text.hpp"
#include "trace/reader.hpp"

namespace urr::capture {
namespace {

using namespace std::chrono_literals;

std::string closing_line(const std::string& path, Rank rank, const trace::Writer& writer) {
  const trace::Summary& summary = writer.summary();
  const fb::Problem* obstacle = summary.obstacle();
  const std::string state =
      obstacle != nullptr      ? format("not replayable from call {} on: {}", obstacle->call(),
                                        obstacle->reason()->str())
      : summary.end()->clean() ? "replayable"
                               : "replayable up to where " + trace::why_unclean(*summary.end());
  return format("recorded {} and {}{} in {} ({}); {}", counted(summary.calls(), "call"),
                counted(summary.launches(), "launch", "launches"),
                rank.is_one_of_several() ? format(" of rank {}", rank.number) : "", path,
                byte_count(writer.size()), state);
}

/// A file in memory has no name either, but then the path still leads to it.
bool was_deleted(const Descriptor& file, const std::string& path) {
  struct stat held{};
  struct stat named{};
  return fstat(file.get(), &held) == 0 && S_ISREG(held.st_mode) && held.st_nlink == 0 &&
         (stat(path.c_str(), &named) != 0 || named.st_ino != held.st_ino);
}

void remove_regular_file(const std::string& path) {
  std::error_code ignored;
  if (is_regular_file(std::filesystem::symlink_status(path, ignored))) {
    std::filesystem::remove(path, ignored);
  }
}

/// A file without its header is no trace, and would only stand in the next run's way.
bool remove_if_useless(const std::string& path) {
  std::error_code ignored;
  return !std::filesystem::is_symlink(path, ignored) &&
         std::filesystem::file_size(path, ignored) < sizeof(trace::FileHeader) &&
         std::filesystem::remove(path, ignored);
}

}  // namespace

Recording::Recording(Guest guest, TraceFile file, const RecordRequest& request)
    : pid_(guest.pid),
      process_(guest.pid),
      thread_(&Recording::collect, this, std::move(guest), std::move(file), std::cref(request)) {}

void Recording::close(Ending ending) {
  if (is_closed_) return;
  ending_ = std::move(ending);
  is_closed_ = true;
}

void Recording::collect(const Guest& guest, TraceFile file, const RecordRequest& request) {
  try {
    const Descriptor kept(fcntl(file.descriptor.get(), F_DUPFD_CLOEXEC, 0));
    trace::Writer writer(std::move(file.descriptor));
    RingReader ring(request.settings);
    Collector collector(ring, writer, request.max_size);
    send_ring(guest, ring.descriptor());
    while (!is_closed_ && !collector.is_full() && !collector.window_has_ended()) {
      // Following close behind the program would take its cache lines away, and a whole core.
      if (!collector.drain() || ring.has_caught_up()) ring.wait(10ms);
      collector.keep_readable();
    }
    const bool goes_on = !is_closed_;
    collector.finish(goes_on ? Ending() : ending_);
    if (request.settings.window_from[0] != '\0' && writer.summary().calls() == 0 &&
        !collector.is_full()) {
      remove_regular_file(file.path);
      report_ = {format("process {} did not come to --from {}, so it has no trace", guest.pid,
                        request.settings.window_from.data()),
                 true, false};
      is_over_ = true;
      return;
    }
    if (goes_on && !collector.is_full()) {
      tell(format("{} is complete, and the program goes on", file.path));
    } else if (goes_on) {
      tell(format("{} has reached --max-size, so recording stopped, and the program goes on",
                  file.path));
    }
    report_ = was_deleted(kept, file.path)
                  ? Report{format("{} was deleted or replaced while it was recorded", file.path)}
                  : Report{closing_line(file.path, guest.rank, writer), true};
  } catch (const std::exception& error) {
    if (!is_closed_) tell(format("recording stopped, and the program goes on: {}", error.what()));
    send_ring(guest, {});
    report_.message = remove_if_useless(file.path)
                          ? format("cannot write {}: {}", file.path, error.what())
                          : format("cannot write all of {}: {}; what was written can be read",
                                   file.path, error.what());
  }
  is_over_ = true;
}

}  // namespace urr::capture
