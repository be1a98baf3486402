#include "analysis/timeline/lookup.hpp"

#include <charconv>
#include <map>
#include <set>

#include "analysis/dependencies.hpp"
#include "analysis/json.hpp"
#include "analysis/timeline/batches.hpp"
#include "analysis/timeline/statistics.hpp"
#include "schema/launch_forms.hpp"
#include "support/elements.hpp"
#include "support/text.hpp"

namespace urr::timeline {
namespace {

using namespace schema;
using analysis::Json;

constexpr std::size_t cached_batches = 4;
constexpr std::size_t longest_text = 2000;
constexpr std::size_t most_elements = 256;

std::string_view type_name(std::optional<HandleType> type) {
  if (!type) return "usm";
  const std::string_view name = schema::name_of(*type);
  return name.starts_with("exp_") ? name.substr(4) : name;
}

/// The allocation that an address pointed into, or just past, at a call.
std::optional<Object> allocation_at(const Timeline& timeline, Address address, std::uint64_t call) {
  const auto& all = timeline.allocations;
  for (auto at = std::ranges::upper_bound(all, call, {}, &Allocation::made_by);
       at != all.begin();) {
    --at;
    if (address < at->range.begin || address > at->range.end) continue;
    if (at->freed_by != 0 && at->freed_by < call) break;
    return Object{std::nullopt, static_cast<std::uint64_t>(at - all.begin() + 1)};
  }
  return std::nullopt;
}

/// Names things as they stood at one call, and remembers which names are objects'.
class NamesAt final : public analysis::Names {
 public:
  NamesAt(const Timeline& timeline, CallId call) : timeline_(&timeline), call_(number(call)) {}

  std::string handle(HandleType type, Handle value) override {
    const auto object = find(type, value);
    return object ? remember(object->name(), *object) : format("{:#x}", value);
  }

  std::string address(Address value) override {
    const auto object = allocation_at(*timeline_, value, call_);
    if (!object) return format("{:#x}", value);
    const std::uint64_t offset = value - timeline_->allocations[object->number - 1].range.begin;
    return remember(offset != 0 ? format("{}+{}", object->name(), offset) : object->name(),
                    *object);
  }

  std::optional<Object> find(HandleType type, Handle value) const {
    const Births& births = timeline_->births[static_cast<int>(type)];
    std::optional<Object> found;
    for (std::size_t index = std::ranges::upper_bound(births.calls, call_) - births.calls.begin();
         index-- > 0;) {
      if (births.handles[index] != value) continue;
      found = Object{type, index + 1};
      // An output may be given the handle that an input had.
      if (is_output_ || births.calls[index] < call_) break;
    }
    return found;
  }

  Text describe(const Record& record, const FieldInfo& field) {
    is_output_ = field.is_output;
    Text text;
    append(text, analysis::describe(record, field, *this));
    return text;
  }

  void append(Text& text, const Json& value) const {
    if (value.is_string()) {
      const auto& letters = value.get_ref<const std::string&>();
      if (const auto found = objects_.find(letters); found != objects_.end()) {
        return text.pieces.push_back({letters, found->second});
      }
      return add(text, letters.empty()                 ? "\"\""
                       : letters.size() > longest_text ? letters.substr(0, longest_text) + "..."
                                                       : letters);
    }
    if (!value.is_structured()) return add(text, analysis::to_text(value));
    add(text, value.is_object() ? "{" : "[");
    std::size_t count = 0;
    for (const auto& item : value.items()) {
      // Neither says anything, and SYCL leaves the first wrong.
      if (item.key() == "stype" || (item.key() == "pNext" && item.value().is_null())) continue;
      if (count++ != 0) add(text, ", ");
      if (count > most_elements) {
        add(text, format("and {} more", value.size() - most_elements));
        break;
      }
      if (value.is_object()) add(text, item.key() + "=");
      append(text, item.value());
    }
    add(text, value.is_object() ? "}" : "]");
  }

  static void add(Text& text, const std::string& letters) {
    if (text.pieces.empty() || text.pieces.back().object) text.pieces.emplace_back();
    text.pieces.back().text += letters;
  }

 private:
  std::string remember(std::string name, Object object) {
    return objects_.insert_or_assign(std::move(name), object).first->first;
  }

  const Timeline* timeline_;
  std::uint64_t call_;
  bool is_output_ = false;
  std::map<std::string, Object> objects_;
};

std::string ranges_of(const Record& launch) {
  const auto joined = [&](Field field) {
    std::string text;
    for (const std::uint64_t size : launch.array(field)) {
      text += format("{}{}", text.empty() ? "" : " × ", size);
    }
    return text;
  };
  std::string text = joined(Field::pGlobalWorkSize);
  const std::string group = joined(Field::pLocalWorkSize);
  if (!text.empty() && !group.empty()) text += ", in groups of " + group;
  if (std::ranges::any_of(launch.array(Field::pGlobalWorkOffset), std::identity())) {
    text += ", from " + joined(Field::pGlobalWorkOffset);
  }
  return text;
}

/// A value has no type in the trace, so it is shown as what it may be.
Text value_of(Bytes bytes, NamesAt& names) {
  Text text;
  bool has_pointer = false;
  for (std::size_t offset = 0; offset + 8 <= bytes.size(); offset += 8) {
    const std::string name = names.address(load<Address>(&bytes[offset]));
    if (name.starts_with("0x")) continue;
    names.append(text, name);
    if (bytes.size() > 8) NamesAt::add(text, format(" at byte {}; ", offset));
    has_pointer = true;
  }
  if (bytes.size() == 4 || (bytes.size() == 8 && !has_pointer)) {
    const ElementType whole = bytes.size() == 4 ? ElementType::i32 : ElementType::i64;
    const ElementType real = bytes.size() == 4 ? ElementType::f32 : ElementType::f64;
    const double size = std::abs(element_value(real, bytes.data()));
    NamesAt::add(text, format("{} as {}", element_text(whole, bytes.data()), urr::name_of(whole)));
    if (size > 1e-30 && size < 1e30) {
      NamesAt::add(text,
                   format(", {} as {}", element_text(real, bytes.data()), urr::name_of(real)));
    }
  } else if (bytes.size() != 8) {
    NamesAt::add(text, counted(bytes.size(), "byte") + ":");
    for (std::size_t offset = 0; offset < std::min(bytes.size(), most_elements); offset += 4) {
      NamesAt::add(
          text, " " + hex(bytes.subspan(offset, std::min<std::size_t>(4, bytes.size() - offset))));
    }
    if (bytes.size() > most_elements) NamesAt::add(text, " ...");
  }
  return text;
}

Text value_of(const ArgumentSetting& setting, NamesAt& names) {
  if (setting.kind == ArgumentKind::value) return value_of(setting.value, names);
  Text text;
  if (setting.kind == ArgumentKind::local) {
    NamesAt::add(text, byte_count(setting.word) + " of local memory");
  } else if (setting.word == 0) {
    NamesAt::add(text, "null");
  } else if (setting.kind == ArgumentKind::pointer) {
    names.append(text, names.address(setting.word));
  } else {
    const bool is_mem = setting.kind == ArgumentKind::mem;
    names.append(text, names.handle(is_mem ? HandleType::mem : HandleType::sampler, setting.word));
  }
  return text;
}

/// Bytes of memory, and where they lie in the data stream.
struct Stored {
  Address address;
  Extent extent;
};

void add_stored(std::vector<Stored>& stored, const fb::Contents& contents) {
  Extents extents = trace::extents_of(contents);
  Extent rest{};
  for (const fb::Run& run : trace::span_of(contents.runs())) {
    for (std::uint64_t done = 0; done < run.size();) {
      if (rest.size == 0) {
        if (extents.empty()) throw trace::Damaged("a payload is shorter than what it fills");
        rest = extents.front();
        extents = extents.subspan(1);
      }
      const std::uint64_t size = std::min(rest.size, run.size() - done);
      stored.push_back({run.address() + done, {rest.offset, size}});
      rest = {rest.offset + size, rest.size - size};
      done += size;
    }
  }
}

/// Offsets count from `base`, or without one from the first byte.
Payload payload_of(const Timeline& timeline, std::string title, std::vector<Stored> stored,
                   std::optional<Address> base) {
  Range hull{~Address{0}, 0};
  for (const Stored& part : stored) {
    hull = {std::min(hull.begin, part.address),
            std::max(hull.end, part.address + part.extent.size)};
  }
  const Address zero = base.value_or(hull.begin);
  auto read = [reader = timeline.reader, parts = std::move(stored), zero](Range range) {
    Payload::Page page{std::vector<std::byte>(range.size()), std::vector<bool>(range.size())};
    for (const Stored& part : parts) {
      const std::uint64_t start = part.address - zero;
      const Range common = range.clipped({start, start + part.extent.size});
      if (common.empty()) continue;
      const Extent extent{part.extent.offset + (common.begin - start), common.size()};
      const std::size_t at = common.begin - range.begin;
      reader->read({&extent, 1}, std::span(page.bytes).subspan(at, common.size()));
      std::fill_n(page.is_known.begin() + at, common.size(), true);
    }
    return page;
  };
  return {.title = std::move(title),
          .range = {hull.begin - zero, hull.end - zero},
          .read = std::move(read)};
}

/// Tells whether calls name one object, while it has its handle or its addresses.
class Mentions {
 public:
  Mentions(const Timeline& timeline, Object object) : type_(object.type) {
    const std::size_t index = object.number - 1;
    if (!type_) {
      const Allocation& allocation = timeline.allocations[index];
      values_ = allocation.range;
      if (allocation.freed_by != 0) last = allocation.freed_by;
      return;
    }
    const Births& births = timeline.births[static_cast<int>(*type_)];
    values_ = {births.handles[index], births.handles[index]};
    const auto heir =
        std::find(births.handles.begin() + index + 1, births.handles.end(), values_.begin);
    if (heir != births.handles.end()) last = births.calls[heir - births.handles.begin()] - 1;
  }

  bool in(const Record& record) const {
    return std::ranges::any_of(record.table().fields,
                               [&](const FieldInfo& field) { return in(record, field); });
  }

  std::uint64_t last = ~std::uint64_t{0};

 private:
  bool is_it(std::uint64_t value) const { return values_.begin <= value && value <= values_.end; }

  bool in(const Record& record, const FieldInfo& field) const {
    using enum schema::Kind;
    const Type type = field.type;
    if (type.kind == structure || type.kind == chain) {
      for (std::size_t index = 0; index < record.count(field.name); ++index) {
        if (in(record.child(field.name, index))) return true;
      }
    } else if (type_ ? type.kind == handle && type.index == static_cast<int>(*type_)
                     : type.kind == address) {
      if (field.is_inline()) return is_it(record.get(field.name));
      return std::ranges::any_of(record.array(field.name),
                                 [&](auto value) { return is_it(value); });
    } else if (!type_ && type.kind == bytes) {
      const Bytes data = record.array<std::byte>(field.name);
      for (std::size_t offset = 0; offset + 8 <= data.size(); offset += 8) {
        if (is_it(load<Address>(&data[offset]))) return true;
      }
    }
    return false;
  }

  std::optional<HandleType> type_;
  /// Both ends count.
  Range values_;
};

/// Passes on the calls from one number to another that the timeline holds.
void read_calls(const Timeline& timeline, CallId first, std::uint64_t last,
                const std::stop_token& stop, const std::function<void(const trace::Call&)>& visit) {
  last = std::min<std::uint64_t>(last, timeline.calls.size());
  read_batches(*timeline.reader, batch_of(*timeline.reader, first), [&](const Batch& batch) {
    for (const trace::Call& call : batch.records()) {
      if (!call.arguments || call.id < first) continue;
      if (number(call.id) <= last) visit(call);
      if (number(call.id) >= last) return false;
    }
    return !stop.stop_requested();
  });
}

}  // namespace

std::string Object::name() const {
  return format("{}#{}", type_name(type), number);
}

std::optional<Object> Object::parse(std::string_view name) {
  const std::size_t sign = name.find('#');
  if (sign == std::string_view::npos) return std::nullopt;
  Object object;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + sign + 1, end, object.number).ptr != end ||
      object.number == 0) {
    return std::nullopt;
  }
  for (unsigned next = 0; type_name(object.type) != name.substr(0, sign); ++next) {
    if (next == handle_type_count) return std::nullopt;
    object.type = static_cast<HandleType>(next);
  }
  return object;
}

std::string Text::plain() const {
  std::string text;
  for (const Piece& piece : pieces) text += piece.text;
  return text;
}

Lookup::Lookup(std::shared_ptr<const Timeline> timeline) : timeline_(std::move(timeline)) {}
Lookup::~Lookup() = default;

const Batch& Lookup::batch(std::size_t index) {
  auto found = std::ranges::find(cache_, index, &Batch::index);
  if (found == cache_.end()) {
    if (cache_.size() < cached_batches)
      cache_.push_back(std::make_unique<Batch>(*timeline_->reader));
    found = std::prev(cache_.end());
    (*found)->load(index);
  }
  std::rotate(cache_.begin(), found, std::next(found));
  return *cache_.front();
}

Bytes Lookup::buffer_of(CallId call) {
  const auto& records = batch(batch_of(*timeline_->reader, call)).records();
  const auto found = std::ranges::find(records, call, &trace::Call::id);
  if (found == records.end())
    throw trace::Damaged("{} has changed; open it again", timeline_->title);
  return found->buffer;
}

Description Lookup::describe(CallId call) {
  const Record record = Record::from_buffer(buffer_of(call));
  const auto result =
      std::ranges::find(cache_.front()->records(), call, &trace::Call::id)->stamp.result;
  Description description{.result = result ? result_name(*result) : "never returned",
                          .ranges = ranges_of(record)};
  NamesAt names(*timeline_, call);
  for (const FieldInfo& field : record.table().fields) {
    if (field.is_inline() && !record.has(field.name)) continue;  // The release lacked it.
    description.arguments.push_back(
        {std::string(schema::name_of(field.name)), names.describe(record, field)});
  }
  return description;
}

std::vector<Argument> Lookup::kernel_arguments(CallId launch) {
  const Calls& calls = timeline_->calls;
  const Label& launched = calls.label(launch);
  const Role role = info(launched.function).role;
  if ((role != Role::launch && role != Role::append) || launched.kernel == 0) return {};
  const auto sets_argument = [&](const Label& label) {
    return label.kernel == launched.kernel && label.argument != 0 &&
           label.outcome != Outcome::failed;
  };
  std::set<std::uint32_t> indexes;
  for (const Label& label : calls.labels) {
    if (sets_argument(label)) indexes.insert(label.argument);
  }
  std::map<std::uint32_t, CallId> setters;
  const CallId birth = birth_of(*timeline_, {HandleType::kernel, launched.kernel});
  for (CallId call = launch; call >= birth && setters.size() < indexes.size();
       call = CallId{number(call) - 1}) {
    if (sets_argument(calls.label(call))) setters.try_emplace(calls.label(call).argument - 1, call);
  }

  std::map<std::uint32_t, Text> values;
  const auto add = [&](const ArgumentSetting& setting, CallId call) {
    NamesAt names(*timeline_, call);
    values[setting.index] = value_of(setting, names);
  };
  for (const auto& [index, call] : setters) {
    add(argument_set_by(Record::from_buffer(buffer_of(call))), call);
  }
  const Record record = Record::from_buffer(buffer_of(launch));
  for (std::size_t at = 0; at < count_carried_arguments(record); ++at) {
    add(carried_argument(record, at), launch);
  }

  std::vector<Argument> arguments;
  arguments.reserve(values.size());
  for (auto& [index, value] : values)
    arguments.push_back({std::to_string(index), std::move(value)});
  return arguments;
}

std::vector<Payload> Lookup::payloads(CallId call) {
  const OwnedRecord owned(buffer_of(call));
  const Record record = owned.get();
  std::vector<Payload> payloads;
  std::vector<Stored> binary;
  for (const Field field : {Field::pIL, Field::ppBinaries}) {
    for (const Extent& extent : record.array<Extent>(field)) {
      binary.push_back(
          {binary.empty() ? 0 : binary.back().address + binary.back().extent.size, extent});
    }
  }
  if (!binary.empty()) payloads.push_back(payload_of(*timeline_, "program binary", binary, 0));

  // One payload may take several notes.
  struct Gathered {
    std::string title;
    std::optional<Address> base;
    std::uint64_t pitch = 0;
    std::vector<Stored> stored;
  };
  std::vector<Gathered> gathered;
  const FunctionInfo& about = info(record.function());
  NamesAt names(*timeline_, call);
  const auto gather = [&](std::string_view what, const fb::Contents* contents, Handle mem,
                          const Operand& side) {
    if (contents == nullptr || contents->runs()->empty()) return;
    Gathered key{format("host memory, {}", what), std::nullopt, record.get(side.row_pitch)};
    if (mem != 0) {
      key.title = format("{}, {}", names.handle(HandleType::mem, mem), what);
      key.base = 0;
    } else if (const auto usm =
                   allocation_at(*timeline_, contents->runs()->Get(0)->address(), number(call))) {
      key.title = format("{}, {}", usm->name(), what);
      key.base = timeline_->allocations[usm->number - 1].range.begin;
    }
    const auto found = std::ranges::find(gathered, key.title, &Gathered::title);
    add_stored((found != gathered.end() ? *found : gathered.emplace_back(key)).stored, *contents);
  };
  for (const NotePlace& place :
       std::ranges::equal_range(timeline_->contents, number(call), {}, &NotePlace::call)) {
    const auto& records = batch(place.batch).records();
    if (place.record >= records.size() || records[place.record].arguments) continue;
    const fb::Note& note = trace::note_in(records[place.record].buffer);
    if (const fb::Input* input = note.body_as_Input()) {
      gather("read by the call", input->contents(), 0, about.source);
    } else if (const fb::Download* download = note.body_as_Download()) {
      gather("after the command", download->contents(), 0, about.target);
    } else if (const fb::Output* output = note.body_as_Output()) {
      gather("after the command", output->contents(), output->mem(), about.target);
    } else if (const fb::Preset* preset = note.body_as_Preset()) {
      gather("as preset by extract", preset->contents(), preset->mem(), {});
    } else if (const fb::Change* change = note.body_as_Change()) {
      gather(change->writer() == fb::Writer::host ? "as the host changed it before"
                                                  : "as changed when the command ended",
             change->contents(), 0, about.target);
    }
  }
  const auto sizes = record.array(Field::pGlobalWorkSize);
  for (Gathered& part : gathered) {
    if (part.stored.empty()) continue;
    Payload& payload = payloads.emplace_back(
        payload_of(*timeline_, std::move(part.title), std::move(part.stored), part.base));
    payload.pitch = part.pitch;
    payload.row_elements = sizes.size() > 1 ? sizes[0] : 0;
  }
  return payloads;
}

CallId birth_of(const Timeline& timeline, Object object) {
  const std::size_t index = object.number - 1;
  if (!object.type) {
    return CallId{index < timeline.allocations.size() ? timeline.allocations[index].made_by : 0};
  }
  const Births& births = timeline.births[static_cast<int>(*object.type)];
  return CallId{index < births.calls.size() ? births.calls[index] : 0};
}

std::vector<Dependency> find_dependencies(const Timeline& timeline, const std::stop_token& stop) {
  using Link = analysis::Dependency::Link;
  std::vector<Dependency> edges;
  edges.reserve(2 * timeline.schedule.commands.size());
  analysis::Dependencies graph;
  read_calls(timeline, CallId{1}, timeline.calls.size(), stop, [&](const trace::Call& call) {
    const analysis::Step* step = graph.add(call);
    if (step == nullptr) return;
    for (const analysis::Dependency& edge : step->after) {
      // The order of calls on a thread shows without an arrow.
      if (edge.link == Link::host) continue;
      edges.push_back({static_cast<std::uint32_t>(edge.call), static_cast<std::uint32_t>(call.id),
                       edge.link == Link::event});
    }
  });
  return edges;
}

std::vector<Dependency> dependencies_of(std::span<const Dependency> all, CallId call) {
  std::vector<Dependency> found;
  const auto first = std::ranges::partition_point(
      all, [&](const Dependency& edge) { return edge.after < number(call); });
  std::copy_if(first, all.end(), std::back_inserter(found), [&](const Dependency& edge) {
    return edge.after == number(call) || edge.before == number(call);
  });
  return found;
}

std::vector<std::uint32_t> history_of(const Timeline& timeline, Object object,
                                      const std::stop_token& stop) {
  std::vector<std::uint32_t> history;
  const CallId birth = birth_of(timeline, object);
  if (birth == CallId::none) return history;
  const Mentions mentions(timeline, object);
  // The kernels and argument indexes that hold the object.
  std::set<std::pair<std::uint32_t, std::uint32_t>> holders;
  read_calls(timeline, birth, mentions.last, stop, [&](const trace::Call& call) {
    const Label& label = timeline.calls.label(call.id);
    bool is_part = mentions.in(call.arguments);
    if (label.argument != 0 && is_part) {
      holders.emplace(label.kernel, label.argument);
    } else if (label.argument != 0) {
      holders.erase({label.kernel, label.argument});
    } else if (label.kernel != 0 && call.arguments.has(Field::pGlobalWorkSize)) {
      const auto holder = holders.lower_bound({label.kernel, 0});
      is_part |= holder != holders.end() && holder->first == label.kernel;
    }
    if (is_part) history.push_back(number(call.id));
  });
  return history;
}

std::vector<std::uint32_t> search_arguments(const Timeline& timeline, std::string_view text,
                                            const std::stop_token& stop) {
  std::vector<std::uint32_t> found;
  analysis::Identities identities;
  read_calls(timeline, CallId{1}, timeline.calls.size(), stop, [&](const trace::Call& call) {
    const Json line = analysis::describe(call, identities, timeline.origin);
    std::string words = format("{} {} {}", schema::name_of(call.function()),
                               line.value("kernel", ""), analysis::to_text(line["result"]));
    for (const auto& item : line["args"].items()) {
      const Json& value = item.value();
      words += format(" {}={}", item.key(),
                      value.is_string() ? value.get<std::string>() : analysis::to_text(value));
    }
    if (mentions(words, text)) found.push_back(number(call.id));
  });
  return found;
}

}  // namespace urr::timeline
