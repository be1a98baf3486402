// Kernels, their arguments, and the checks before a launch.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "adapters/core/program.hpp"

namespace urr::adapters {

/// `offset` and `local` may be null.
backend::Range make_range(std::uint32_t dimensions, const std::size_t* offset,
                          const std::size_t* global, const std::size_t* local);

/// The values of a kernel's parameters. A command buffer keeps a copy per launch.
class Arguments {
 public:
  /// `declared` may be empty, and otherwise outlives this.
  void reset(std::size_t count, std::span<const spirv::Parameter> declared);

  void set_value(std::uint32_t index, const void* value, std::size_t size);
  void set_pointer(std::uint32_t index, const void* pointer);
  void set_local(std::uint32_t index, std::size_t size);
  /// The handle may be null.
  void set_memory(std::uint32_t index, ur_mem_handle_t handle);
  void set_sampler(std::uint32_t index, ur_sampler_handle_t handle);

  std::span<const backend::Argument> values() const { return values_; }
  /// The buffer, image or sampler of each argument, or null. As in OpenCL, none is retained.
  std::span<Object* const> objects() const { return objects_; }

 private:
  backend::Argument& assign(std::uint32_t index, backend::Argument::Kind kind,
                            Object* object = nullptr);

  std::span<const spirv::Parameter> declared_;
  std::vector<backend::Argument> values_;
  std::vector<Object*> objects_;
};

class Kernel : public Handle<Kernel, ur_kernel_handle_t> {
 public:
  Kernel(Program& owner, const std::string& kernel_name);
  ~Kernel() override;

  backend::Function& function(const Device& device) const;
  const backend::FunctionInfo& any_info() const { return targets_.front().function->info; }

  /// Checks that the launch can run. The result refers to `values`.
  backend::Launch launch(const Context& context, const Device& device, backend::Range range,
                         const Arguments& values) const;

  /// The work-group size for a launch that names none.
  backend::Size3 suggest_local_size(const Device& device, const backend::Range& range) const;

  const Ref<Program> program;
  const std::string name;
  spirv::Kernel declared;

  /// Guards the arguments.
  std::mutex mutex;
  Arguments arguments;

 private:
  struct Target {
    const Device* device;
    std::shared_ptr<backend::Module> module;
    std::unique_ptr<backend::Function> function;
  };

  [[noreturn]] void refuse(ur_result_t result, const std::string& reason) const;
  void check_local_size(const backend::Size3& local, const backend::FunctionInfo& info) const;

  std::vector<Target> targets_;
};

}  // namespace urr::adapters
