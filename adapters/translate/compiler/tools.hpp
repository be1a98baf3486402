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

/// The file that `variable` names if it is set. Otherwise the file that the build found, or one
/// of the same name beside this program.
inline std::string find_tool(const char* variable, const std::filesystem::path& configured) {
  const auto exists = [](const std::string& path) { return access(path.c_str(), R_OK) == 0; };
  if (const char* chosen = std::getenv(variable); chosen != nullptr && *chosen != '\0') {
    if (exists(chosen)) return chosen;
    throw TranslationError(std::string(variable) + " names " + chosen + ", which cannot be read");
  }
  if (exists(configured)) return configured;
  std::error_code ignored;
  std::string beside = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() /
                       configured.filename();
  if (exists(beside)) return beside;
  throw TranslationError("the translator needs " + configured.filename().string() +
                         (configured.is_absolute()
                              ? ", which is no longer at " + configured.string()
                              : ", which the build did not find") +
                         "; name it in " + variable);
}

}  // namespace urr::translate
