// Programs and kernels: translated SPIR-V, or code that another compiler made for the GPU.
#pragma once

#include "adapters/gpu/driver.hpp"

namespace urr::adapters::gpu {

/// See backend::Context::build. The GPU must be active.
std::unique_ptr<backend::Module> build_module(Driver& driver,
                                              std::span<const backend::Source> sources,
                                              std::string& log);

/// A stream keeps one, so that a launch allocates nothing.
struct LaunchScratch {
  std::vector<translate::Argument> arguments;
  translate::Launch plan;
};

/// For a function of a module that build_module made. The GPU must be active.
void launch_kernel(StreamHandle stream, const backend::Launch& launch, LaunchScratch& scratch);

}  // namespace urr::adapters::gpu
