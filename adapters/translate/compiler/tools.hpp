// The files that the translator needs: those built into it, and those found at run time.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "adapters/translate/client.hpp"

/// Defines `std::string_view name()`, which gives the contents of a file.
#define URR_EMBED(name, path)                                                           \
  asm(".pushsection .rodata\n.balign 16\n" #name "_start: .incbin \"" path "\"\n" #name \
      "_end:\n.popsection");                                                            \
  extern "C" const char name##_start[], name##_end[];                                   \
  static std::string_view name() {                                                      \
    return {name##_start, name##_end};                                                  \
  }

namespace urr::translate {

/// The file that `variable` names if it is set. Otherwise `file` under lib/urr/translator, where a
/// build has a link to it and an install a copy, or else in one of the system's `folders`.
inline std::string find_tool(const char* variable, const std::filesystem::path& file,
                             std::initializer_list<std::filesystem::path> folders) {
  const auto exists = [](const std::string& path) { return access(path.c_str(), R_OK) == 0; };
  if (const char* chosen = std::getenv(variable); chosen != nullptr && *chosen != '\0') {
    if (exists(chosen)) return chosen;
    throw TranslationError(std::string(variable) + " names " + chosen + ", which cannot be read");
  }
  std::error_code ignored;
  const std::filesystem::path own =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() /
      "lib/urr/translator" / file;
  if (exists(own)) return own;
  for (const std::filesystem::path& folder : folders) {
    if (exists(folder / file.filename())) return folder / file.filename();
  }
  throw TranslationError("the translator needs " + file.filename().string() + ", which is not in " +
                         own.parent_path().string() + "; name it in " + variable);
}

}  // namespace urr::translate
