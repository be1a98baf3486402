#include "replay/programs.hpp"

#include <algorithm>

#include "adapters/core/build_options.hpp"
#include "replay/bounds.hpp"
#include "replay/build_options.hpp"
#include "support/text.hpp"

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

void Programs::check_binary_fits(Handle recorded_device, CodeFormat kind) const {
  const auto found = context_->devices.find(recorded_device);
  if (found == context_->devices.end()) return;
  const auto& [recorded, device] = found->second;
  if (recorded.backend == device.about.backend && recorded.name == device.about.name) return;
  // Whether it suits this GPU's architecture is for the driver to say.
  if (is_for_backend(kind, device.about.backend)) return;
  throw Unsupported(
      "it loads a native binary for {} ({}), which {} ({}) cannot run; replay on such a device, or "
      "record a build that has SPIR-V, with SYCL_CACHE_PERSISTENT unset",
      recorded.name, backend_name(recorded.backend), device.selector(), device.about.name);
}

/// A size that the device lacks is passed over here, and noted when the kernel is made.
void Programs::set_sub_group_sizes(Handle program, Bytes module) const {
  const auto set = context_->choice.backend.extensions.set_sub_group_size;
  if (set == nullptr) return;
  for (const auto& [kernel, size] : sub_groups_.sizes_in(module)) {
    set(pointer_to(program), kernel.c_str(), size, sub_groups_.by_row());
  }
}

void Programs::check_sub_group_size(const fb::Kernel& note) {
  if (has_noted_sub_groups_ || note.sub_group_size() == 0) return;
  const Device& device = context_->choice.fallback;
  const auto size = context_->runtime.query<std::uint32_t>(
      Function::urKernelGetSubGroupInfo,
      {{Field::hKernel, context_->objects.resolve(HandleType::kernel, note.handle())},
       {Field::hDevice, device.handle},
       {Field::propName, ur::kernel_sub_group_info::max_sub_group_size}});
  if (size.value_or(0) == 0 || size == note.sub_group_size()) return;
  has_noted_sub_groups_ = true;
  context_->board.add_caveat(
      context_->board.issuing.call,
      format("kernel \"{}\" had sub-groups of {} when recorded, but has {} on {}; results that "
             "depend on that size differ, in later kernels too",
             demangle(trace::text_of(note.name())), note.sub_group_size(), size.value_or(0),
             device.selector()));
}

void Programs::create(const Call& call) {
  check_metadata(call.arguments);
  const auto codes = code_of(context_->reader, call.arguments);
  const auto devices = call.arguments.array(Field::phDevices);
  for (std::size_t index = 0; index < std::min(devices.size(), codes.size()); ++index) {
    check_binary_fits(devices[index], format_of(codes[index]));
  }
  context_->repeat(call);
  outdated_.erase(call.arguments.get(Field::phProgram));
  const Handle program = context_->live(HandleType::program, call, Field::phProgram);
  contexts_[program] = context_->live(HandleType::context, call, Field::hContext);
  if (!codes.empty()) set_sub_group_sizes(program, codes.front());
}

void Programs::add_translation(const fb::Translation& note) {
  if (context_->choice.backend.extensions.offer_translation == nullptr) return;
  translations_.push_back(context_->reader.read(extents_of(note)));
}

void Programs::outdate_translations(const Call& set_constants) {
  if (const Handle program = set_constants.arguments.get(Field::hProgram))
    outdated_.insert(program);
}

bool Programs::is_outdated(const Call& build) const {
  const auto holds = [&](Handle program) { return outdated_.contains(program); };
  return holds(build.arguments.get(Field::hProgram)) ||
         std::ranges::any_of(build.arguments.array(Field::phPrograms), holds);
}

Result Programs::issue_with_translations(const Invocation& invocation) const {
  const auto offer = context_->choice.backend.extensions.offer_translation;
  for (const auto& bundle : translations_) offer(bundle.data(), bundle.size());
  const Result result = context_->issue(invocation);
  if (!translations_.empty()) offer(nullptr, 0);
  return result;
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
  const bool leaves_level_zero = std::ranges::any_of(context_->devices, [](const auto& item) {
    return item.second.first.backend == ur::backend::level_zero &&
           item.second.second.about.backend == ur::backend::opencl;
  });
  const auto [kept, warning] = vet_build_options(call.arguments.text(Field::pOptions));
  if (!warning.empty()) context_->board.add_caveat(call.id, warning);
  const std::string options = leaves_level_zero ? adapters::options_for_opencl(kept) : kept;
  const bool has_other_options = leaves_level_zero || !warning.empty();
  std::optional<Invocation> invocation;
  invocation.emplace(context_->release, call.function(), call.arguments, context_->objects);
  if (has_other_options) invocation->set({Field::pOptions, options.c_str()});
  remove_repeated_devices(*invocation);
  const bool outdated = is_outdated(call);
  const bool passes_over_translation = outdated && !translations_.empty();
  if (outdated) translations_.clear();
  if (const Handle linked = call.arguments.get(Field::phProgram)) {
    outdated_.erase(linked);
    if (outdated) outdated_.insert(linked);
  }
  Result result = issue_with_translations(*invocation);
  if (is_missing(result) && plain_form(call.function()) != call.function()) {
    static constexpr std::array<Rename, 2> no_devices{{{Field::numDevices}, {Field::phDevices}}};
    invocation.emplace(context_->release, plain_form(call.function()), call.arguments,
                       context_->objects, no_devices);
    invocation->set({Field::hContext, context});
    if (has_other_options) invocation->set({Field::pOptions, options.c_str()});
    result = issue_with_translations(*invocation);
  }
  translations_.clear();

  const Handle built = program | invocation->pointee(Field::phProgram);
  if (result != ur::result::success) {
    const std::string log =
        (warning.empty() ? "" : format("replay {}; ", warning)) + build_log(built, context);
    if (passes_over_translation) {
      throw Unsupported(
          "a specialisation constant holds a pointer that has moved, so no stored translation "
          "serves, and the program does not build on {}: {}",
          context_->choice.fallback.selector(), log);
    }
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
