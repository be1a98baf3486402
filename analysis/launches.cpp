#include "analysis/launches.hpp"

#include "support/text.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

using Kind = Argument::Kind;

/// No device takes more, and a damaged index must not exhaust memory.
constexpr std::uint64_t max_arguments = 1 << 16;

/// `source` is a call that sets an argument, or the like within an update.
void set_argument(Launch& launch, const Record& source, Kind kind, Field field, CallId call) {
  const std::uint64_t index = std::min(source.get(Field::argIndex), max_arguments);
  if (index >= launch.arguments.size()) launch.arguments.resize(index + 1);
  Argument& argument = launch.arguments[index];
  argument.kind = kind;
  argument.call = call;
  argument.is_read_only =
      kind == Kind::mem &&
      source.child(Field::pProperties).get(Field::memoryAccess) == ur::mem_flag::read_only;
  argument.word = kind == Kind::value ? 0 : source.get(field);
  const Bytes value = kind == Kind::value ? source.array<std::byte>(field) : Bytes();
  argument.value.assign(value.begin(), value.end());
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
  const auto set = [&](Kind kind, Field field) {
    set_argument(kernel(record.get(Field::hKernel)), record, kind, field, call.id);
  };
  switch (call.function()) {
    case Function::urKernelSetArgValue: return set(Kind::value, Field::pArgValue);
    case Function::urKernelSetArgPointer: return set(Kind::pointer, Field::pArgValue);
    case Function::urKernelSetArgMemObj: return set(Kind::mem, Field::hArgValue);
    case Function::urKernelSetArgLocal: return set(Kind::local, Field::argSize);
    case Function::urKernelSetArgSampler: return set(Kind::sampler, Field::hArgValue);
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

const Launch& Launches::launch_of(const Record& call) {
  Launch& launch = kernel(call.get(Field::hKernel));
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
  for (const Record& item : change.children(Field::pNewMemObjArgList)) {
    set_argument(launch, item, Kind::mem, Field::hNewMemObjArg, call);
  }
  for (const Record& item : change.children(Field::pNewPointerArgList)) {
    set_argument(launch, item, Kind::pointer, Field::pNewPointerArg, call);
  }
  for (const Record& item : change.children(Field::pNewValueArgList)) {
    set_argument(launch, item, Kind::value, Field::pNewValueArg, call);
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
