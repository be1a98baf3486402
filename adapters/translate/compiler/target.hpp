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

/// A kernel with more local variables than this keeps them in dynamic shared memory. PTX allows
/// 48 KiB, and the collectives' scratch takes up to 8.
inline constexpr std::uint32_t max_static_local_bytes = 39 * 1024;

/// In LLVM's terms.
struct Machine {
  const char* triple;
  std::string processor;
  const char* features;
};

class Target {
 public:
  virtual ~Target() = default;

  virtual std::uint32_t warp_size() const = 0;

  /// Gives a module this target's triple and data layout.
  void adopt(llvm::Module& module) const;
  /// The builtin library, and the vendor's libraries that it calls. All are loaded lazily.
  std::unique_ptr<llvm::Module> load_builtins(llvm::LLVMContext& context) const;
  virtual std::vector<std::unique_ptr<llvm::Module>> load_vendor_libraries(
      llvm::LLVMContext& context) const = 0;
  /// Whether the driver defines this function when it loads the code.
  virtual bool driver_provides(std::string_view function) const = 0;

  /// Entries take structs and vectors as a pointer of this type to their place in the parameters.
  virtual llvm::Type* aggregate_pointer(llvm::LLVMContext& context) const = 0;
  virtual void pass_aggregate(llvm::Argument& argument, llvm::Type* bytes) const = 0;
  /// Makes a function a kernel. max_threads is zero if the work-group size is not bounded.
  virtual void mark_entry(llvm::Function& entry, std::uint32_t max_threads) const = 0;

  /// Whether the call is target::active_lanes() of library/target.hpp, and may name too few.
  virtual bool reads_active_lanes(const llvm::CallBase& call) const = 0;
  /// Whether the call reads something that is the same in all of a work-group, such as its id.
  virtual bool reads_group_property(const llvm::CallBase& call) const = 0;

  /// Changes what the target cannot take as it is, once the entries are built.
  virtual void prepare(llvm::Module& /*module*/) const {}
  /// Runs a pipeline, written as for LLVM's opt.
  void run_passes(llvm::Module& module, const std::string& pipeline) const;
  virtual std::string emit(llvm::Module& module, std::uint32_t parameter_bytes) const = 0;

 private:
  virtual Machine machine() const = 0;
  /// The bitcode of the builtin library.
  virtual std::string_view builtins() const = 0;
};

/// From a name such as "cuda:sm_90". Throws TranslationError.
std::unique_ptr<Target> make_target(const std::string& name);

// For the targets themselves.

std::unique_ptr<Target> make_cuda_target(const std::string& name);
std::unique_ptr<Target> make_hip_target(const std::string& name);

std::unique_ptr<llvm::Module> load_library(const std::string& path, llvm::LLVMContext& context);

enum class CodeKind { assembly, object };
std::string generate_code(llvm::Module& module, const Machine& machine, CodeKind kind);

}  // namespace urr::translate
