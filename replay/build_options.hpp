// A driver's compiler may take options that write files or load libraries. So a trace's options
// reach it only if they are known to do neither.
#pragma once

#include <string>
#include <string_view>

namespace urr::replay {

struct BuildOptions {
  /// The recorded text itself unless something was left out.
  std::string kept;
  /// A sentence for the user that names what was, or empty.
  std::string warning;
};

/// Keeps everything if URR_BUILD_OPTIONS is "all".
BuildOptions vet_build_options(std::string_view recorded);

}  // namespace urr::replay
