// Adds translated kernels to a trace, so that replaying it needs no translator.
#pragma once

#include <functional>

#include "trace/reader.hpp"
#include "trace/writer.hpp"

namespace urr::replay {

struct Retargeting {
  /// The builds and links that now have a translation.
  std::uint64_t programs = 0;
  /// What will stop a replay on the target, each with its call.
  std::vector<std::string> obstacles;
};

/// Throws Error if the text is no target, and Unsupported if urr cannot translate for it.
void check_target(const std::string& target);

/// Copies every call and note, and finishes the writer. Translations for other targets stay.
/// `step` is called often, and may throw. Throws Unsupported if the translator is missing.
Retargeting retarget(trace::Reader& reader, const std::string& target, trace::Writer& writer,
                     const std::function<void()>& step);

}  // namespace urr::replay
