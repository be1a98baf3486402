// A replay's report, for people and for scripts.
#pragma once

#include "analysis/json.hpp"
#include "replay/replay.hpp"

namespace urr::cli {

analysis::Json json_of(const replay::Report& report, const replay::Options& options);
/// All but the times.
void print_verdict(const replay::Report& report, const replay::Options& options);
/// What was checked, or else the main cause of the verdict.
std::string one_line(const replay::Report& report);
void print_times(const replay::Report& report);

/// A line of such a report.
void print_field(std::string_view label, const std::string& text);

}  // namespace urr::cli
