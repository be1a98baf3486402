// For the backends whose drivers take SPIR-V. The core has found each module well formed.
#pragma once

#include "adapters/core/backend.hpp"

namespace urr::adapters {

/// Returns the module in the host's byte order, with two changes:
/// - It adds the sub-group sizes asked for, since the drivers have no other way to ask.
/// - It removes SPV_INTEL_kernel_attributes' limits, for which Intel's CPU runtime refuses the
///   whole module. The core sees to it that launches keep to the largest work-group size.
std::vector<std::uint32_t> prepare_spirv(const backend::Source& source);

/// The ids of a prepared module's specialisation constants, each once.
std::vector<std::uint32_t> constant_ids(std::span<const std::uint32_t> module);

}  // namespace urr::adapters
