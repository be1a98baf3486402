#pragma once

#include <atomic>
#include <thread>

#include "capture/collector/collector.hpp"
#include "capture/collector/processes.hpp"
#include "capture/collector/trace_files.hpp"
#include "capture/connection.hpp"

namespace urr::capture {

/// One process's trace, which a thread of its own collects.
class Recording {
 public:
  Recording(Guest guest, TraceFile file, const RecordRequest& request);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { close({}); }

  pid_t pid() const { return pid_; }
  const WatchedProcess& process() const { return process_; }
  /// Asks for the file to be finished, and does not wait for that. The first ending counts.
  void close(Ending ending);
  bool is_closed() const { return is_closed_; }
  /// Whether the file is finished, which it may be unasked: it is full, or cannot be written.
  bool is_over() const { return is_over_; }

  struct Report {
    std::string message;
    bool succeeded = false;
    /// A process may end before its window, as a helper does. That fails only if all do.
    bool has_trace = true;
  };
  /// Only once it is over.
  const Report& report() const { return report_; }

 private:
  void collect(const Guest& guest, TraceFile file, const RecordRequest& request);

  pid_t pid_;
  WatchedProcess process_;
  Ending ending_;
  std::atomic<bool> is_closed_ = false;
  Report report_;
  std::atomic<bool> is_over_ = false;
  std::jthread thread_;
};

}  // namespace urr::capture
