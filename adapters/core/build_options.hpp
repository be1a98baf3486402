// Compiler options that were meant for one backend, as another takes them.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace urr::adapters {

/// SYCL gives every Level Zero build options, such as -ze-opt-level=2, that fail an OpenCL build.
/// Those that can change a result become OpenCL's, and the others are dropped. The rest is kept.
inline std::string options_for_opencl(std::string_view options) {
  std::string kept;
  bool is_igc_argument = false;
  while (!options.empty()) {
    const bool is_quoted = is_igc_argument && (options[0] == '\'' || options[0] == '"');
    const std::size_t end = options.find(' ', is_quoted ? options.find(options[0], 1) : 0);
    const std::string_view word = options.substr(0, end);
    options.remove_prefix(std::min(word.size() + 1, options.size()));

    if (word == "-ze-opt-disable" || word == "-ze-opt-level=0") {
      kept += "-cl-opt-disable ";
    } else if (word == "-ze-fp32-correctly-rounded-divide-sqrt") {
      kept += "-cl-fp32-correctly-rounded-divide-sqrt ";
    } else if (!is_igc_argument && word != "-igc_opts" && !word.starts_with("-ze-")) {
      (kept += word) += ' ';
    }
    if (!word.empty()) is_igc_argument = word == "-igc_opts";
  }
  return kept;
}

}  // namespace urr::adapters
