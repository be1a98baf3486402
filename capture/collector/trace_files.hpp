// Which file each process's trace goes to, without ever costing the user another.
#pragma once

#include <sys/types.h>

#include <set>

#include "capture/collector/recorder.hpp"
#include "support/system.hpp"

namespace urr::capture {

struct TraceFile {
  std::string path;
  /// The file is empty, locked, and its owner's alone.
  Descriptor descriptor;
};

class TraceFiles {
 public:
  /// Throws Error if it can be told now that a trace would be refused. No file changes until a
  /// process has something to write. `own` is the rank of "urr record" itself.
  TraceFiles(const RecordRequest& request, Rank own);

  /// The name that the user gave for the first process, or the first of each rank, and NAME.PID.urr
  /// for the others. Throws Error.
  TraceFile create(pid_t pid, Rank rank);

 private:
  /// Of an existing file whose name other ranks, each under a "urr record" of its own, are given
  /// too.
  enum class Holder : std::uint8_t { this_rank, other_rank, no_rank };

  std::vector<std::string> names_to_come() const;
  void check(const std::string& path) const;
  Holder holder_of(const std::string& path, Rank rank) const;

  const RecordRequest* request_;
  Rank own_;
  std::set<std::string> taken_;
};

}  // namespace urr::capture
