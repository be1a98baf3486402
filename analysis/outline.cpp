#include "analysis/outline.hpp"

#include "schema/geometry.hpp"
#include "support/address_index.hpp"
#include "trace/cursor.hpp"
#include "trace/hash.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

using Sort = Value::Sort;

constexpr unsigned zone_bits = 26;
/// An address is looked for among so many allocations that start before it.
constexpr int most_overlaid = 64;

bool is_left_out(Function function) {
  const FunctionInfo& about = info(function);
  switch (function) {
    case Function::urQueueFlush:
    case Function::urKernelCreate:
    case Function::urKernelSetExecInfo:
    case Function::urKernelSetSpecializationConstants:
    case Function::urProgramSetSpecializationConstants: return true;
    default: break;
  }
  return about.function_class == FunctionClass::query || about.retains != Field::none ||
         about.releases != Field::none || about.role == Role::create_program ||
         about.role == Role::build || about.role == Role::set_argument;
}

}  // namespace

class Outline::Builder {
 public:
  explicit Builder(Outline& outline) : out_(outline) {}

  void add(const trace::Call& call) {
    const Record& record = call.arguments;
    const Function function = call.function();
    out_.launches_.add(call);
    if (is_left_out(function)) {
      if (!call.stamp.failed()) follow(call);
      return;
    }
    // A runtime frees its own memory whenever it finds that it can.
    if (function == Function::urUSMFree && !call.stamp.failed()) return free(call);

    const auto id = static_cast<ItemId>(out_.items.size());
    Item item{call.id, call.stamp.thread, function, call.stamp.result};
    item.values.begin = out_.values.size();
    item.events.begin = out_.events.size();
    add_fields(record, Field::none, -1);
    for (const std::uint32_t point : record.array<std::uint32_t>(Field::pSyncPointWaitList)) {
      const auto found = sync_points_.find({record.get(Field::hCommandBuffer), point});
      if (found != sync_points_.end()) out_.events.push_back(found->second);
    }
    if (record.has(Field::hKernel)) add_launch(item, out_.launches_.launch_of(call));
    item.values.end = out_.values.size();
    const auto first_event = out_.events.begin() + item.events.begin;
    std::sort(first_event, out_.events.end());
    out_.events.erase(std::unique(first_event, out_.events.end()), out_.events.end());
    item.events.end = out_.events.size();
    out_.items.push_back(item);
    out_.has_threads = out_.has_threads || item.thread != out_.items.front().thread;
    if (call.stamp.failed()) return;

    add_objects(record, id);
    if (record.has(Field::pSyncPoint)) {
      sync_points_[{record.get(Field::hCommandBuffer), record.get(Field::pSyncPoint)}] = id;
    }
    if (info(function).role == Role::free) free(call);
    const Address target = record.get(Field::pDst) | record.get(Field::ppRetMap);
    if (target != 0 || info(function).role == Role::run_graph) targets_[id] = {target, 0};
    if (info(call.function()).is_command()) {
      for (Block& block : std::exchange(presets_, {})) file(std::move(block), id);
    }
    if (auto inputs = inputs_.extract(call.stamp.thread)) {
      Base base{record.get(Field::pSrc) | record.get(Field::pMappedPtr) | record.get(Field::pHost) |
                record.child(Field::pProperties).get(Field::pHost)};
      for (Block& block : inputs.mapped()) file(std::move(block), id, base);
    }
  }

  void add(const fb::Note& note) {
    if (const fb::Input* input = note.body_as_Input()) {
      if (input->contents() == nullptr) return;
      inputs_[input->thread()].push_back(block_of(Block::Role::input, *input->contents(), 0));
    } else if (const fb::Download* download = note.body_as_Download()) {
      const auto target = targets_.find(item_of(download->call()));
      if (target == targets_.end()) return;
      file(block_of(Block::Role::download, *download->contents(), 0), target->first,
           target->second);
    } else if (const fb::Output* output = note.body_as_Output()) {
      // The results at a window's end belong to no one command.
      file(device_block(Block::Role::output, output->mem(), *output->contents()),
           output->call() != 0 ? item_of(output->call()) : out_.items.size() - 1);
    } else if (const fb::Preset* preset = note.body_as_Preset()) {
      presets_.push_back(device_block(Block::Role::host_write, preset->mem(), *preset->contents()));
    } else if (const fb::Change* change = note.body_as_Change()) {
      const auto* slot = live_.find(change->allocation());
      if (slot == nullptr || change->contents() == nullptr) return;
      Allocation& allocation = *slot->entry;
      const bool is_host = change->writer() == fb::Writer::host;
      Block& block = allocation.changes.emplace_back(
          block_of(is_host ? Block::Role::host_write : Block::Role::result, *change->contents(),
                   allocation.addresses.begin));
      block.object = allocation.item;
      block.item = change->call() != 0 ? item_of(change->call()) : out_.items.size();
      block.is_unsure = change->writer() > fb::Writer::device || (is_host && change->call() != 0);
      block.is_midway = change->writer() == fb::Writer::running_kernel_or_host;
    }
  }

 private:
  struct Object {
    ItemId item = no_item;
    std::uint64_t number = 0;
  };
  /// The address that offsets count from. A command buffer has many, so its runs lie end to end.
  struct Base {
    Address address = 0;
    std::uint64_t length = 0;
  };

  static Block block_of(Block::Role role, const fb::Contents& contents, Address base) {
    const Extents extents = trace::extents_of(contents);
    Block block{.role = role, .extents = {extents.begin(), extents.end()}};
    for (const fb::Run& run : trace::span_of(contents.runs())) {
      block.runs.push_back({run.address() - base, run.address() - base + run.size()});
    }
    return block;
  }

  void file(Block block, ItemId item, Base& base) {
    for (Range& run : block.runs) {
      const std::uint64_t start = base.address != 0 ? run.begin - base.address : base.length;
      run = {start, start + run.size()};
      base.length = run.end;
    }
    block.item = item;
    out_.blocks[item].push_back(std::move(block));
  }

  Block device_block(Block::Role role, Handle mem, const fb::Contents& contents) {
    const auto runs = trace::span_of(contents.runs());
    const auto* slot = mem == 0 && !runs.empty() ? live_.find(runs.front().address()) : nullptr;
    Block block = block_of(role, contents, slot != nullptr ? slot->entry->addresses.begin : 0);
    block.object = slot != nullptr ? slot->entry->item : object(HandleType::mem, mem).item;
    return block;
  }

  void file(Block block, ItemId item) {
    if (item >= out_.items.size() || block.object == no_item || block.runs.empty()) return;
    block.item = item;
    out_.blocks[item].push_back(std::move(block));
  }

  ItemId item_of(std::uint64_t call) const {
    const auto found = std::ranges::lower_bound(out_.items, CallId{call}, {}, &Item::call);
    return found != out_.items.end() && found->call == CallId{call} ? found - out_.items.begin()
                                                                    : no_item;
  }

  Object& object(HandleType type, Handle handle) {
    const auto index = static_cast<std::size_t>(type);
    const auto [at, is_new] = objects_[index].try_emplace(handle);
    if (is_new && handle != 0) at->second.number = ++counts_[index];
    return at->second;
  }

  void note_address(Address address) {
    if (address >> zone_bits != std::exchange(last_zone_, address >> zone_bits)) {
      out_.known_zones_.insert(last_zone_);
    }
  }

  void free(const trace::Call& call) {
    const auto* slot = live_.find(call.arguments.get(Field::pMem));
    if (slot != nullptr && slot->entry->freed == CallId::none) slot->entry->freed = call.id;
  }

  void add_objects(const Record& record, ItemId id) {
    for (const FieldInfo& field : record.table().fields) {
      const bool is_made = field.is_output || field.name == Field::phEvent;
      if (!is_made || field.type.kind != Kind::handle) continue;
      for (const Handle made : record.array(field.name)) {
        note_address(made);
        const std::uint64_t number = ++counts_[field.type.index];
        objects_[field.type.index][made] = {id, number};
        if (field.type.index == static_cast<int>(HandleType::mem)) out_.mem_numbers_[id] = number;
      }
    }
    const bool is_usm = info(record.function()).role == Role::allocate;
    const Address address = record.get(is_usm ? Field::ppMem : Field::ppGlobalVariablePointerRet);
    if (address == 0) return;
    const Address end =
        address + (is_usm ? allocation_size(record) : record.get(Field::pGlobalVariableSizeRet));
    if (end < address) return;
    Allocation& allocation = out_.allocations[id] = {{address, end}, id, is_usm ? ++usm_count_ : 0};
    live_.insert(allocation.addresses, &allocation);
    out_.by_address_[address].push_back(&allocation);
    note_address(address);
    note_address(end);
  }

  /// What the calls that are left out tell about the others.
  void follow(const trace::Call& call) {
    const Record& record = call.arguments;
    const auto poll = [&](HandleType type, Field field) {
      const ItemId item = object(type, record.get(field)).item;
      if (item != no_item && out_.items[item].polled == CallId::none)
        out_.items[item].polled = call.id;
    };
    const bool has_answer = record.count(Field::pPropValue) != 0;
    const std::uint64_t answer = record.get(Field::pPropValue);
    const std::uint64_t question = record.get(Field::propName);
    switch (call.function()) {
      case Function::urEventGetInfo:
        if (has_answer && question == ur::event_info::command_execution_status &&
            answer == ur::event_status::complete) {
          poll(HandleType::event, Field::hEvent);
        }
        return;
      case Function::urQueueGetInfo:
        if (question == ur::queue_info::empty && answer != 0)
          poll(HandleType::queue, Field::hQueue);
        return;
      case Function::urKernelCreate:
        kernel_names_[record.get(Field::phKernel)] = record.text(Field::pKernelName);
        return;
      case Function::urProgramSetSpecializationConstants: return add_to_build(record);
      default: break;
    }
    const Role role = info(call.function()).role;
    if (role == Role::create_program || role == Role::build) add_to_build(record);
  }

  void add_to_build(const Record& record) {
    const auto origin = [&](Handle program) { return out_.launches_.origin_of(program); };
    std::uint64_t& hash =
        builds_[origin(record.get(Field::hProgram) | record.get(Field::phProgram))];
    const auto add_bytes = [&](Bytes data) {
      if (!data.empty()) hash = trace::hash(data.data(), data.size(), hash).low;
    };
    for (const Handle part : record.array(Field::phPrograms))
      hash = mixed(hash, builds_[origin(part)]);
    for (const Field payload : {Field::pIL, Field::ppBinaries}) {
      add_bytes(out_.reader.read(record.array<Extent>(payload)));
    }
    add_bytes(record.array<std::byte>(Field::pOptions));
    for (const Record& constant : record.children(Field::pSpecConstants)) {
      const Bytes value = constant.array<std::byte>(Field::pValue);
      hash = mixed(hash, constant.get(Field::id));
      if (value.size() != 8 || live_.find(load<Address>(value.data())) == nullptr) add_bytes(value);
    }
  }

  void add_bytes(Value value, Sort sort, Bytes data) {
    value.sort = sort;
    value.number = out_.bytes.size();
    value.size = data.size();
    out_.bytes.insert(out_.bytes.end(), data.begin(), data.end());
    out_.values.push_back(value);
  }

  void add_scalar(Value value, std::uint64_t word) {
    if (word == 0) return;
    value.number = word;
    if (value.type.kind == Kind::address) {
      const auto* slot = live_.find(word);
      const bool is_usm = slot != nullptr && slot->entry->freed == CallId::none;
      note_address(word);
      value.sort = Sort::pointer;
      value.object = is_usm ? slot->entry->item : no_item;
      value.number = is_usm ? word - slot->entry->addresses.begin : 0;
    } else if (value.type.kind == Kind::handle) {
      const auto type = static_cast<HandleType>(value.type.index);
      if (type == HandleType::program || value.field == Field::hKernel) return;
      if (type == HandleType::kernel) {
        return add_bytes(value, Sort::text, std::as_bytes(std::span(kernel_names_[word])));
      }
      const Object& known = object(type, word);
      if (type == HandleType::event) {
        if (known.item != no_item) out_.events.push_back(known.item);
        return;
      }
      value.sort = Sort::handle;
      value.object = known.item;
      value.number = known.number;
    }
    out_.values.push_back(value);
  }

  void add_fields(const Record& record, Field parent, std::int32_t parent_index) {
    for (const FieldInfo& field : record.table().fields) {
      const Field name = field.name;
      const Type type = field.type;
      const bool is_order = name == Field::numEventsInWaitList || name == Field::numEvents ||
                            name == Field::numSyncPointsInWaitList ||
                            name == Field::pSyncPointWaitList;
      if (field.is_output && type.kind != Kind::chain) continue;
      // A launch's arguments are compared as they stand, however they were set.
      if (name == Field::numArgs || name == Field::pArgs) continue;
      if (is_order || name == Field::stype || name == Field::phEvent || !record.has(name) ||
          name_of(name).starts_with("hNative")) {
        continue;
      }
      Value value{name, parent, type, Sort::number, parent_index};
      const bool is_list = field.is_vector && field.fixed_count != 1;
      if (type.kind == Kind::string || type.kind == Kind::bytes) {
        add_bytes(value, type.kind == Kind::string ? Sort::text : Sort::bytes,
                  record.array<std::byte>(name));
      } else if (field.is_inline()) {
        add_scalar(value, record.get(name));
      } else if (type.kind != Kind::payload) {
        for (std::size_t index = 0; index < record.count(name); ++index) {
          if (is_list) value.index = index;
          if (type.kind == Kind::structure || type.kind == Kind::chain) {
            add_fields(record.child(name, index), name, value.index);
          } else {
            const std::byte* element = record.array<std::byte>(name).data() + index * type.size;
            add_scalar(value, load_scalar(element, type.size));
          }
        }
      }
    }
  }

  void add_launch(Item& item, const Launch& launch) {
    const auto handle_of = [](HandleType type) {
      return Type{Kind::handle, 8, static_cast<std::uint16_t>(type)};
    };
    item.code = launch.code;
    item.build = builds_[launch.program];
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
      const Argument& argument = launch.arguments[index];
      Value value{.index = static_cast<std::int32_t>(index)};
      switch (argument.kind) {
        case Argument::Kind::value: add_bytes(value, Sort::bytes, argument.value); continue;
        case Argument::Kind::pointer: value.type.kind = Kind::address; break;
        case Argument::Kind::mem: value.type = handle_of(HandleType::mem); break;
        case Argument::Kind::sampler: value.type = handle_of(HandleType::sampler); break;
        default: value.sort = Sort::local;
      }
      add_scalar(value, argument.word);
    }
  }

  Outline& out_;
  std::array<std::unordered_map<Handle, Object>, handle_type_count> objects_;
  std::array<std::uint64_t, handle_type_count> counts_{};
  AddressIndex<Allocation*> live_;
  std::uint64_t usm_count_ = 0;
  std::uint64_t last_zone_ = 0;
  std::unordered_map<CallId, std::uint64_t> builds_;
  std::unordered_map<Handle, std::string> kernel_names_;
  std::unordered_map<std::uint32_t, std::vector<Block>> inputs_;
  /// They count as inputs of the next command.
  std::vector<Block> presets_;
  std::unordered_map<ItemId, Base> targets_;
  std::map<std::pair<Handle, std::uint64_t>, ItemId> sync_points_;
};

Outline::Outline(trace::Reader& source) : reader(source), launches_(source) {
  Builder builder(*this);
  trace::Cursor cursor(reader);
  try {
    while (cursor.next()) {
      if (const trace::Call* call = cursor.call()) {
        builder.add(*call);
      } else {
        builder.add(*cursor.note());
      }
    }
    incompleteness = cursor.damage().empty() ? reader.incompleteness() : cursor.damage();
  } catch (const trace::Damaged& error) {
    incompleteness = error.what();
  }
}

const Allocation* Outline::allocation_at(Address address, ItemId time) const {
  const Allocation* latest = nullptr;
  auto at = by_address_.upper_bound(address);
  for (int tried = 0; tried < most_overlaid && at != by_address_.begin(); ++tried) {
    const auto& made = (--at)->second;
    const auto after = std::ranges::upper_bound(made, time, {}, &Allocation::item);
    if (after == made.begin()) continue;
    const Allocation* candidate = *std::prev(after);
    if (address > candidate->addresses.end) continue;
    if (candidate->freed == CallId::none) return candidate;
    if (latest == nullptr || candidate->item > latest->item) latest = candidate;
  }
  return latest;
}

bool Outline::is_near_known_address(Address address) const {
  const std::uint64_t zone = address >> zone_bits;
  // Thread stacks, arenas and libraries lie around the mappings that the trace names.
  const std::uint64_t reach = address >> 40 != 0 ? 64 : 1;
  if (zone == 0 || address >> 47 != 0) return false;
  const auto found = known_zones_.lower_bound(zone - reach);
  return found != known_zones_.end() && *found <= zone + reach;
}

std::string Outline::name_of_memory(ItemId object) const {
  if (const auto found = mem_numbers_.find(object); found != mem_numbers_.end()) {
    return format("mem#{}", found->second);
  }
  const auto found = allocations.find(object);
  if (found == allocations.end()) return "host memory";
  return found->second.number != 0 ? format("usm#{}", found->second.number) : "a device global";
}

}  // namespace urr::analysis
