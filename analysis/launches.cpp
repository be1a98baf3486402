#include "analysis/launches.hpp"

#include "support/text.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

void set_argument(Launch& launch, const ArgumentSetting& setting, CallId call) {
  if (setting.index >= launch.arguments.size()) launch.arguments.resize(setting.index + 1);
  Argument& argument = launch.arguments[setting.index];
  argument.kind = setting.kind;
  argument.call = call;
  argument.is_read_only = setting.memory_access == ur::mem_flag::read_only;
  argument.word = setting.word;
  argument.value.assign(setting.value.begin(), setting.value.end());
}

void set_sizes(std::array<std::uint64_t, 3>& sizes, std::span<const std::uint64_t> given,
               std::uint64_t otherwise) {
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = axis < given.size() ? given[axis] : otherwise;
  }
}

}  // namespace

void Launches::add(const trace::Call& call) {
  if (call.stamp.failed()) return;
  const Record& record = call.arguments;
  if (info(call.function()).role == Role::set_argument) {
    return set_argument(kernel(record.get(Field::hKernel)), argument_set_by(record), call.id);
  }
  switch (call.function()) {
    case Function::urProgramCreateWithIL:
    case Function::urProgramCreateWithBinary:
    case Function::urProgramCreateWithNativeHandle:
    case Function::urProgramLink:
    case Function::urProgramLinkExp: {
      Program program{call.id};
      for (const Handle part : record.array(Field::phPrograms)) {
        for (const ModuleKey& key : programs_[part].modules) {
          if (std::ranges::count(program.modules, key) == 0) program.modules.push_back(key);
        }
      }
      if (record.has(Field::pIL)) {
        ModuleKey& key = program.modules.emplace_back();
        for (const Extent& extent : record.array<Extent>(Field::pIL)) {
          key.emplace_back(extent.offset, extent.size);
        }
      }
      programs_[record.get(Field::phProgram)] = std::move(program);
      return;
    }
    case Function::urKernelCreate: {
      const Program& program = programs_[record.get(Field::hProgram)];
      kernels_[record.get(Field::phKernel)] = {
          &code_of(program, std::string(record.text(Field::pKernelName))), program.origin};
      return;
    }
    case Function::urKernelCreateWithNativeHandle:
      kernels_.erase(record.get(Field::phKernel));
      return;
    default: return;
  }
}

const Launch& Launches::launch_of(const trace::Call& launching) {
  const Record& call = launching.arguments;
  Launch& launch = kernel(call.get(Field::hKernel));
  for (std::size_t at = 0, count = count_carried_arguments(call); at < count; ++at) {
    set_argument(launch, carried_argument(call, at), launching.id);
  }
  const auto group_size = call.array(Field::pLocalWorkSize);
  set_sizes(launch.offset, call.array(Field::pGlobalWorkOffset), 0);
  set_sizes(launch.size, call.array(Field::pGlobalWorkSize), 1);
  set_sizes(launch.group_size, group_size, group_size.empty() ? 0 : 1);
  return launch;
}

void Launches::update(Launch& launch, const Record& change, CallId call) {
  if (const Handle other = change.get(Field::hNewKernel)) {
    launch.code = kernel(other).code;
    launch.program = kernel(other).program;
  }
  for (const ArgumentSetting& setting : arguments_updated_by(change)) {
    set_argument(launch, setting, call);
  }
  if (const auto offset = change.array(Field::pNewGlobalWorkOffset); !offset.empty()) {
    set_sizes(launch.offset, offset, 0);
  }
  const auto size = change.array(Field::pNewGlobalWorkSize);
  const auto group_size = change.array(Field::pNewLocalWorkSize);
  if (!size.empty()) set_sizes(launch.size, size, 1);
  if (!size.empty() || !group_size.empty()) {
    set_sizes(launch.group_size, group_size, group_size.empty() ? 0 : 1);
  }
}

const KernelCode& Launches::code_of(const Program& program, const std::string& name) {
  for (const ModuleKey& key : program.modules) {
    const Module& module = module_at(key);
    if (const auto found = module.find(name); found != module.end()) return found->second;
  }
  const auto [at, is_new] = without_spirv_.try_emplace(name);
  if (is_new) at->second = {demangle(name), {.name = name}};
  return at->second;
}

const Launches::Module& Launches::module_at(const ModuleKey& key) {
  const auto [at, is_new] = modules_.try_emplace(key);
  if (!is_new) return at->second;
  std::vector<Extent> extents;
  for (const auto& [offset, size] : key) extents.push_back({offset, size});
  const auto bytes = std::make_shared<const std::vector<std::byte>>(reader_->read(extents));
  try {
    for (const spirv::Kernel& facts : spirv::read_kernels(*bytes)) {
      at->second[facts.name] = {demangle(facts.name), facts, bytes};
    }
  } catch (const spirv::InvalidModule&) {
    at->second.clear();
  }
  return at->second;
}

Launch& Launches::kernel(Handle handle) {
  Launch& launch = kernels_[handle];
  if (launch.code == nullptr) launch.code = &code_of({}, "(native kernel)");
  return launch;
}

}  // namespace urr::analysis
