#include <sys/mman.h>

#include <map>
#include <thread>
#include <unordered_map>

#include "analysis/dependencies.hpp"
#include "analysis/device_clock.hpp"
#include "analysis/timeline/batches.hpp"
#include "analysis/timeline/timeline.hpp"
#include "schema/geometry.hpp"
#include "support/address_index.hpp"
#include "support/text.hpp"

namespace urr::timeline {
namespace {

using namespace schema;

constexpr std::uint64_t most_calls = (1U << 31) - 1;
/// Some drivers give commands that do nothing times that lie this far outside the run, or further.
constexpr Time implausible = 1'000'000'000;

enum class Space : std::uint8_t { host, device, shared };
constexpr std::array space_names{"host", "device", "shared"};

Kind kind_of(Function function) {
  const FunctionInfo& about = info(function);
  switch (about.role) {
    case Role::launch:
    case Role::run_graph: return Kind::kernel;
    case Role::transfer: return about.table.find(Field::pPattern) ? Kind::fill : Kind::copy;
    case Role::map:
    case Role::unmap: return Kind::copy;
    case Role::marker:
    case Role::barrier: return Kind::wait;
    case Role::allocate:
    case Role::free:
    case Role::create_memory: return Kind::memory;
    case Role::create_program:
    case Role::build: return Kind::build;
    default:
      return function == Function::urEventWait || function == Function::urQueueFinish ? Kind::wait
                                                                                      : Kind::other;
  }
}

/// Faulting in small pages would take a tenth of the time of loading.
template <typename T>
void make_room(std::vector<T>& items, std::size_t count) {
  items.reserve(count);
  const Address begin = round_up(address_of(items.data()), page_size);
  const Address end = round_down(address_of(items.data() + count), page_size);
  if (begin < end) madvise(pointer_to(begin), end - begin, MADV_HUGEPAGE);
}

/// What to do with a function's calls, worked out once.
struct Plan {
  Kind kind{};
  Role role{};
  bool names_kernel = false;
  bool is_command = false;
  bool is_query = false;
  std::vector<const FieldInfo*> made_handles;
  /// What its commands are called, unless that depends on their arguments.
  std::uint32_t command_name = 0;
};

struct LabelHash {
  std::size_t operator()(const Label& label) const {
    const std::uint64_t who = std::uint64_t{label.thread} << 32 | label.kernel;
    const std::uint64_t what =
        std::uint64_t{label.argument} << 16 | static_cast<int>(label.function);
    return (who * 0x9e3779b97f4a7c15 + what) * 0xd6e8feb86659fd93 >> 32;
  }
};

class Loader {
 public:
  explicit Loader(Timeline& timeline) : out_(&timeline) {
    for (unsigned id = 0; id < function_count; ++id) plan(static_cast<Function>(id));
    // Growing would hold two copies at once. The counts are the file's claim, so they are bounded.
    const trace::Summary& summary = timeline.reader->summary();
    for (const trace::KernelUse& kernel : summary.kernels) sources_[kernel.name] = kernel.source;
    const std::uint64_t bound = std::min(timeline.reader->file_size() * 4, most_calls / 16);
    std::uint64_t commands = 0;
    for (unsigned id = 0; id < function_count; ++id) {
      if (plans_[id].is_command) commands += summary.function_calls[id];
    }
    make_room(out_->calls.entries, std::min(summary.calls(), bound));
    make_room(out_->schedule.commands, std::min(commands, bound));
  }

  void add(const Batch& batch) {
    std::uint32_t place = 0;
    for (const trace::Call& record : batch.records()) {
      if (record.arguments) {
        add_call(record);
      } else {
        add_note(trace::note_in(record.buffer),
                 {0, static_cast<std::uint32_t>(batch.index()), place});
      }
      ++place;
    }
  }

  void finish() {
    Calls& calls = out_->calls;
    for (const CallId call : out_->unfinished) {
      Calls::Entry& entry = calls.entries[number(call) - 1];
      entry.length = pack_length(out_->extent.end - entry.begin);
    }
    settle_commands();
    std::jthread arranging([&] { out_->schedule.arrange(out_->queues); });
    list_threads();
    out_->memory.finish();
    std::ranges::stable_sort(out_->contents, {}, &NotePlace::call);
  }

 private:
  struct LiveAllocation {
    std::uint32_t index;
    Space space;
  };
  struct Mem {
    MemoryShape shape;
    std::uint64_t bytes = 0;
    int references = 1;
  };

  void plan(Function function) {
    const FunctionInfo& about = info(function);
    Plan& made = plans_.emplace_back(
        kind_of(function), about.role, about.table.find(Field::hKernel) != nullptr,
        analysis::is_queued(function),
        about.function_class == FunctionClass::query && function != Function::urLoaderConfigCreate);
    for (const FieldInfo& field : about.table.fields) {
      if (field.is_output && field.type.kind == schema::Kind::handle) {
        made.made_handles.push_back(&field);
      }
    }
    const std::string name(about.table.name);
    out_->names.push_back({name, name, made.kind});
  }

  Time since_start(std::uint64_t time) const {
    return std::clamp(static_cast<Time>(time - out_->origin), -far_away / 4, far_away / 4);
  }

  std::uint32_t pack_length(Time length) {
    if (length < Calls::long_length) return std::max<Time>(length, 0);
    out_->calls.long_lengths.push_back(length);
    return Calls::long_length + (out_->calls.long_lengths.size() - 1);
  }

  std::uint32_t name(const std::string& text, Kind kind, bool is_kernel = false) {
    const auto [found, is_new] = names_.try_emplace({text, is_kernel}, out_->names.size());
    if (is_new) out_->names.push_back({text, is_kernel ? brief_name(text) : text, kind, is_kernel});
    return found->second;
  }

  std::uint32_t intern(const Label& label) {
    std::vector<Label>& labels = out_->calls.labels;
    std::uint32_t& recent = recent_labels_[LabelHash()(label) % recent_labels_.size()];
    if (recent < labels.size() && labels[recent] == label) return recent;
    const auto [found, is_new] = labels_.try_emplace(label, labels.size());
    if (is_new) labels.push_back(label);
    return recent = found->second;
  }

  std::uint32_t lane_of(std::uint32_t thread) {
    if (out_->threads.empty() || thread != last_thread_.first) {
      const auto [found, is_new] = threads_.try_emplace(thread, out_->threads.size());
      if (is_new) out_->threads.emplace_back(format("thread {}", thread));
      last_thread_ = *found;
    }
    return last_thread_.second;
  }

  /// Numbers objects as analysis::Identities does, so that the viewer and dump agree.
  std::uint32_t add_object(HandleType type, Handle handle) {
    Births& births = out_->births[static_cast<int>(type)];
    births.handles.push_back(handle);
    births.calls.push_back(call_);
    const std::uint32_t count = births.calls.size();
    if (type != HandleType::event) numbers_[static_cast<int>(type)][handle] = count;
    return count;
  }

  std::uint32_t number_of(HandleType type, Handle handle) {
    if (handle == 0) return 0;
    const auto& numbers = numbers_[static_cast<int>(type)];
    const auto found = numbers.find(handle);
    return found != numbers.end() ? found->second : add_object(type, handle);
  }

  void add_call(const trace::Call& call) {
    if (number(call.id) != call_ + 1ULL) throw trace::Damaged("call {} is missing", call_ + 1);
    if (call_ == most_calls) throw trace::Damaged("only {} calls can be shown", most_calls);
    ++call_;
    const Record& arguments = call.arguments;
    const Function function = call.function();
    Plan& about = plans_[static_cast<int>(function)];
    const Interval time{since_start(call.stamp.entry), since_start(call.stamp.exit)};

    Label label{.thread = lane_of(call.stamp.thread), .function = function, .kind = about.kind};
    if (call.stamp.failed()) label.outcome = Outcome::failed;
    if (!call.stamp.result) {
      label.outcome = Outcome::never_returned;
      label.kind = Kind::unfinished;
      out_->unfinished.push_back(call.id);
    }
    if (about.names_kernel) {
      label.kernel = number_of(HandleType::kernel, arguments.get(Field::hKernel));
    }
    if (about.role == Role::set_argument) label.argument = arguments.get(Field::argIndex) + 1;
    claim_notes(call, about, time);
    if (label.outcome != Outcome::failed) {
      if (about.is_command) add_command(arguments, about, label, time.begin);

      add_outputs(arguments, about);
      add_effects(call, label, time.end);
    }
    out_->calls.entries.push_back({time.begin, pack_length(time.length()), intern(label)});
    out_->extent = out_->extent.joined(time);
  }

  /// Some notes speak of a call that follows them.
  void claim_notes(const trace::Call& call, const Plan& about, Interval time) {
    for (const std::uint32_t item : newly_finished_) {
      const bool waited = about.kind == Kind::wait && !about.is_command;
      out_->schedule.commands[item].time.end = waited ? time.end : time.begin;
    }
    newly_finished_.clear();
    if (unclaimed_.empty()) return;
    std::erase_if(unclaimed_, [&](const std::pair<std::uint32_t, NotePlace>& note) {
      if (note.first != 0 ? note.first != call.stamp.thread : !about.is_command) return false;
      out_->contents.push_back({call_, note.second.batch, note.second.record});
      return true;
    });
  }

  void add_outputs(const Record& arguments, const Plan& about) {
    for (const FieldInfo* field : about.made_handles) {
      const auto type = static_cast<HandleType>(field->type.index);
      for (const Handle handle : arguments.array(field->name)) {
        if (about.is_query) {
          number_of(type, handle);
        } else {
          add_object(type, handle);
        }
      }
    }
  }

  void add_effects(const trace::Call& call, Label& label, Time time) {
    const Record& arguments = call.arguments;
    const std::uint64_t before = allocated_;
    if (label.kind == Kind::memory) add_memory(arguments);
    switch (label.function) {
      case Function::urKernelCreate:
        label.kernel = number_of(HandleType::kernel, arguments.get(Field::phKernel));
        name_kernel(label.kernel, std::string(arguments.text(Field::pKernelName)));
        break;
      case Function::urQueueCreate:
      case Function::urQueueCreateWithNativeHandle:
        if (const Handle queue = arguments.get(Field::phQueue); queue != 0) {
          const std::uint64_t flags = arguments.child(Field::pProperties).get(Field::flags);
          add_queue(queue, arguments.get(Field::hDevice),
                    (flags & ur::queue_flag::out_of_order_exec_mode_enable) == 0);
        }
        break;
      case Function::urMemBufferPartition: mems_.erase(arguments.get(Field::phMem)); break;
      case Function::urMemRetain:
      case Function::urMemRelease:
        if (const auto mem = mems_.find(arguments.get(Field::hMem)); mem != mems_.end()) {
          mem->second.references += label.function == Function::urMemRetain ? 1 : -1;
          if (mem->second.references == 0) allocated_ -= mems_.extract(mem).mapped().bytes;
        }
        break;
      default: break;
    }
    if (allocated_ != before) out_->memory.add(time, allocated_);
  }

  void name_kernel(std::uint32_t kernel, const std::string& mangled) {
    if (kernel == 0) return;
    if (out_->kernel_names.size() <= kernel) out_->kernel_names.resize(kernel + 1);
    std::uint32_t& known = mangled_names_[mangled];
    if (known == 0) {
      known = name(demangle(mangled), Kind::kernel, true);
      out_->names[known].source = sources_[mangled];
    }
    out_->kernel_names[kernel] = known;
  }

  void add_memory(const Record& arguments) {
    const FunctionInfo& about = info(arguments.function());
    if (about.role == Role::create_memory) {
      const MemoryShape shape = shape_of(arguments);
      mems_[arguments.get(Field::phBuffer) | arguments.get(Field::phMem)] = {shape, shape.bytes()};
      allocated_ += shape.bytes();
    } else if (about.role == Role::free) {
      const auto* slot = live_.find(arguments.get(Field::pMem));
      if (slot == nullptr || out_->allocations[slot->entry.index].freed_by != 0) return;
      Allocation& freed = out_->allocations[slot->entry.index];
      freed.freed_by = call_;
      allocated_ -= freed.range.size();
    } else {
      const Address address = arguments.get(Field::ppMem);
      const Range range{address, address + allocation_size(arguments)};
      if (address == 0 || range.end < address) return;
      const auto says = [&](std::string_view word) {
        return about.table.name.find(word) != std::string_view::npos;
      };
      const Space space = says("Host")     ? Space::host
                          : says("Shared") ? Space::shared
                                           : Space::device;
      live_.insert(range, {static_cast<std::uint32_t>(out_->allocations.size()), space});
      out_->allocations.push_back({range, call_});
      allocated_ += range.size();
    }
  }

  std::uint32_t device_index(Handle device) {
    const auto [found, is_new] = devices_.try_emplace(device, out_->devices.size());
    if (is_new) {
      out_->devices.push_back(device != 0
                                  ? format("device#{}", number_of(HandleType::device, device))
                                  : "unknown device");
    }
    return found->second;
  }

  std::uint32_t add_queue(Handle handle, Handle device, bool in_order) {
    out_->queues.push_back({number_of(HandleType::queue, handle), device_index(device), in_order});
    queue_devices_.push_back(device);
    return queues_[handle] = out_->queues.size() - 1;
  }

  void add_command(const Record& arguments, Plan& about, const Label& label, Time submitted) {
    const Handle handle = arguments.get(Field::hQueue);
    const auto known = queues_.find(handle);
    Command command{.submitted = submitted,
                    .time = {submitted, submitted},
                    .call = call_,
                    .queue = known != queues_.end() ? known->second : add_queue(handle, 0, true),
                    .kind = about.kind};
    if (about.role == Role::launch && out_->kernel_of(label) != nullptr) {
      command.name = out_->kernel_names[label.kernel];
    } else if (about.role == Role::run_graph) {
      const Handle graph = arguments.get(Field::hCommandBuffer);
      command.name =
          name(format("command_buffer#{}", number_of(HandleType::exp_command_buffer, graph)),
               about.kind);
    } else if (about.role == Role::transfer && about.kind == Kind::copy) {
      command.name = name_copy(arguments);
    } else {
      if (about.command_name == 0)
        about.command_name = name(plain_name(arguments, about), about.kind);
      command.name = about.command_name;
    }
    if (about.role == Role::transfer || about.role == Role::map)
      command.bytes = bytes_of(arguments);
    out_->schedule.commands.push_back(command);
  }

  static std::string plain_name(const Record& arguments, const Plan& about) {
    if (arguments.function() == Function::urEnqueueTimestampRecordingExp) return "timestamp";
    switch (about.role) {
      case Role::launch: return "unnamed kernel";
      case Role::transfer: return "fill";
      case Role::map: return "map";
      case Role::unmap: return "unmap";
      case Role::marker: return "wait for events";
      case Role::barrier: return "barrier";
      case Role::host_task: return "host task";
      case Role::allocate: return "allocate";
      case Role::free: return "free";
      case Role::hint:
        return arguments.function() == Function::urEnqueueUSMAdvise ? "advise" : "prefetch";
      default: return std::string(name_of(arguments.function()));
    }
  }

  std::uint32_t name_copy(const Record& arguments) {
    const auto space_of = [&](const Operand& operand) {
      if (operand.pointer == Field::none) return static_cast<int>(Space::device);
      const auto* slot = live_.find(arguments.get(operand.pointer));
      const bool is_live = slot != nullptr && out_->allocations[slot->entry.index].freed_by == 0;
      return static_cast<int>(is_live ? slot->entry.space : Space::host);
    };
    const int from = space_of(info(arguments.function()).source);
    const int to = space_of(info(arguments.function()).target);
    std::uint32_t& known = copy_names_[from][to];
    if (known == 0)
      known = name(format("copy {} to {}", space_names[from], space_names[to]), Kind::copy);
    return known;
  }

  std::uint64_t bytes_of(const Record& arguments) const try {
    if (arguments.has(Field::size)) return arguments.get(Field::size);
    const FunctionInfo& about = info(arguments.function());
    const bool has_target =
        about.target.pointer != Field::none || about.target.buffer != Field::none;
    const Operand& side = has_target ? about.target : about.source;
    const auto image = mems_.find(arguments.get(side.image));
    const Box box =
        box_of(arguments, side, image != mems_.end() ? image->second.shape : MemoryShape{});
    return box.width * box.height * box.depth;
  } catch (const Unsupported&) {
    return 0;
  }

  void add_note(const fb::Note& note, NotePlace place) {
    const auto belongs_to = [&](std::uint64_t call) {
      place.call = call;
      if (call <= call_) out_->contents.push_back(place);
    };
    if (const fb::Completed* completed = note.body_as_Completed()) {
      for (const trace::Completion& row :
           trace::decode_completions(trace::span_of(completed->rows()))) {
        complete(row, completed->awaited());
      }
    } else if (const fb::Clock* sample = note.body_as_Clock()) {
      clock_.add(*sample);
    } else if (const fb::Input* input = note.body_as_Input()) {
      unclaimed_.emplace_back(input->thread(), place);
    } else if (const fb::Download* download = note.body_as_Download()) {
      belongs_to(download->call());
    } else if (const fb::Output* output = note.body_as_Output()) {
      belongs_to(output->call());
    } else if (const fb::Change* change = note.body_as_Change()) {
      if (change->call() == 0) unclaimed_.emplace_back(0, place);
      if (change->call() != 0) belongs_to(change->call());
    } else if (note.body_as_Preset() != nullptr) {
      unclaimed_.emplace_back(0, place);
    } else if (const fb::Kernel* kernel = note.body_as_Kernel()) {
      name_kernel(number_of(HandleType::kernel, kernel->handle()), trace::text_of(kernel->name()));
    } else if (const fb::Device* device = note.body_as_Device()) {
      const std::uint32_t index = device_index(device->handle());
      out_->devices[index] =
          format("{} ({}, device#{})", trace::text_of(device->name()),
                 backend_name(device->backend()), number_of(HandleType::device, device->handle()));
    } else if (const fb::End* end = note.body_as_End(); end != nullptr && end->time() != 0) {
      out_->extent.end = std::max(out_->extent.end, since_start(end->time()));
    }
  }

  void complete(const trace::Completion& row, bool awaited) {
    std::vector<Command>& commands = out_->schedule.commands;
    ++last_completed_;
    if (last_completed_ >= commands.size() || commands[last_completed_].call != number(row.call)) {
      const Command* found = out_->schedule.find(row.call);
      if (found == nullptr) return;
      last_completed_ = found - commands.data();
    }
    Command& command = commands[last_completed_];
    command.is_flagged = awaited;
    if (const auto times = clock_.times_on(queue_devices_[command.queue], row)) {
      command.timing = Timing::measured;
      command.time = {since_start(times->begin), since_start(times->end)};
    } else if (row.timed) {
      // Without a reading of the clock, the best guess is that some command started at once.
      const std::uint32_t device = out_->queues[command.queue].device;
      Estimate& estimate = estimates_.try_emplace(device, row.start).first->second;
      const Time begin = since_start(out_->origin + (row.start - estimate.first_start));
      command.timing = Timing::estimated;
      command.time = {begin, begin + since_start(out_->origin + (row.end - row.start))};
      estimate.offset = std::max(estimate.offset, command.submitted - begin);
    } else {
      command.timing = Timing::untimed;
      newly_finished_.push_back(last_completed_);
    }
  }

  void settle_commands() {
    const Time end = out_->extent.end;
    const std::size_t open_calls = out_->unfinished.size();
    for (Command& command : out_->schedule.commands) {
      if (command.timing == Timing::estimated) {
        command.time =
            command.time.shifted(estimates_.at(out_->queues[command.queue].device).offset);
      }
      if (command.timing == Timing::unfinished) {
        command.kind = Kind::unfinished;
        command.time.end = end;
        out_->unfinished.push_back(CallId{command.call});
      } else if (command.is_timed() &&
                 (command.time.begin < command.submitted - implausible ||
                  command.time.end > end + implausible || command.time.length() < 0)) {
        command.timing = Timing::untimed;
        command.time = out_->calls.span(CallId{command.call}).time;
      }
      out_->extent = out_->extent.joined(command.time);
    }
    std::vector<CallId>& unfinished = out_->unfinished;
    std::ranges::inplace_merge(unfinished, unfinished.begin() + open_calls);
    unfinished.erase(std::ranges::unique(unfinished).begin(), unfinished.end());
  }

  void list_threads() {
    const Calls& calls = out_->calls;
    std::vector<std::size_t> counts(out_->threads.size());
    for (const Calls::Entry& entry : calls.entries) ++counts[calls.labels[entry.label].thread];
    std::vector<std::vector<std::uint32_t>> items(counts.size());
    for (std::size_t lane = 0; lane < items.size(); ++lane) make_room(items[lane], counts[lane]);
    std::uint32_t call = 0;
    for (const Calls::Entry& entry : calls.entries) {
      items[calls.labels[entry.label].thread].push_back(++call);
    }
    for (std::size_t lane = 0; lane < items.size(); ++lane) {
      out_->threads[lane].rows.emplace_back(calls, std::move(items[lane]));
    }
  }

  struct Estimate {
    std::uint64_t first_start;
    Time offset = -far_away;
  };

  Timeline* out_;
  std::uint32_t call_ = 0;
  std::vector<Plan> plans_;
  std::unordered_map<Label, std::uint32_t, LabelHash> labels_;
  std::array<std::uint32_t, 1024> recent_labels_{};
  std::unordered_map<std::uint32_t, std::uint32_t> threads_;
  std::pair<std::uint32_t, std::uint32_t> last_thread_;
  std::map<std::pair<std::string, bool>, std::uint32_t> names_;
  std::unordered_map<std::string, std::uint32_t> mangled_names_;
  std::unordered_map<std::string, std::string> sources_;
  std::array<std::array<std::uint32_t, 3>, 3> copy_names_{};

  std::array<std::unordered_map<Handle, std::uint32_t>, handle_type_count> numbers_;
  std::unordered_map<Handle, std::uint32_t> devices_;
  std::unordered_map<Handle, std::uint32_t> queues_;
  std::vector<Handle> queue_devices_;
  AddressIndex<LiveAllocation> live_;
  std::unordered_map<Handle, Mem> mems_;
  std::uint64_t allocated_ = 0;

  analysis::DeviceClock clock_;
  std::unordered_map<std::uint32_t, Estimate> estimates_;
  std::size_t last_completed_ = 0;
  std::vector<std::uint32_t> newly_finished_;
  /// Notes for the next call of a thread, or with zero for the next command.
  std::vector<std::pair<std::uint32_t, NotePlace>> unclaimed_;
};

void describe_process(Timeline& timeline, const std::string& path) {
  timeline.title = path.substr(path.rfind('/') + 1);
  timeline.incompleteness = timeline.reader->incompleteness();
  const fb::Process* process = timeline.reader->summary().process();
  if (process == nullptr) return;
  timeline.origin = process->start();
  timeline.date = process->start_date() * 1'000'000'000 + process->start_nanoseconds();
  timeline.boot = process->boot();
  timeline.rank = process->rank();
  timeline.ranks = process->ranks();
  if (timeline.rank >= 0 && timeline.ranks != 1)
    timeline.title += format(" (rank {})", timeline.rank);
  for (std::size_t word = 0; process->command() && word < process->command()->size(); ++word) {
    timeline.program += (word != 0 ? " " : "") + process->command()->Get(word)->str();
  }
}

}  // namespace

std::shared_ptr<const Timeline> load_timeline(const std::string& path, const std::stop_token& stop,
                                              const std::function<void(double)>& progress) {
  auto timeline = std::make_shared<Timeline>();
  timeline->reader = std::make_shared<trace::Reader>(path);
  describe_process(*timeline, path);
  Loader loader(*timeline);
  try {
    read_batches(*timeline->reader, 0, [&](const Batch& batch) {
      loader.add(batch);
      if (progress) progress((batch.index() + 1.0) / timeline->reader->batches().size());
      return !stop.stop_requested();
    });
  } catch (const trace::Damaged& error) {
    timeline->incompleteness = error.what();
  }
  if (stop.stop_requested()) return nullptr;
  if (timeline->calls.size() == 0 && !timeline->incompleteness.empty()) {
    throw Error("{} holds no call that can be read: {}", path, timeline->incompleteness);
  }
  loader.finish();
  return timeline;
}

}  // namespace urr::timeline
