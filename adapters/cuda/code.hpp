// Loads and links PTX, cubins and fatbins.
#pragma once

#include "adapters/cuda/api.hpp"
#include "adapters/gpu/driver.hpp"

namespace urr::adapters::cuda {

/// See gpu::Driver. `local_bytes` is the most that a work-group can have on the active GPU.
std::unique_ptr<gpu::Code> load_code(const std::string& code, int local_bytes, std::string& log);
std::string link_code(std::span<const std::string> binaries, std::string& log);

}  // namespace urr::adapters::cuda
