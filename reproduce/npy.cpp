#include "reproduce/npy.hpp"

#include <ranges>

#include "analysis/json.hpp"
#include "reproduce/shapes.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"
#include "trace/hash.hpp"

namespace urr::reproduce {
namespace {

using analysis::Access;
using analysis::Json;
using schema::Box;
using schema::Field;
using schema::Role;

/// NumPy has no bfloat16, so its bits are stored as integers.
std::string descriptor_of(ElementType type) {
  const std::string_view name = name_of(type);
  return format("'<{}{}'", name[0] == 'b' ? 'u' : name[0], size_of(type));
}

/// An array's element: one number, or a record of several.
struct Item {
  std::string descriptor = descriptor_of(ElementType::bytes);
  std::string name{name_of(ElementType::bytes)};
  std::uint64_t size = 1;

  Item() = default;
  explicit Item(ElementType type)
      : descriptor(descriptor_of(type)), name(name_of(type)), size(size_of(type)) {}
};

/// For an array that starts `offset` bytes into the layout.
Item item_of(const Layout& layout, std::uint64_t offset) {
  const ElementType uniform = layout.uniform_type();
  bool is_flat = uniform != ElementType::bytes;
  bool is_known = false;
  Item record;
  record.descriptor.clear();
  record.name = layout.text();
  record.size = layout.period();
  for (std::uint32_t at = 0; at < layout.period();) {
    const auto [type, before] = layout.at(offset + at);
    if (before != 0 || at + size_of(type) > layout.period()) return {};
    std::uint32_t end = at + size_of(type);
    if (type == ElementType::bytes) {
      while (end < layout.period() && layout.at(offset + end).type == type) ++end;
      record.descriptor += format("('f{}', '<u1', ({},)), ", at, end - at);
    } else {
      is_known = true;
      is_flat = is_flat && at % size_of(type) == 0 && layout.period() % size_of(type) == 0;
      record.descriptor += format("('f{}', {}), ", at, descriptor_of(type));
    }
    at = end;
  }
  record.descriptor = format("[{}]", record.descriptor);
  return is_flat ? Item(uniform) : is_known ? record : Item();
}

/// Version 1.0 of the format unless the header is too long for it.
std::vector<std::byte> npy_header(const Item& item, const std::vector<std::uint64_t>& shape) {
  std::string sizes;
  for (const std::uint64_t size : shape) sizes += format("{}, ", size);
  std::string text =
      format("{{'descr': {}, 'fortran_order': False, 'shape': ({}), }}", item.descriptor, sizes);
  const bool is_long = text.size() > 65000;
  std::string header = std::string("\x93NUMPY") + (is_long ? '\2' : '\1') + '\0';
  const std::size_t start = header.size() + (is_long ? 4 : 2);
  text.resize(round_up(start + text.size() + 1, 64) - start - 1, ' ');
  const auto length = static_cast<std::uint32_t>(text.size() + 1);
  header.append(reinterpret_cast<const char*>(&length), start - header.size()) += text + '\n';
  const Bytes bytes = std::as_bytes(std::span(header));
  return {bytes.begin(), bytes.end()};
}

/// Bytes that become an array, and where they lie in the memory that gives them their type.
struct View {
  const Memory* memory = nullptr;
  Box box;
  Layout layout;
  std::vector<std::uint32_t> arguments;
};

struct Subject {
  CallId call{};
  std::string function;
  std::string kernel;
  std::vector<View> views;
  /// For a copy to the host: the host's side, and the side that it comes from.
  std::vector<std::pair<Box, View>> downloads;
};

class Exporter {
 public:
  Exporter(const Source& source, const analysis::Selection& selection, const Plan* plan,
           const NpyOptions& options, Folder& folder, std::vector<Shape> shapes)
      : reader_(source.reader),
        selection_(&selection),
        plan_(plan),
        options_(&options),
        folder_(&folder),
        shapes_(std::move(shapes)),
        state_(source) {}

  bool visit(const trace::Call& call) {
    write_results();
    const Command* command = state_.add(call);
    if (!selection_->contains(call.id)) return true;
    Subject subject{call.id, std::string(schema::name_of(call.function()))};
    if (const Memory* made = state_.made(); made != nullptr && !state_.inputs().empty()) {
      write_known(subject, {made, {.width = made->size}}, "upload");
    }
    if (command == nullptr) return true;
    for (const analysis::Operation& operation : state_.operations()) {
      if (operation.launch == nullptr) {
        add_transfer(subject, call, operation);
      } else if (operation.call == call.id) {
        subject.kernel = operation.launch->code->name;
      }
    }
    if (command->runs_kernels) add_kernels(subject, *command);
    for (const Part& part : command->parts) {
      const bool is_lacking = !state_.has_outputs(*command) && !is_host_visible(*part.memory);
      files.lacking += command->runs_kernels && part.writes && is_lacking ? 1 : 0;
    }
    while (!subjects_.empty() && state_.find(subjects_.begin()->first) == nullptr) {
      subjects_.erase(subjects_.begin());
    }
    subjects_[call.id] = std::move(subject);
    return true;
  }

  void visit(const fb::Note& note, Bytes buffer) {
    const fb::Output* output = note.body_as_Output();
    const fb::Download* download = note.body_as_Download();
    const fb::Change* change = note.body_as_Change();
    Results next;
    if (output != nullptr) next.call = CallId{output->call()};
    if (download != nullptr) next.call = CallId{download->call()};
    if (change != nullptr && change->writer() != fb::Writer::host &&
        change->writer() != fb::Writer::running_kernel_or_host) {
      next.call = CallId{change->call()};
    }
    next.memory = state_.subject_of(note).memory;
    // Large contents take several notes.
    if (next.call != results_.call || next.memory != results_.memory) {
      write_results();
      results_ = std::move(next);
    }
    if (download != nullptr) results_.downloaded.put(*download->contents());
    results_.has_changed |= !state_.add(note, buffer).ranges.empty();
  }

  void finish() {
    write_results();
    for (const replay::TypeChoice& choice : options_->types) {
      if (choice.memory == CallId::none || exported_.contains(choice.memory)) continue;
      throw Error(
          "--as names call {}, which made none of the exported memory; index.json gives "
          "that number as \"allocation\"",
          choice.memory);
    }
    const Json index{{"trace", options_->trace},
                     {"results_from", options_->results_from},
                     {"warnings", options_->warnings},
                     {"arrays", std::move(entries_)}};
    folder_->write_text("index.json", analysis::to_text(index, 2) + '\n');
  }

  NpyFiles files;

 private:
  struct Results {
    CallId call{};
    /// Null for a download.
    const Memory* memory = nullptr;
    bool has_changed = false;
    Pieces downloaded;
  };

  void add_kernels(Subject& subject, const Command& command) {
    std::map<std::uint32_t, Ranges> reach;
    for (const Part& part : command.parts) {
      reach[part.memory->index] = reach[part.memory->index] | part.ranges;
    }
    if (plan_ != nullptr && plan_->reach.contains(command.call)) {
      for (const Reach& part : plan_->reach.at(command.call))
        reach.emplace(part.memory, part.ranges);
    }
    subject.views.clear();
    for (const auto& [index, ranges] : reach) {
      const Memory& memory = state_.accesses().memories().at(index);
      if (memory.kind == Memory::Kind::device_global || ranges.empty()) continue;
      View view{&memory, {.start = ranges.hull().begin, .width = ranges.hull().size()}};
      view.layout = layout_in(state_.operations(), memory);
      const auto operations = state_.operations();
      for (const Access& access : operations.front().accesses) {
        if (access.memory != &memory || subject.kernel.empty()) continue;
        if (std::ranges::count(view.arguments, access.argument) == 0) {
          view.arguments.push_back(access.argument);
        }
      }
      write_known(subject, view, "before");
      subject.views.push_back(std::move(view));
    }
  }

  void add_transfer(Subject& subject, const trace::Call& call,
                    const analysis::Operation& operation) {
    if (operation.accesses.empty()) return;
    const Access& source = operation.accesses.front();
    const Access& target = operation.accesses.back();
    const auto is_ordinary = [](const Access& side) {
      return side.memory->kind == Memory::Kind::ordinary;
    };
    const Role role = info(operation.function).role;
    if (role == Role::map || role == Role::unmap) {
      const Box mapped{
          .start = call.arguments.get(Field::ppRetMap) | call.arguments.get(Field::pMappedPtr),
          .width = source.box.width};
      if (role == Role::map)
        subject.downloads.emplace_back(mapped, View{source.memory, source.box});
      if (source.writes) write_upload(subject, mapped, {source.memory, source.box});
    } else if (source.reads && is_ordinary(source)) {
      write_upload(subject, source.box, {target.memory, target.box});
    } else if (target.writes && is_ordinary(target)) {
      subject.downloads.emplace_back(target.box, View{source.memory, source.box});
    }
    if (target.writes && !is_ordinary(target)) subject.views.push_back({target.memory, target.box});
  }

  /// The rows of a box, end to end. Nothing unless the pieces hold them all.
  std::vector<std::byte> gather(const Pieces& pieces, const Box& box, bool needs_all) {
    std::vector<std::byte> bytes;
    if (const Ranges all = box.ranges(); all.empty() || (needs_all && pieces.held(all) != all)) {
      return bytes;
    }
    limits::require_memory(limits::product({box.width, box.height, box.depth}),
                           "an array of the trace");
    for (std::uint64_t row = 0; row < box.height * box.depth; ++row) {
      const std::uint64_t start =
          box.start + row / box.height * box.slice_pitch + row % box.height * box.row_pitch;
      std::vector<std::byte> part =
          pieces.read(*reader_, {start, start + box.width}, state_.fill());
      if (row == 0) {
        bytes = std::move(part);
      } else {
        bytes.insert(bytes.end(), part.begin(), part.end());
      }
    }
    return bytes;
  }

  void write_upload(const Subject& subject, const Box& host, const View& view) {
    write(subject, view, "upload", gather(state_.input_contents(), host, true));
  }

  void write_known(const Subject& subject, const View& view, std::string_view role) {
    const bool is_known = state_.is_known(*view.memory, view.box.ranges());
    write(subject, view, role,
          is_known ? gather(state_.contents(*view.memory), view.box, false)
                   : std::vector<std::byte>());
  }

  void write_results() {
    const Results results = std::exchange(results_, {});
    const auto found = subjects_.find(results.call);
    if (found == subjects_.end()) return;
    const Subject& subject = found->second;
    const Memory* memory = results.memory;
    if (memory == nullptr) {
      for (const auto& [host, view] : subject.downloads) {
        write(subject, view, "download", gather(results.downloaded, host, true));
      }
      return;
    }
    const Command* command = state_.find(subject.call);
    const auto writes_there = [&](const Part& part) {
      return part.memory == memory && part.writes;
    };
    if (!results.has_changed &&
        (command == nullptr || std::ranges::none_of(command->parts, writes_there))) {
      return;
    }
    for (const View& view : subject.views) {
      if (view.memory == memory) write_known(subject, view, "after");
    }
  }

  /// Also says where the type is from.
  std::pair<Item, Json> item_for(const View& view) {
    const CallId made_by = view.memory->created;
    for (const replay::TypeChoice& choice : options_->types | std::views::reverse) {
      if (choice.memory != CallId::none && choice.memory != made_by) continue;
      exported_.insert(made_by);
      const Item item = item_of(choice.layout, view.box.start);
      if (view.box.width % item.size == 0) return {item, "--as"};
      if (choice.memory == CallId::none) break;
      throw Error("--as {}: elements of {} do not fit the {} of {}", made_by, byte_count(item.size),
                  byte_count(view.box.width), view.memory->name());
    }
    const bool is_image = view.memory->kind == Memory::Kind::image;
    const Layout* of_trace = &shapes_.at(view.memory->index).layout;
    for (const Layout* layout : {is_image ? of_trace : &view.layout, of_trace}) {
      const Item item = item_of(*layout, view.box.start);
      if (item.name == Item().name || view.box.width % item.size != 0) continue;
      return {item, is_image ? "image" : "spirv"};
    }
    ++files.untyped;
    return {};
  }

  std::vector<std::uint64_t> shape_for(const View& view, const Item& item) const {
    const Shape& known = shapes_.at(view.memory->index);
    const Box& box = view.box;
    std::vector<std::uint64_t> shape{box.width / item.size};
    const std::uint64_t pitch = known.pitch;
    if (box.height > 1 || box.depth > 1) {
      shape.insert(shape.begin(), box.height);
      if (box.depth > 1) shape.insert(shape.begin(), box.depth);
    } else if (pitch != 0 && pitch % item.size == 0 && box.start % pitch == 0 &&
               box.width % pitch == 0) {
      shape = {box.width / pitch, pitch / item.size};
    }
    if (known.pixel_size > item.size && known.pixel_size % item.size == 0) {
      shape.back() /= known.pixel_size / item.size;
      shape.push_back(known.pixel_size / item.size);
    }
    return shape;
  }

  void write(const Subject& subject, const View& view, std::string_view role,
             std::vector<std::byte> bytes) {
    const Memory& memory = *view.memory;
    if (bytes.empty() || bytes.size() != view.box.width * view.box.height * view.box.depth) {
      files.lacking += view.box.width != 0 ? 1 : 0;
      return;
    }
    const auto [item, type_from] = item_for(view);
    const std::vector<std::uint64_t> shape = shape_for(view, item);
    const std::vector<std::byte> header = npy_header(item, shape);
    bytes.insert(bytes.begin(), header.begin(), header.end());

    const std::string stem =
        format("call-{:06}-{}-{}", number(subject.call),
               memory.kind == Memory::Kind::ordinary ? "host"
               : memory.kind == Memory::Kind::device_global
                   ? "global"
                   : format("{}{}", memory.is_usm() ? "usm" : "mem", memory.number),
               role);
    const int repeats = ++stems_[stem];
    const std::string name = repeats == 1 ? stem + ".npy" : format("{}-{}.npy", stem, repeats);
    const trace::Hash hash = trace::hash(bytes.data(), bytes.size());
    if (const auto [first, is_new] = written_.try_emplace({hash.low, hash.high}, name); is_new) {
      folder_->write(name, bytes);
    } else {
      folder_->link(name, first->second);
    }
    ++files.arrays;
    entries_.push_back(
        {{"file", name},
         {"call", number(subject.call)},
         {"function", subject.function},
         {"kernel", subject.kernel.empty() ? Json() : Json(subject.kernel)},
         {"arguments", view.arguments},
         {"role", role},
         {"memory", memory.name()},
         {"allocation", memory.created != CallId::none ? Json(number(memory.created)) : Json()},
         {"offset", memory.kind != Memory::Kind::ordinary ? view.box.start : 0},
         {"type", item.name},
         {"type_from", type_from},
         {"shape", shape}});
  }

  trace::Reader* reader_;
  const analysis::Selection* selection_;
  const Plan* plan_;
  const NpyOptions* options_;
  Folder* folder_;
  std::vector<Shape> shapes_;
  State state_;

  /// Selected commands whose results may still come, and the notes being read.
  std::map<CallId, Subject> subjects_;
  Results results_;
  /// The calls that made the memory which --as has been applied to.
  std::set<CallId> exported_;
  std::map<std::string, int> stems_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> written_;
  Json entries_ = Json::array();
};

}  // namespace

NpyFiles export_npy(const Source& source, const analysis::Selection& selection, const Plan* plan,
                    const NpyOptions& options, Folder& folder, const std::function<void()>& step) {
  Exporter exporter(source, selection, plan, options, folder, find_shapes(*source.reader, step));
  for_each_record(source, step, exporter);
  exporter.finish();
  return exporter.files;
}

}  // namespace urr::reproduce
