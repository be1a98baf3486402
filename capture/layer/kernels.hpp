#pragma once

#include <unordered_map>

#include "capture/layer/call.hpp"
#include "capture/layer/memory.hpp"
#include "schema/launch_forms.hpp"
#include "spirv/kernels.hpp"

namespace urr::capture {

/// A kernel with its arguments as they stand.
struct Kernel {
  struct Argument {
    Address pointer = 0;
    Handle mem = 0;
    std::vector<std::byte> value;
  };

  /// Without SPIR-V, it allows for anything.
  std::shared_ptr<const spirv::Kernel> facts;
  std::vector<Argument> arguments;

  /// Whether the layer has asked where the program launches it.
  bool is_located = false;

  void set(const ArgumentSetting& setting);
  /// Adds what the kernel's arguments reach.
  void add_to(Access& access, Memory& memory) const;
};

/// Programs and their kernels. The caller holds the session's lock.
class Kernels {
 public:
  using Facts = std::unordered_map<std::string, std::shared_ptr<const spirv::Kernel>>;

  /// Needs no lock. Bytes that are not valid SPIR-V give no facts.
  static Facts read_facts(Bytes module);

  void add_program(Handle program, Facts facts) { programs_[program] = std::move(facts); }
  void link(Handle program, std::span<const Handle> parts);
  const Kernel& add_kernel(Handle kernel, Handle program, const std::string& name);
  /// A kernel that was not made through UR gets an entry that allows for anything.
  Kernel& find(Handle kernel);
  void set_argument(const Record& call);
  /// Sets the arguments that the launch carries.
  Kernel& launched_by(const Record& launch);

 private:
  std::unordered_map<Handle, Facts> programs_;
  std::unordered_map<Handle, Kernel> kernels_;
  std::pair<Handle, Kernel*> last_{};
};

/// Writes the Kernel note for a kernel that was just made.
void announce_kernel(Journal& journal, const runtime::Runtime& runtime, Handle program,
                     Handle kernel, const spirv::Kernel& facts);

}  // namespace urr::capture
