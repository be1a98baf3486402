#include "reproduce/cpp.hpp"

#include "analysis/selection.hpp"
#include "replay/build_options.hpp"
#include "replay/device_code.hpp"
#include "reproduce/cpp_memory.hpp"
#include "trace/completions.hpp"

namespace urr::reproduce {
namespace {

using namespace schema;
using Block = CppMemory::Block;

std::string_view table_of(HandleType type) {
  std::string_view name = name_of(type);
  if (name.starts_with("exp_")) name.remove_prefix(4);
  return name;
}

class Exporter final : CppNames {
 public:
  Exporter(trace::Reader& reader, const CppOptions& options, Folder& folder,
           const std::function<void()>& step)
      : reader_(&reader),
        options_(&options),
        files_(reader, folder),
        state_(Source::of(reader)),
        memory_(state_, files_, find_shapes(reader, step)) {
    const auto& calls = reader.summary().function_calls;
    has_graphs_ = calls[static_cast<int>(Function::urCommandBufferCreateExp)] != 0;
    if (has_graphs_) graph_spans_ = find_graph_spans(reader, step);
  }

  bool visit(const trace::Call& call) try {
    const CallId original = origins_.take();
    if (!options_->shows_original_calls || original != CallId::none) {
      here_ = number(options_->shows_original_calls ? original : call.id);
    }
    if (options_->shows_original_calls) shown_.push_back(here_);
    const FunctionInfo& about = info(call.function());
    const fb::Problem* obstacle = reader_->summary().obstacle();
    if (obstacle != nullptr && obstacle->call() == number(call.id)) {
      throw Unsupported("{}", obstacle->reason()->string_view());
    }
    // A free has lost its allocation once the state has seen it.
    const Memory* freed = about.role == Role::free
                              ? state_.accesses().find(call.arguments.get(Field::pMem))
                              : nullptr;
    const Command* command = state_.add(call);
    if (about.function_class == FunctionClass::query) return true;
    if (call.stamp.failed()) {
      files_.line("// Call {}, {}, failed with {}.", here_, about.table.name,
                  result_name(*call.stamp.result));
    } else if (about.function_class == FunctionClass::unreplayable) {
      throw Unsupported("{}", about.reason);
    } else if (about.role == Role::host_task || call.function() == Function::urEnqueueGraphExp ||
               (about.role == Role::create_graph && call.arguments.has(Field::hQueue))) {
      throw Unsupported("the C++ export has no host tasks or captured graphs; use \"urr extract\"");
    } else if (!call.stamp.result && !can_repeat_open(call)) {
      files_.line("// Call {}, {}, never returned.", here_, about.table.name);
    } else {
      overrides_.clear();
      kernel_ = call.arguments.get(Field::hKernel);
      memory_.stage(nullptr);
      if (command != nullptr) prepare_command(call, *command);
      write(call, freed != nullptr && freed->freed == call.id ? freed : nullptr);
    }
    return true;
  } catch (const Unsupported& error) {
    throw Unsupported("call {} {} cannot be exported: {}", here_, name_of(call.function()),
                      error.what());
  }

  void visit(const fb::Note& note, Bytes buffer) {
    origins_.add(note);
    const Memory* memory = state_.add(note, buffer).memory;
    switch (note.body_type()) {
      case fb::Body::Device: return add_device(*note.body_as_Device());
      case fb::Body::Kernel: {
        const auto places = trace::span_of(note.body_as_Kernel()->pointers());
        objects_[{HandleType::kernel, note.body_as_Kernel()->handle()}].pointers.assign(
            places.begin(), places.end());
        return;
      }
      case fb::Body::Completed: return complete(*note.body_as_Completed());
      case fb::Body::Change: return change(*note.body_as_Change(), memory);
      case fb::Body::Download: {
        const auto found = commands_.find(CallId{note.body_as_Download()->call()});
        if (found == commands_.end()) throw trace::Damaged("a result belongs to no download");
        ++project.checks;
        return memory_.check_download(shown(number(found->first)), *note.body_as_Download(),
                                      found->second.block);
      }
      case fb::Body::Output: {
        const fb::Output& output = *note.body_as_Output();
        ++project.checks;
        // A replay that saves outputs adds them where the program did not wait.
        const auto found = commands_.find(CallId{output.call()});
        if (found != commands_.end() && !found->second.has_completed) {
          files_.line("wait_for({{{}}});", shown(output.call()));
        }
        return memory_.check_output(shown(output.call()), output, memory, mem_of(output.mem()));
      }
      case fb::Body::Preset:
        return memory_.preset(here_ + 1, *note.body_as_Preset(), memory,
                              mem_of(note.body_as_Preset()->mem()));
      case fb::Body::Problem: return pass_on(*note.body_as_Problem());
      case fb::Body::Translation: project.omits_translations = true; return;
      case fb::Body::Process:
      case fb::Body::Clock:
      case fb::Body::Input:
      case fb::Body::Origin:
      case fb::Body::Source:
      case fb::Body::End: return;
      default: throw Unsupported("a later urr added a note that this one cannot export");
    }
  }

  void finish() {
    if (!reader_->is_complete()) {
      files_.line("note_incomplete({});", literal(reader_->incompleteness()));
    }
    for (const auto& [call, command] : commands_) {
      if (command.has_completed || !command.downloads) continue;
      files_.line("note_unchecked({}, \"the program never waited for this copy to the host\");",
                  shown(number(call)));
    }
    const trace::Summary& summary = reader_->summary();
    files_.finish(options_->heading,
                  format("start(argc, argv, {{.pointers = Pointers::{}, .fill = {}}});",
                         !summary.inspects_addresses  ? "none"
                         : summary.unaligned_pointers ? "anywhere"
                                                      : "aligned",
                         summary.process() != nullptr ? summary.process()->fill() : -1));
  }

  CppProject project;

 private:
  struct Object {
    std::string name;
    int references = 1;
    /// A context's first device; for a queue, a buffer or an image, "{context[1], device[1]}".
    std::string place;
    /// For a kernel.
    std::vector<fb::PointerPlace> pointers;
    /// A command buffer's ordinary memory and its latest run, or the memory that a buffer uses.
    Block block;
    CallId last_run{};
    /// A buffer's open mappings.
    std::vector<Block> mappings;
  };
  struct InFlight {
    Block block;
    bool owns_block = false;
    bool downloads = false;
    bool may_wait_for_host = false;
    bool has_completed = false;
  };

  Object& object(HandleType type, Handle recorded) {
    const auto found = objects_.find({type, recorded});
    if (found != objects_.end() && !found->second.name.empty()) return found->second;
    if (type == HandleType::device && devices_ != 0) {
      return objects_[{type, recorded}] = {"device[1]"};
    }
    throw Unsupported("it uses a {} ({:#x}) that no recorded call made", name_of(type), recorded);
  }
  Object& object(const trace::Call& call, Field field) {
    return object(static_cast<HandleType>(call.arguments.table().find(field)->type.index),
                  call.arguments.get(field));
  }
  std::string mem_of(Handle mem) { return mem != 0 ? object(HandleType::mem, mem).name : ""; }
  std::uint64_t shown(std::uint64_t call) const {
    return call - 1 < shown_.size() ? shown_[call - 1] : call;
  }

  std::string handle(HandleType type, Handle recorded) override {
    return object(type, recorded).name + (type == HandleType::mem ? ".handle" : "");
  }
  std::string output(HandleType type) override {
    return format("&{}[{}]{}", table_of(type), here_, type == HandleType::mem ? ".handle" : "");
  }
  /// A pointer to nothing can still be a kernel's argument that goes unused.
  std::string address(Address recorded) override {
    return memory_.address(recorded).value_or(format("reinterpret_cast<void*>({:#x})", recorded));
  }
  std::string bytes(const Record& owner, Bytes value) override {
    const Handle kernel = kernel_;
    const Field index = owner.has(Field::index) ? Field::index : Field::argIndex;
    const bool is_argument = owner.has(index);
    return memory_.value(value, [&](std::size_t place) {
      // An update does not say which kernel it is for, and a list of pointers has no type.
      if (!is_argument || kernel == 0) return (is_argument || kernel != 0) && place % 8 == 0;
      return std::ranges::any_of(
          object(HandleType::kernel, kernel).pointers, [&](const auto& typed) {
            return typed.parameter() == owner.get(index) && typed.offset() == place;
          });
    });
  }

  void add_device(const fb::Device& note) {
    Object& device = objects_[{HandleType::device, note.handle()}];
    if (device.name.starts_with("sub_devices")) return;
    device.name = format("device[{}]", ++devices_);
    files_.line("{} = find_device({});", device.name, literal(trace::text_of(note.name())));
  }

  void pass_on(const fb::Problem& problem) {
    const std::string reason = literal(problem.reason()->string_view());
    if (problem.severity() == fb::Severity::caveat) return files_.line("// Note: {}", reason);
    files_.line("note_unchecked({}, {});", shown(problem.call()), reason);
  }

  void change(const fb::Change& note, const Memory* memory) try {
    const bool is_by_host = note.writer() == fb::Writer::host;
    project.checks += is_by_host ? 0 : 1;
    memory_.change(is_by_host ? here_ + 1 : shown(note.call()), note, memory);
  } catch (const Unsupported& error) {
    throw Unsupported("call {} cannot be exported: {}", shown(note.call()), error.what());
  }

  void complete(const fb::Completed& note) {
    for (const CallId call : std::exchange(just_completed_, {})) {
      const auto command = commands_.extract(call);
      if (command.mapped().owns_block) files_.line("host.erase({});", command.mapped().block.call);
    }
    std::string calls;
    for (const trace::Completion& row : trace::decode_completions(trace::span_of(note.rows()))) {
      const auto found = commands_.find(row.call);
      if (found == commands_.end() || std::exchange(found->second.has_completed, true)) continue;
      just_completed_.push_back(row.call);
      waiting_for_host_ -= found->second.may_wait_for_host ? 1 : 0;
      calls += format("{}{}", calls.empty() ? "" : ", ", shown(number(row.call)));
    }
    if (!calls.empty()) files_.line("wait_for({{{}}});", calls);
    if (commands_.size() != just_completed_.size()) return;
    for (const std::uint64_t call : std::exchange(unused_blocks_, {})) {
      files_.line("host.erase({});", call);
    }
  }

  /// What a call that never returned would have read or put out was not recorded.
  static bool can_repeat_open(const trace::Call& call) {
    const Role role = info(call.function()).role;
    return role == Role::launch || role == Role::build || role == Role::set_argument ||
           call.function() == Function::urKernelCreate;
  }

  void deliver(const Block& block) {
    memory_.deliver(here_, block, [&](CallId download) -> const Block* {
      const auto found = commands_.find(download);
      if (found == commands_.end()) return nullptr;
      files_.line("wait_for({{{}}});", shown(number(download)));
      return &found->second.block;
    });
  }

  void prepare_command(const trace::Call& call, const Command& command) {
    const Record& arguments = call.arguments;
    const FunctionInfo& about = info(call.function());
    overrides_[Field::phEvent] = format("&event[{}]", here_);
    // Another thread may have blocked here, while this one went on to let that kernel end.
    if (waiting_for_host_ != 0) overrides_[about.blocking] = "false";
    InFlight& added = commands_[call.id] = {.may_wait_for_host = command.may_wait_for_host};
    waiting_for_host_ += command.may_wait_for_host ? 1 : 0;
    for (const analysis::Operation& operation : state_.operations()) {
      if (operation.launch != nullptr)
        files_.line("// Runs {}", literal(operation.launch->code->name));
      for (const analysis::Access& access : operation.accesses) {
        added.downloads |= access.is_known() && access.writes && access.memory->index == 0;
      }
    }

    if (about.role == Role::transfer) {
      const analysis::Operation& operation = state_.operations().front();
      added.block = memory_.allocate(here_, CppMemory::spans_of(operation, arguments));
      added.owns_block = !added.block.spans.empty();
      if (added.downloads) added.block.type = type_of(operation.accesses.front());
      deliver(added.block);
      memory_.stage(&added.block);
    } else if (about.role == Role::run_graph) {
      Object& graph = object(call, Field::hCommandBuffer);
      const CallId previous = std::exchange(graph.last_run, call.id);
      if (!graph.block.spans.empty() && commands_.contains(previous)) {
        files_.line("wait_for({{{}}});", shown(number(previous)));
      }
      deliver(added.block = graph.block);
    } else if (about.role == Role::map) {
      const Address mapped = arguments.get(Field::ppRetMap);
      added.block = {here_, {{{mapped, mapped + arguments.get(Field::size)}, 0}}};
      added.block.type = type_of(state_.operations().front().accesses.front());
      object(call, Field::hBuffer).mappings.push_back(added.block);
      overrides_[Field::ppRetMap] = format("&host[{}].block", here_);
    } else if (about.role == Role::unmap) {
      prepare_unmap(call);
    }
  }

  std::string type_of(const analysis::Access& source) const {
    return source.box.row_pitch % 8 == 0 || source.box.height == 1
               ? memory_.type_of(*source.memory, source.box.start)
               : "";
  }

  /// Where the recording had two mappings at one address, they may be apart now.
  void prepare_unmap(const trace::Call& call) {
    std::vector<Block>& mappings = object(call, Field::hMem).mappings;
    auto last = mappings.end();
    for (auto at = mappings.begin(); at != mappings.end(); ++at) {
      if (at->spans.front().first.begin != call.arguments.get(Field::pMappedPtr)) continue;
      deliver(*(last = at));
    }
    if (last == mappings.end()) throw Unsupported("it unmaps memory that no recorded call mapped");
    overrides_[Field::pMappedPtr] = format("host[{}].block", last->call);
    mappings.erase(last);
  }

  /// Writes the call with the overrides, and names the objects that it makes.
  void issue(const trace::Call& call) {
    files_.line("CALL({}, {});", here_,
                call_text(*options_->release, call.arguments, *this, overrides_));
    ++project.calls;
    for (const FieldInfo& field : call.arguments.table().fields) {
      const Handle made =
          field.is_output && field.type.kind == Kind::handle ? call.arguments.get(field.name) : 0;
      const auto type = static_cast<HandleType>(field.type.index);
      if (made != 0) objects_[{type, made}] = {format("{}[{}]", table_of(type), here_)};
    }
  }

  void write(const trace::Call& call, const Memory* freed) {
    const Record& arguments = call.arguments;
    const FunctionInfo& about = info(call.function());
    if (about.retains != Field::none || about.releases != Field::none) return count(call);
    switch (about.role) {
      case Role::allocate: return allocate(call);
      case Role::create_memory: return create_memory(call);
      case Role::create_program: return create_program(call);
      case Role::build: return build(call);
      case Role::append: return append(call);
      case Role::free:
        if (freed == nullptr) throw Unsupported("it frees memory that no recorded call allocated");
        overrides_[Field::pMem] = memory_.name_of(*freed) + ".give_up()";
        return issue(call);
      default: break;
    }
    switch (call.function()) {
      case Function::urDevicePartition: return partition_device(call);
      case Function::urQueueCreate: return create_queue(call);
      case Function::urProgramGetGlobalVariablePointer: return find_variable(call);
      case Function::urContextCreate:
        issue(call);
        object(call, Field::phContext).place =
            handle(HandleType::device, arguments.get(Field::phDevices));
        return;
      case Function::urMemBufferPartition: {
        const std::string place = object(call, Field::hBuffer).place;
        // The parent's host memory must now outlast the sub-buffer too.
        object(call, Field::hBuffer).block = {};
        issue(call);
        object(call, Field::phMem).place = place;
        return files_.line("mem[{}].adopt_buffer({}, {});", here_, place,
                           shape_of(arguments).bytes());
      }
      case Function::urCommandBufferCreateExp:
        issue(call);
        object(call, Field::phCommandBuffer).block = memory_.allocate(here_, graph_spans_[call.id]);
        return;
      case Function::urQueueFinish:
      case Function::urQueueFlush:
        if (waiting_for_host_ == 0) break;
        return files_.line(
            "// Call {}, {}, would wait for a kernel that may be waiting for the host.", here_,
            about.table.name);
      default: break;
    }
    issue(call);
  }

  void count(const trace::Call& call) {
    const FunctionInfo& about = info(call.function());
    const bool retains = about.retains != Field::none;
    const Field field = retains ? about.retains : about.releases;
    // The program holds every event to its end.
    if (field == Field::hEvent) return;
    const auto type = static_cast<HandleType>(about.table.find(field)->type.index);
    if (!retains && (!objects_.contains({type, call.arguments.get(field)}) ||
                     object(call, field).references == 0)) {
      return files_.line("// Call {}, {}, had nothing to release.", here_, about.table.name);
    }
    Object& counted = object(call, field);
    counted.references += retains ? 1 : -1;
    issue(call);
    if (counted.references != 0 || type != HandleType::mem || has_graphs_) return;
    if (!counted.block.spans.empty()) unused_blocks_.push_back(counted.block.call);
  }

  void partition_device(const trace::Call& call) {
    const auto parts = call.arguments.array(Field::phSubDevices);
    if (parts.empty()) return;  // It only asked how many there would be.
    files_.line("sub_devices[{}].resize({});", here_, call.arguments.get(Field::NumDevices));
    overrides_[Field::phSubDevices] = format("sub_devices[{}].data()", here_);
    if (devices_ == 0) {
      const auto recorded = reader_->summary().devices();
      files_.line("device[{}] = find_device({});", ++devices_,
                  literal(recorded.empty() ? "" : trace::text_of(recorded.front()->name())));
    }
    issue(call);
    for (std::size_t index = 0; index < parts.size(); ++index) {
      objects_[{HandleType::device, parts[index]}] = {format("sub_devices[{}][{}]", here_, index)};
    }
  }

  void create_queue(const trace::Call& call) {
    const std::uint64_t flags = call.arguments.child(Field::pProperties).get(Field::flags);
    if ((flags & ur::queue_flag::discard_events) != 0) {
      files_.line("// The recorded queue discarded its events, but the checks wait for them.");
      overrides_[Field::pProperties] = format(
          "pointer(ur_queue_properties_t{{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, nullptr, {}}})",
          value_name({Kind::flags, 4, static_cast<std::uint16_t>(Enum::queue_flag)},
                     flags & ~std::uint64_t{ur::queue_flag::discard_events}));
    }
    issue(call);
    object(call, Field::phQueue).place = place_of(call);
  }

  std::string place_of(const trace::Call& call) {
    if (call.arguments.has(Field::hQueue)) return object(call, Field::hQueue).place;
    const Object& context = object(call, Field::hContext);
    return format("{{{}, {}}}", context.name,
                  call.arguments.get(Field::hDevice) != 0 ? object(call, Field::hDevice).name
                                                          : context.place);
  }

  void create_program(const trace::Call& call) {
    std::string binaries;
    for (const std::vector<std::byte>& code : replay::code_of(*reader_, call.arguments)) {
      if (code.empty()) throw Unsupported("the trace lacks the program's code");
      overrides_[Field::pIL] = files_.code(format("{}-program", here_), code);
      binaries += format("{}{}.bytes.data()", binaries.empty() ? "" : ", ", overrides_[Field::pIL]);
    }
    overrides_[Field::ppBinaries] = format("list<const uint8_t*>({{{}}})", binaries);
    issue(call);
    object(call, Field::phProgram).place = object(call, Field::hContext).name;
  }

  void build(const trace::Call& call) {
    const auto [kept, warning] = replay::vet_build_options(call.arguments.text(Field::pOptions));
    if (!warning.empty()) {
      files_.line("// The export {}", literal(warning));
      overrides_[Field::pOptions] = literal(kept);
    }
    issue(call);
  }

  void find_variable(const trace::Call& call) {
    overrides_[Field::ppGlobalVariablePointerRet] = format("&usm[{}].block", here_);
    overrides_[Field::pGlobalVariableSizeRet] = "Ignored()";
    issue(call);
    const Memory* memory =
        state_.accesses().find(call.arguments.get(Field::ppGlobalVariablePointerRet));
    if (memory == nullptr || memory->size == Memory::unbounded) {
      throw Unsupported("the program did not ask for the variable's size");
    }
    memory_.add_usm(*memory, here_);
    files_.line("usm[{}].adopt_device_usm({{{}, {}}}, {}, {:#x});", here_,
                object(call, Field::hProgram).place, object(call, Field::hDevice).name,
                memory->size, memory->address);
  }

  void allocate(const trace::Call& call) {
    const Record& arguments = call.arguments;
    const Memory* memory = state_.accesses().find(arguments.get(Field::ppMem));
    overrides_[Field::ppMem] = format("&usm[{}].block", here_);
    if (memory == nullptr || memory->created != call.id) return issue(call);
    memory_.add_usm(*memory, here_);
    // Kernels that inspect addresses may depend on their low bits.
    const std::uint64_t spare =
        !reader_->summary().inspects_addresses
            ? 0
            : std::max<std::uint64_t>(memory->size < page_size ? 256 : page_size,
                                      arguments.child(Field::pUSMDesc).get(Field::align));
    if (spare != 0) overrides_[Field::size] = format("{} + {}", memory->size, spare);
    if (memory->pitch == 0) {
      issue(call);
    } else {
      files_.line("// Later calls depend on the pitch that {} gave: {}.", name_of(call.function()),
                  memory->pitch);
      files_.line("CALL({}, urUSMDeviceAlloc({}, {}, nullptr, nullptr, {}, {}));", here_,
                  object(call, Field::hContext).name, object(call, Field::hDevice).name,
                  memory->size + spare, overrides_[Field::ppMem]);
    }
    if (arguments.has(Field::hQueue)) files_.line("wait_for({{{}}});", here_);
    const std::string rest = format("{}, {:#x}{}", memory->size, memory->address,
                                    spare != 0 ? format(", {}", spare) : "");
    if (is_host_visible(*memory)) return files_.line("usm[{}].adopt_host_usm({});", here_, rest);
    files_.line("usm[{}].adopt_device_usm({}, {});", here_, place_of(call), rest);
    clear("usm");
  }

  /// The fill could wait for ever behind a kernel that waits for the host.
  void clear(std::string_view table) {
    const auto spins = [](const auto& item) { return item.second->has_problem; };
    if (std::ranges::none_of(state_.unsettled(), spins))
      files_.line("{}[{}].clear();", table, here_);
  }

  void create_memory(const trace::Call& call) {
    const MemoryShape shape = shape_of(call.arguments);
    const Box host = initial_contents(call.arguments);
    const Range given = host.ranges().hull();
    // A driver may take the padding after the last row too.
    const std::uint64_t padding = shape.is_image ? std::max(host.row_pitch, host.slice_pitch) : 0;
    const Block block =
        memory_.allocate(here_, Range{given.begin, given.empty() ? 0 : given.end + padding});
    deliver(block);
    memory_.stage(&block);
    issue(call);
    memory_.stage(nullptr);
    Object& made = object(call, shape.is_image ? Field::phMem : Field::phBuffer);
    made.place = place_of(call);
    made.block = block;
    if (shape.is_image) {
      files_.line("mem[{}].adopt_image({}, {}, {{{}, {}, {}}});", here_, made.place, shape.bytes(),
                  shape.pixels[0], shape.pixels[1], shape.pixels[2]);
    } else {
      files_.line("mem[{}].adopt_buffer({}, {});", here_, made.place, shape.bytes());
    }
    if (given.empty()) clear("mem");
  }

  void append(const trace::Call& call) {
    const Record& arguments = call.arguments;
    const analysis::Operation& operation = state_.accesses().attempted(call);
    if (operation.launch != nullptr)
      files_.line("// Adds {}", literal(operation.launch->code->name));
    CppMemory::spans_of(operation, arguments);  // Throws if it leaves its memory.
    const Handle graph = arguments.get(Field::hCommandBuffer);
    memory_.stage(&object(call, Field::hCommandBuffer).block);
    std::string points;
    for (const std::uint32_t point : arguments.array<std::uint32_t>(Field::pSyncPointWaitList)) {
      points +=
          format("{}sync_point[{}]", points.empty() ? "" : ", ", sync_points_[{graph, point}]);
    }
    if (!points.empty()) overrides_[Field::pSyncPointWaitList] = format("list({{{}}})", points);
    if (arguments.has(Field::pSyncPoint)) {
      overrides_[Field::pSyncPoint] = format("&sync_point[{}]", here_);
      sync_points_[{graph, arguments.get(Field::pSyncPoint)}] = here_;
    }
    issue(call);
  }

  trace::Reader* reader_;
  const CppOptions* options_;
  CppFiles files_;
  State state_;
  CppMemory memory_;
  analysis::Origins origins_;
  bool has_graphs_ = false;
  std::unordered_map<CallId, Ranges> graph_spans_;

  /// The number that the program shows for the latest call, and for each if they differ.
  std::uint64_t here_ = 0;
  std::vector<std::uint64_t> shown_;
  Overrides overrides_;
  Handle kernel_ = 0;
  std::map<std::pair<HandleType, Handle>, Object> objects_;
  int devices_ = 0;
  std::map<std::pair<Handle, std::uint32_t>, std::uint64_t> sync_points_;
  std::map<CallId, InFlight> commands_;
  std::vector<CallId> just_completed_;
  int waiting_for_host_ = 0;
  /// The host memory of released buffers, which commands in flight may still use.
  std::vector<std::uint64_t> unused_blocks_;
};

}  // namespace

CppProject export_cpp(trace::Reader& reader, const CppOptions& options, Folder& folder,
                      const std::function<void()>& step) {
  Exporter exporter(reader, options, folder, step);
  for_each_record({&reader}, step, exporter);
  exporter.finish();
  return exporter.project;
}

}  // namespace urr::reproduce
