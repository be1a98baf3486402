#include "replay/programs.hpp"

#include <algorithm>

namespace urr::replay {
namespace {

/// The form for all of a context's devices, which is the only one that some adapters have.
Function plain_form(Function function) {
  switch (function) {
    case Function::urProgramBuildExp: return Function::urProgramBuild;
    case Function::urProgramCompileExp: return Function::urProgramCompile;
    case Function::urProgramLinkExp: return Function::urProgramLink;
    default: return function;
  }
}

}  // namespace

void Programs::check_binary_fits(Handle recorded_device) const {
  const auto found = context_->devices.find(recorded_device);
  if (found == context_->devices.end()) return;
  const auto& [recorded, device] = found->second;
  if (recorded.backend == device.about.backend && recorded.name == device.about.name) return;
  throw Unsupported(
      "it loads a native binary for {} ({}), which {} ({}) cannot run; replay on such a device, or "
      "record a build that has SPIR-V, with SYCL_CACHE_PERSISTENT unset",
      recorded.name, backend_name(recorded.backend), device.selector(), device.about.name);
}

void Programs::create(const Call& call) {
  for (const Handle device : call.arguments.array(Field::phDevices)) check_binary_fits(device);
  context_->repeat(call);
  contexts_[context_->live(HandleType::program, call, Field::phProgram)] =
      context_->live(HandleType::context, call, Field::hContext);
}

std::string Programs::build_log(Handle program, Handle context) const {
  const auto& devices = context_->context_devices[context];
  if (program == 0 || devices.empty()) return {};
  return context_->runtime.query_text(Function::urProgramGetBuildInfo,
                                      {{Field::hProgram, program},
                                       {Field::hDevice, devices.front()},
                                       {Field::propName, ur::program_build_info::log}});
}

void Programs::build(const Call& call) {
  const Handle program = context_->live(HandleType::program, call, Field::hProgram);
  const Handle context = program != 0 ? contexts_[program]
                                      : context_->live(HandleType::context, call, Field::hContext);
  std::optional<Invocation> invocation;
  invocation.emplace(context_->release, call.function(), call.arguments, context_->objects);
  remove_repeated_devices(*invocation);
  Result result = context_->issue(*invocation);
  if (is_missing(result) && plain_form(call.function()) != call.function()) {
    static constexpr std::array<Rename, 2> no_devices{{{Field::numDevices}, {Field::phDevices}}};
    invocation.emplace(context_->release, plain_form(call.function()), call.arguments,
                       context_->objects, no_devices);
    invocation->set({Field::hContext, context});
    result = context_->issue(*invocation);
  }

  const Handle built = program | invocation->pointee(Field::phProgram);
  if (result != ur::result::success) {
    const std::string log = build_log(built, context);
    const auto is_recorded_device = [](const auto& item) {
      return item.second.first.name == item.second.second.about.name;
    };
    if (std::ranges::all_of(context_->devices, is_recorded_device)) context_->check(result, log);
    throw Unsupported("the program does not build on {} ({}): {}",
                      context_->choice.fallback.selector(), result_name(result), log);
  }
  context_->objects.bind_outputs(call.arguments, *invocation);
  contexts_[built] = context;
}

}  // namespace urr::replay
