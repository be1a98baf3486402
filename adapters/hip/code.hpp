// Loads code objects and offload bundles.
#pragma once

#include "adapters/gpu/driver.hpp"

namespace urr::adapters::hip {

/// See gpu::Driver. `gpu` is the active GPU's architecture, with its features.
std::unique_ptr<gpu::Code> load_code(const std::string& binary, const std::string& gpu);

}  // namespace urr::adapters::hip
