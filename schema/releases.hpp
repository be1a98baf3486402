#pragma once

#include <algorithm>

#include "schema/api.hpp"
#include "support/error.hpp"

namespace urr::schema {

inline const Release& release_named(std::string_view name) {
  const auto found = std::ranges::find(api.releases, name, &Release::name);
  if (found == api.releases.end()) throw Error("urr does not know oneAPI {}", name);
  return *found;
}

/// The release whose signatures urr's own adapters have.
inline const Release& builtin_release() {
  return release_named("2025.3");
}

}  // namespace urr::schema
