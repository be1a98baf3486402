// Kernels as a trace shows them: their code, and their arguments as they stand.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "schema/launch_forms.hpp"
#include "spirv/kernels.hpp"
#include "trace/reader.hpp"

namespace urr::analysis {

/// One kernel of one module, however many handles it has.
struct KernelCode {
  /// Demangled. facts.name is as the program spelt it.
  std::string name;
  /// Without SPIR-V, it has no parameters and allows for anything.
  spirv::Kernel facts;
  /// Null where there is none.
  std::shared_ptr<const std::vector<std::byte>> spirv;
};

struct Argument {
  using Kind = schema::ArgumentKind;

  Kind kind = Kind::unset;
  /// The program declared that the kernel only reads this buffer or image.
  bool is_read_only = false;
  /// The call that set it.
  CallId call{};
  /// The address, the handle, or the size of local memory.
  std::uint64_t word = 0;
  std::vector<std::byte> value;
};

/// A kernel with its arguments, and the range of its latest launch, x first.
struct Launch {
  const KernelCode* code = nullptr;
  /// The call that made the kernel's program.
  CallId program{};
  std::vector<Argument> arguments;
  std::array<std::uint64_t, 3> offset{};
  std::array<std::uint64_t, 3> size{};
  /// Zeros where the runtime chose it.
  std::array<std::uint64_t, 3> group_size{};
};

/// Must see each call in order. It reads a module's SPIR-V when its first kernel is made.
class Launches {
 public:
  explicit Launches(trace::Reader& reader) : reader_(&reader) {}

  /// Follows the calls that make programs and kernels and that set arguments. Throws Damaged.
  void add(const trace::Call& call);
  /// For a call that launches or appends a kernel. Valid until that kernel's handle is reused.
  const Launch& launch_of(const trace::Call& launching);
  /// Applies an element of pUpdateKernelLaunch to a command buffer's copy of a launch.
  void update(Launch& launch, const schema::Record& change, CallId call);
  /// The call that made a program.
  CallId origin_of(Handle program) { return programs_[program].origin; }

 private:
  /// The extents of a module, which name its contents.
  using ModuleKey = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
  using Module = std::unordered_map<std::string, KernelCode>;
  struct Program {
    CallId origin{};
    std::vector<ModuleKey> modules;
  };

  const KernelCode& code_of(const Program& program, const std::string& name);
  const Module& module_at(const ModuleKey& key);
  Launch& kernel(Handle handle);

  trace::Reader* reader_;
  std::map<ModuleKey, Module> modules_;
  Module without_spirv_;
  std::unordered_map<Handle, Program> programs_;
  std::unordered_map<Handle, Launch> kernels_;
};

}  // namespace urr::analysis
