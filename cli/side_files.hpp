#pragma once

#include "cli/commands.hpp"
#include "replay/report.hpp"
#include "support/terminal.hpp"

namespace urr::cli {

/// The files that are written beside a report. One that fails must not cost the report, nor hide
/// what a replay has found.
class SideFiles {
 public:
  /// Tells of an Error that the work throws.
  template <typename Work>
  void write(const Work& work) try {
    work();
  } catch (const Error& error) {
    tell_error(error.what());
    has_failed_ = true;
  }

  /// The exit status, from the verdict's.
  int status_after(int status) const {
    const bool has_found_fault = status == exit_status(replay::Verdict::diverged) ||
                                 status == exit_status(replay::Verdict::crashed);
    return has_failed_ && !has_found_fault ? usage_error : status;
  }

 private:
  bool has_failed_ = false;
};

}  // namespace urr::cli
