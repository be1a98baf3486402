#pragma once

#include "replay/commands.hpp"
#include "replay/launch_call.hpp"

namespace urr::replay {

/// An argument as it is passed now, with live handles and relocated pointers.
struct KernelArgument {
  ArgumentKind kind = ArgumentKind::unset;
  std::uint32_t index = 0;
  /// The pointer, the handle, or the size of local memory.
  std::uint64_t word = 0;
  std::vector<std::byte> value;
  std::uint32_t memory_access = 0;
};

struct Kernel {
  Handle live = 0;
  std::uint32_t name = no_kernel;
  std::vector<fb::PointerPlace> pointers;
  bool may_wait_for_host = true;
  std::map<std::uint32_t, KernelArgument> arguments;
  /// The runtime's copy of the arguments is not this one.
  bool has_other_arguments = false;
};

/// Kernels, their arguments and their launches.
class Kernels {
 public:
  Kernels(Context& context, Commands& commands);

  void create(const Call& call);
  void describe(const fb::Kernel& note);
  void set_argument(const Call& call);
  void set_execution_info(const Call& call);
  /// Specialisation constants, of a kernel or a program.
  /// Returns whether a value held a pointer that has moved.
  bool set_constants(const Call& call);
  void launch(const Call& call);

  Kernel& find(Handle recorded);
  /// Note arguments without passing them.
  KernelArgument& read_argument(Kernel& kernel, const ArgumentSetting& setting);
  void read_carried_arguments(Kernel& kernel, const Record& launch);
  /// Passes the arguments of an earlier copy of a kernel, for a launch that is issued next. The
  /// kernel's own next launch restores its own.
  void pass_snapshot(const Kernel& snapshot, const Native& launch);

 private:
  void pass(Handle kernel, const KernelArgument& argument) const;
  void put_into(const Native& launch, const Kernel& kernel);

  Context* context_;
  Commands* commands_;
  std::unordered_map<std::string, std::uint32_t> names_;
  std::unordered_map<Handle, Kernel> kernels_;
  /// The array of arguments that the latest launch carried.
  std::vector<std::uint64_t> carried_;

  /// A loop makes the same calls again and again. Each holds until a handle in it is rebound.
  struct LastKernel {
    std::uint64_t bindings = 0;
    Handle recorded = 0;
    Kernel* kernel = nullptr;
  } last_kernel_;
  struct LastLaunch {
    std::uint64_t bindings = 0;
    std::vector<std::byte> record;
    std::optional<Invocation> invocation;
    Handle kernel = 0;
    Handle queue = 0;
    bool has_event = false;
    bool carries_arguments = false;
  } last_launch_;
};

}  // namespace urr::replay
