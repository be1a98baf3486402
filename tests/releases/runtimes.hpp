// The oldest and the newest oneAPI release that urr knows, as scripts/test installs them.
#pragma once

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {

/// CMakeLists.txt says why a sanitized build needs the first folder.
inline Environment::value_type library_path(const std::string& folder) {
  return {"LD_LIBRARY_PATH", built("asan") + ":" + folder};
}

struct Installed {
  explicit Installed(const char* variable) {
    const char* given = std::getenv(variable);
    if (given == nullptr) SKIP(variable << " must name a runtime, as scripts/test makes it do");
    prefix = given;
    environment = {library_path(prefix + "/lib"), {"OCL_ICD_VENDORS", prefix + "/vendors"}};
  }
  std::string prefix;
  Environment environment;
};

inline Installed oldest() {
  return Installed("URR_TEST_OLDEST");
}
inline Installed newest() {
  return Installed("URR_TEST_NEWEST");
}

}  // namespace urr::tests
