// Finds the files that the translator needs at run time.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "adapters/translate/client.hpp"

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
                         ", which is no longer at " + configured.string() + "; name it in " +
                         variable);
}

}  // namespace urr::translate
