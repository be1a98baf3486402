// Gets together all that a selection needs, from the trace or else from a replay.
#pragma once

#include <filesystem>

#include "replay/replay.hpp"
#include "reproduce/cut.hpp"

namespace urr::reproduce {

/// A file without a name, so that nothing is left of it however the process ends.
class TemporaryFile {
 public:
  /// Throws Error.
  explicit TemporaryFile(const std::filesystem::path& folder);

  /// For this process and its children.
  std::string path() const;
  /// Another descriptor of it, for a trace's writer to own.
  Descriptor duplicate() const;

 private:
  Descriptor file_;
};

/// The replay that was to give the missing contents cannot be trusted, or did not get there.
class BadReference : public Error {
 public:
  BadReference(replay::Verdict verdict, const std::string& message)
      : Error("{}", message), status(replay::exit_status(verdict)) {}

  int status;
};

class Preparation {
 public:
  struct Options {
    replay::Options replay;
    /// Take a replay's bytes even if its results differ from the recorded ones.
    bool allows_divergence = false;
    /// For temporary files.
    std::filesystem::path folder;
    /// Called often, and may throw.
    std::function<void()> step;
  };

  /// Says on stderr when it needs a device. Throws as make_plan does, and BadReference.
  Preparation(trace::Reader& reader, const analysis::Selection& selection, Options options);

  bool has_replayed() const { return saved_.has_value(); }

  /// It has the given trace's call numbers.
  Source source;
  Plan plan;
  Provenance provenance;
  /// Where the expected results are from: "the recording on ...", "a replay on ...".
  std::string results_from;

 private:
  replay::Report save(trace::Reader& reader, Range calls);
  void replay_for_contents();
  void judge(const replay::Report& report);

  Options options_;
  std::optional<TemporaryFile> file_;
  std::optional<trace::Reader> saved_;
};

/// For a trace that is used as it is.
std::string source_of_results(const trace::Summary& summary);

}  // namespace urr::reproduce
