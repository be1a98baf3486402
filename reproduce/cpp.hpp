// A trace as a CMake project on the plain UR API. Its fixed files are in project/.
#pragma once

#include "reproduce/folder.hpp"
#include "trace/reader.hpp"

namespace urr::reproduce {

struct CppOptions {
  /// The oneAPI release whose ur_api.h it is written for.
  const schema::Release* release = nullptr;
  /// Sentences for the top of main.cpp. They must be printable ASCII.
  std::vector<std::string> heading;
  /// For a trace that was extracted only to be exported: use the numbers from before that.
  bool shows_original_calls = false;
};

struct CppProject {
  std::uint64_t calls = 0;
  /// The notes that it compares with.
  std::uint64_t checks = 0;
  bool omits_translations = false;
};

/// `step` is called often, and may throw. Throws Damaged, and Unsupported with the first call that
/// cannot be expressed.
CppProject export_cpp(trace::Reader& reader, const CppOptions& options, Folder& folder,
                      const std::function<void()>& step);

}  // namespace urr::reproduce
