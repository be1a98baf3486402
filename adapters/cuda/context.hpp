// A context over the primary contexts of its devices.
#pragma once

#include <map>
#include <mutex>

#include "adapters/cuda/device.hpp"
#include "adapters/translate/launch.hpp"

namespace urr::adapters::cuda {

class Context : public backend::Context {
 public:
  explicit Context(std::span<backend::Device* const> members);

  void* allocate(ur_usm_type_t type, backend::Device* device, std::size_t size) override;
  void* allocate_at(std::uint64_t address, ur_usm_type_t type, backend::Device* device,
                    std::size_t size) override;
  void free(void* memory, ur_usm_type_t type) override;
  std::unique_ptr<backend::Stream> create_stream(backend::Device& device, bool timed) override;
  std::unique_ptr<backend::Module> build(backend::Device& device,
                                         std::span<const backend::Source> sources,
                                         const std::string& link_options,
                                         std::string& log) override;

 private:
  Device& activate(backend::Device* device);
  void* allocate_managed(std::size_t size);

  std::vector<Device*> devices_;

  std::mutex managed_mutex_;
  std::map<void*, std::size_t> managed_;
  std::size_t managed_total_ = 0;
};

/// A stream keeps one, so that a launch allocates nothing.
struct LaunchScratch {
  std::vector<translate::Argument> arguments;
  translate::Launch plan;
};

/// For a function of a module that Context::build made. The device must be active.
void launch_kernel(CUstream stream, const backend::Launch& launch, LaunchScratch& scratch);

}  // namespace urr::adapters::cuda
