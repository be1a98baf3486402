// Which oneAPI release a loaded library belongs to. Releases change signatures under one version
// number, so this goes by names. schema/generator/binaries.py computes the same fingerprints.
#pragma once

#include <optional>
#include <string>

#include "schema/api.hpp"

namespace urr::runtime {

/// Takes a dlopen handle. Throws Unsupported for an unknown release.
const schema::Release& release_of_loader(void* loader);

struct EmbeddedLoader {
  const schema::Release* release;
  std::string path;
};
/// The loader that is linked into the library with this code in it, if one is. Throws Unsupported
/// for an unknown release.
std::optional<EmbeddedLoader> find_embedded_loader(const void* code);

}  // namespace urr::runtime
