// What differs from one GPU architecture to another. The rest of the compiler, and the builtin
// library above library/target.hpp, serve every target.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace llvm {
class Argument;
class CallBase;
class Function;
class LLVMContext;
class Module;
class Type;
}  // namespace llvm

namespace urr::translate {

/// NVPTX and AMDGPU number these three alike.
inline constexpr unsigned flat_space = 0;
inline constexpr unsigned global_space = 1;
inline constexpr unsigned local_space = 3;

class Target {
 public:
  virtual ~Target() = default;

  virtual std::uint32_t warp_size() const = 0;
  /// A kernel with more local variables than this keeps them in dynamic shared memory.
  virtual std::uint32_t max_static_local_bytes() const = 0;

  /// Gives a module this target's triple and data layout.
  virtual void adopt(llvm::Module& module) const = 0;
  /// The builtin library, and the vendor's libraries that it calls. All are loaded lazily.
  virtual std::unique_ptr<llvm::Module> load_builtins(llvm::LLVMContext& context) const = 0;
  virtual std::vector<std::unique_ptr<llvm::Module>> load_vendor_libraries(
      llvm::LLVMContext& context) const = 0;
  /// Whether the driver defines this function when it loads the code.
  virtual bool driver_provides(std::string_view function) const = 0;

  /// Entries take structs and vectors as a pointer of this type to their place in the parameters.
  virtual llvm::Type* aggregate_pointer(llvm::LLVMContext& context) const = 0;
  virtual void pass_aggregate(llvm::Argument& argument, std::uint32_t size,
                              std::uint32_t alignment) const = 0;
  /// Makes a function a kernel. max_threads is zero if the work-group size is not bounded.
  virtual void mark_entry(llvm::Function& entry, std::uint32_t max_threads) const = 0;

  /// Whether the call is target::active_lanes() of library/target.hpp.
  virtual bool reads_active_lanes(const llvm::CallBase& call) const = 0;
  /// Whether the call reads something that is the same in all of a work-group, such as its id.
  virtual bool reads_group_property(const llvm::CallBase& call) const = 0;

  /// Runs a pipeline, written as for LLVM's opt.
  virtual void run_passes(llvm::Module& module, const std::string& pipeline) const = 0;
  virtual std::string emit(llvm::Module& module, std::uint32_t parameter_bytes) const = 0;
};

/// From a name such as "cuda:sm_90". Throws TranslationError.
std::unique_ptr<Target> make_target(const std::string& name);

}  // namespace urr::translate
