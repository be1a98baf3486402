// A stand-in for a UR runtime that trusts its caller. It runs no kernel and validates nothing, but
// touches every host byte that a call's arguments describe, so that AddressSanitizer sees a bad
// size. A program that links it gets it in place of every real device.
#pragma once

#include "replay/replay.hpp"
#include "runtime/runtime.hpp"

namespace urr::tests {

struct StandInOptions {
  const schema::Release* release = &schema::api.releases.front();
  /// It has no 2D copies and fills, command buffers or pools, so replay falls back.
  bool is_plain = false;
};

struct StandInRun {
  replay::Report report;
  /// The first thing that would have made a real driver leave its memory, or empty.
  std::string harm;
  /// The options of each build.
  std::vector<std::string> build_options;
};

/// Replays in this process. The report has no verdict, only a stop.
StandInRun replay_on_stand_in(trace::Reader& reader, const replay::Options& options,
                              StandInOptions stand_in = {});

/// Hands a new stand-in to `calls`, and returns the harm that they did.
std::string with_stand_in(const std::function<void(const runtime::Runtime&)>& calls);

}  // namespace urr::tests
