// The OpenCL backend's classes that more than one of its files uses.
#pragma once

#include <mutex>
#include <set>

#include "adapters/opencl/api.hpp"

namespace urr::adapters::opencl {

class Platform : public backend::Platform {
 public:
  explicit Platform(cl_platform_id platform) : id(platform), functions(platform) {}

  std::unique_ptr<backend::Context> create_context(
      std::span<backend::Device* const> members) override;

  cl_platform_id id;
  const Extensions functions;
  /// Memory comes from Intel's USM extension. Otherwise it is SVM.
  bool usm = false;
};

class Device : public backend::Device {
 public:
  Device(const Platform& owner, cl_device_id device);

  bool describe(ur_device_info_t property, const Answer& answer) override;
  backend::Clocks read_clocks() override;
  std::vector<std::unique_ptr<backend::Device>> partition(
      std::span<const ur_device_partition_property_t> properties) override;

  cl_device_id id() const { return device_.get(); }
  bool has(const std::string& extension) const;

  /// Zero if the driver does not know the property. OpenCL's numbers are little-endian here.
  std::uint64_t number(cl_device_info property) const;

 private:
  std::uint32_t usm_access(cl_device_info usm_property, cl_device_svm_capabilities svm_needs) const;

  const Platform& platform_;
  Owned<cl_device_id> device_;
  std::string extensions_;
};

template <class ClHandle>
class Wrapped : public backend::Resource {
 public:
  explicit Wrapped(Owned<ClHandle> handle) : handle_(std::move(handle)) {}

  static ClHandle from(void* resource) {
    return static_cast<Wrapped*>(static_cast<backend::Resource*>(resource))->handle_.get();
  }

 private:
  Owned<ClHandle> handle_;
};
using Image = Wrapped<cl_mem>;
using Sampler = Wrapped<cl_sampler>;

class Context : public backend::Context {
 public:
  Context(const Platform& owner, std::span<backend::Device* const> members);

  void* allocate(ur_usm_type_t type, backend::Device* device, std::size_t size) override;
  void free(void* memory, ur_usm_type_t type) override;
  std::unique_ptr<backend::Stream> create_stream(backend::Device& device, bool timed) override;
  std::unique_ptr<backend::Module> build(backend::Device& device,
                                         std::span<const backend::Source> sources,
                                         const std::string& link_options,
                                         std::string& log) override;
  std::unique_ptr<backend::Resource> create_image(ur_mem_flags_t flags,
                                                  const ur_image_format_t& format,
                                                  const ur_image_desc_t& shape,
                                                  void* host) override;
  std::unique_ptr<backend::Resource> create_sampler(const ur_sampler_desc_t& description) override;

  cl_context id() const { return context_.get(); }

  const Platform& platform;

  /// A kernel reaches only the SVM that it has been told of. Hold the mutex to read these.
  std::mutex svm_mutex;
  std::set<void*> svm_blocks;
  std::uint64_t svm_changes = 0;

 private:
  Owned<cl_context> context_;
};

/// Sets the arguments and enqueues, for a function of a module that Context::build made.
cl_int enqueue_launch(cl_command_queue queue, const backend::Launch& launch,
                      std::span<const cl_event> waits, cl_event* event);

}  // namespace urr::adapters::opencl
