// The platform, and contexts with their memory.
#include <cstdlib>
#include <string_view>

#include "adapters/gpu/module.hpp"
#include "adapters/gpu/stream.hpp"

namespace urr::adapters::gpu {
namespace {

class Context : public backend::Context {
 public:
  explicit Context(std::span<backend::Device* const> members) {
    for (auto* member : members) drivers_.push_back(&activate(member));
    // A driver's free waits for one device at most, and unmapping waits for nothing.
    abilities = {.rows = true, .free_waits = false, .max_pattern = 4, .alignment = 256};
  }

  void* allocate(ur_usm_type_t type, backend::Device* device, std::size_t size) override {
    Driver& driver = activate(device);
    if (type != UR_USM_TYPE_SHARED || driver.is_pinned(type)) return driver.allocate(type, size);

    // A driver grants more managed memory than the GPU has, and using it can hang the GPU. What
    // has been granted may not have moved there yet, so it counts against what is free.
    const std::lock_guard lock(managed_mutex_);
    require(managed_total_ + size <= driver.free_bytes(), UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "the shared memory asked for is more than the GPU has free");
    void* memory = driver.allocate(type, size);
    managed_total_ += managed_[memory] = size;
    return memory;
  }

  void* allocate_at(std::uint64_t address, ur_usm_type_t type, backend::Device* device,
                    std::size_t size) override {
    return activate(device).allocate_at(address, type, size, drivers_);
  }

  void free(void* memory, ur_usm_type_t type) override {
    if (type == UR_USM_TYPE_SHARED) {
      const std::lock_guard lock(managed_mutex_);
      if (const auto managed = managed_.extract(memory)) managed_total_ -= managed.mapped();
    }
    activate(nullptr).free(memory, type);
  }

  std::unique_ptr<backend::Stream> create_stream(backend::Device& device, bool timed) override {
    return make_stream(static_cast<Device&>(device), timed);
  }

  // The options are for OpenCL's compiler. None of them changes what SPIR-V means.
  std::unique_ptr<backend::Module> build(backend::Device& device,
                                         std::span<const backend::Source> sources,
                                         const std::string& /*link_options*/,
                                         std::string& log) override {
    return build_module(activate(&device), sources, log);
  }

 private:
  Driver& activate(backend::Device* device) {
    Driver& chosen = device ? static_cast<Device*>(device)->driver() : *drivers_.front();
    chosen.activate();
    return chosen;
  }

  std::vector<Driver*> drivers_;

  std::mutex managed_mutex_;
  std::map<void*, std::size_t> managed_;
  std::size_t managed_total_ = 0;
};

class Platform : public backend::Platform {
 public:
  std::unique_ptr<backend::Context> create_context(
      std::span<backend::Device* const> members) override {
    return std::make_unique<Context>(members);
  }
};

}  // namespace

std::vector<std::unique_ptr<backend::Platform>> make_platforms(
    const std::string& api, std::vector<std::unique_ptr<Driver>> drivers) {
  std::vector<std::unique_ptr<backend::Platform>> platforms;
  backend::Platform& platform = *platforms.emplace_back(std::make_unique<Platform>());
  // SYCL hides an OpenCL platform whose name holds "NVIDIA CUDA".
  platform.name = "urr on " + api;
  platform.vendor = drivers.front()->properties.vendor;
  platform.version = drivers.front()->properties.driver_version;
  for (auto& driver : drivers) {
    platform.devices.push_back(std::make_unique<Device>(std::move(driver)));
  }
  return platforms;
}

ur_backend_t identity(bool under_loader, ur_backend_t own, const char* variable, const char* name) {
  const char* chosen = std::getenv(variable);
  return (chosen ? std::string_view(chosen) == name : !under_loader) ? own : UR_BACKEND_OPENCL;
}

}  // namespace urr::adapters::gpu
