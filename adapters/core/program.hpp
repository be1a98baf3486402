// Programs. Compiling only notes the options: the backend does all its work at build or link.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "adapters/core/context.hpp"

namespace urr::adapters {

class Program : public Handle<Program, ur_program_handle_t> {
 public:
  /// The program as one device has it.
  struct Target {
    Device* device;
    std::vector<backend::Source> sources;
    std::shared_ptr<backend::Module> module;
    ur_program_build_status_t status = UR_PROGRAM_BUILD_STATUS_NONE;
    std::string options;
    std::string log;
  };

  explicit Program(Context& owner) : context(&owner) {}
  ~Program() override;

  void add_source(Device& device, std::shared_ptr<const backend::Bytes> code);
  /// Reads what SYCL says about the kernels of a native binary.
  void add_metadata(const ur_program_properties_t* properties);

  void set_constants(std::span<const ur_specialization_constant_info_t> constants);
  void set_sub_group_size(const std::string& kernel, std::uint32_t size, bool by_row);

  /// An empty list of devices means all of the program's.
  void compile(std::span<Device* const> devices, const std::string& options);
  void build(std::span<Device* const> devices, const std::string& options);
  void link(std::span<Device* const> devices, std::span<Program* const> inputs,
            const std::string& options);

  std::span<std::byte> global(Device& device, const std::string& name);

  /// Throws if the program is not for this device. The caller holds the mutex.
  Target& target(const Device& device);

  const Ref<Context> context;

  std::mutex mutex;
  std::vector<Target> targets;
  /// What is known of the kernels, from SPIR-V or from metadata.
  std::map<std::string, spirv::Kernel> declared;

 private:
  std::vector<Target*> select(std::span<Device* const> devices);
  void build_target(Target& target, const std::string& link_options);

  /// From the name that the host uses to the one in a native binary.
  std::map<std::string, std::string> global_names_;
};

}  // namespace urr::adapters
