#include "tests/bad_files/stand_in.hpp"

#include <algorithm>
#include <deque>

#include "replay/device_choice.hpp"
#include "replay/executor.hpp"
#include "support/limits.hpp"
#include "tests/bad_files/touch.hpp"

namespace urr::tests {
namespace {

using namespace schema;
namespace results = ur::result;
using limits::product;
using Work = std::function<void()>;
using Triple = std::array<std::uint64_t, 3>;

/// What the stand-in lacks the memory or the patience for.
constexpr std::uint64_t most_bytes = 1 << 20;
constexpr std::uint64_t most_rows = 1 << 10;

/// Ends a call with this result.
struct Refusal {
  Result result = results::error_invalid_value;
};

struct Object {
  std::int64_t references = 1;
  /// What it holds a reference to.
  std::vector<Object*> held;
  /// USM that goes with it, and a buffer's own memory and maps.
  std::map<Address, std::vector<std::byte>> memory;

  /// For a buffer or an image.
  std::byte* data = nullptr;
  std::uint64_t size = 0;
  std::uint64_t pixel_size = 1;
  Triple pixels{};
  /// For a command buffer.
  std::vector<Work> commands;
};

/// One side of a copy or a fill.
struct Side {
  Address start = 0;
  std::uint64_t row_pitch = 0;
  std::uint64_t slice_pitch = 0;

  std::byte* row(std::uint64_t y, std::uint64_t z) const {
    return pointer_to(start + y * row_pitch + z * slice_pitch);
  }
};

Triple triple_in(const Native& call, Field name) {
  if (!call.has(name)) return {};
  const Native given = call.child(name);
  return {given.get(Field::x) | given.get(Field::width),
          given.get(Field::y) | given.get(Field::height),
          given.get(Field::z) | given.get(Field::depth)};
}

class StandIn {
 public:
  explicit StandIn(StandInOptions given) : options(given) {}

  Result answer(Function function, Frame& frame) try {
    if (has_stopped_) return results::error_device_lost;
    answering_ = function;
    const Native call(*options.release, function, frame);
    const FunctionInfo& about = info(function);
    if (options.is_plain && (about.role == Role::pool || about.role == Role::create_graph ||
                             about.table.name.ends_with("2D"))) {
      return results::error_unsupported_feature;
    }
    if (!touch_arguments(call, [&](Handle handle) { at(handle); })) throw Refusal();
    if (about.function_class == FunctionClass::query) return query(function, call);
    if (about.retains != Field::none) {
      ++at(call.get(about.retains)).references;
    } else if (about.releases != Field::none) {
      release(at(call.get(about.releases)));
    } else {
      act(function, call);
    }
    return results::success;
  } catch (const Refusal& refusal) {
    return refusal.result;
  }

  Handle make(const std::vector<Object*>& held = {}) {
    for (Object* object : held) ++object->references;
    objects_.push_back({.held = held});
    return objects_.size() << 4;
  }

  void stop() { has_stopped_ = true; }

  StandInOptions options;
  StandInRun run;

 private:
  [[noreturn]] void harm(const std::string& what) {
    if (run.harm.empty()) run.harm = format("{} in {}", what, name_of(answering_));
    throw Refusal();
  }

  Object& at(Handle handle) {
    if (handle == 0) throw Refusal{results::error_invalid_null_handle};
    if (handle % 16 != 0 || handle >> 4 > objects_.size()) harm("a handle that is none");
    Object& object = objects_[(handle >> 4) - 1];
    if (object.references == 0) harm("an object that was released");
    return object;
  }

  void release(Object& object) {
    if (--object.references != 0) return;
    if (!object.memory.empty() || object.data != nullptr) finish();
    object.memory.clear();
    for (Object* held : object.held) release(*held);
  }

  /// Commands run as late as they may, which shows memory that is given up too early.
  void finish() {
    for (const Work& work : std::exchange(pending_, {})) work();
  }

  static std::byte* allocate(Object& owner, std::uint64_t size) {
    if (size == 0 || size > most_bytes) throw Refusal{results::error_out_of_device_memory};
    std::vector<std::byte> bytes(size);
    const Address address = address_of(bytes.data());
    return owner.memory.emplace(address, std::move(bytes)).first->second.data();
  }

  static void put(const Native& call, Field name, std::uint64_t value) {
    if (call.get(name) == 0) throw Refusal{results::error_invalid_null_pointer};
    store(pointer_to(call.get(name)), value);
  }

  /// Every event is complete, and nothing else is known.
  Result query(Function function, const Native& call) {
    if (function != Function::urEventGetInfo) return results::error_unsupported_feature;
    finish();
    store<std::uint32_t>(pointer_to(call.get(Field::pPropValue)), ur::event_status::complete);
    return results::success;
  }

  void act(Function function, const Native& call) {
    const FunctionInfo& about = info(function);
    if (call.get(Field::workDim) > 3) harm("more than three dimensions");
    if (about.role == Role::create_memory) return make_mem(call);
    if (function == Function::urMemBufferPartition) return partition(call);
    if (about.role == Role::build) {
      const char* text = pointer_to<char>(call.get(Field::pOptions));
      run.build_options.emplace_back(text != nullptr ? text : "");
    } else if (about.role == Role::allocate) {
      const Field owner = call.get(Field::pool) != 0 ? Field::pool : Field::hContext;
      put(call, Field::ppMem, address_of(allocate(at(call.get(owner)), call.get(Field::size))));
    } else if (function == Function::urProgramGetGlobalVariablePointer) {
      constexpr std::uint64_t size = 256;
      put(call, Field::pGlobalVariableSizeRet, size);
      put(call, Field::ppGlobalVariablePointerRet,
          address_of(allocate(at(call.get(Field::hProgram)), size)));
    } else if (about.role == Role::free) {
      finish();
      const auto frees = [&](Object& owner) { return owner.memory.erase(call.get(Field::pMem)); };
      if (std::ranges::none_of(objects_, frees)) harm("a free of what is not allocated");
    } else if (about.role == Role::map || about.role == Role::unmap) {
      map(call);
    } else if (about.role == Role::run_graph) {
      std::ranges::copy(at(call.get(Field::hCommandBuffer)).commands, std::back_inserter(pending_));
    } else if (about.source.pointer != Field::none || about.target.pointer != Field::none ||
               about.target.buffer != Field::none) {
      (about.role == Role::append ? at(call.get(Field::hCommandBuffer)).commands : pending_)
          .push_back(transfer(about, call));
    } else if (function == Function::urEventWait || function == Function::urQueueFinish) {
      finish();
    }
    make_outputs(call);
  }

  void make_outputs(const Native& call) {
    std::vector<Object*> parents;
    for (const Field name : {Field::hContext, Field::hProgram, Field::hQueue}) {
      if (call.get(name) != 0) parents.push_back(&at(call.get(name)));
    }
    for (const FieldInfo& field : call.table().fields) {
      if (!field.is_output || field.type.kind != Kind::handle || call.get(field) == 0) continue;
      if (field.count_field < 0) put(call, field.name, make(parents));
    }
  }

  void make_mem(const Native& call) {
    const Handle handle = make({&at(call.get(Field::hContext))});
    Object& mem = at(handle);
    Side host{call.get(Field::pHost)};
    if (call.has(Field::pImageDesc)) {
      const Native image = call.child(Field::pImageDesc);
      const Native pixel = call.child(Field::pImageFormat);
      if (image.data() == nullptr || pixel.data() == nullptr) throw Refusal();
      describe_image(mem, image, pixel);
      host.row_pitch = image.get(Field::rowPitch);
      host.slice_pitch = image.get(Field::slicePitch);
    } else {
      mem.pixels = {call.get(Field::size), 1, 1};
      if (call.get(Field::pProperties) != 0)
        host = {call.child(Field::pProperties).get(Field::pHost)};
    }
    const Triple region{product({mem.pixels[0], mem.pixel_size}), mem.pixels[1], mem.pixels[2]};
    mem.size = product({region[0], region[1], region[2]});
    mem.data = allocate(mem, mem.size);
    if (host.start != 0)
      copy(packed({address_of(mem.data)}, region), packed(host, region), region)();
    const bool uses_host = (call.get(Field::flags) & ur::mem_flag::use_host_pointer) != 0;
    if (host.start != 0 && uses_host && !call.has(Field::pImageDesc))
      mem.data = pointer_to(host.start);
    put(call, call.has(Field::phMem) ? Field::phMem : Field::phBuffer, handle);
  }

  static void describe_image(Object& mem, const Native& image, const Native& pixel) {
    const std::uint64_t type = image.get(Field::type);
    const std::uint64_t channel = pixel.get(Field::channelType);
    const bool is_word = channel == ur::image_channel_type::float_ ||
                         channel == ur::image_channel_type::unsigned_int32;
    if (pixel.get(Field::channelOrder) != ur::image_channel_order::rgba ||
        (!is_word && channel != ur::image_channel_type::unsigned_int8) ||
        (type != ur::mem_type::image2d && type != ur::mem_type::image3d)) {
      throw Refusal{results::error_unsupported_image_format};
    }
    mem.pixel_size = is_word ? 16 : 4;
    mem.pixels = {image.get(Field::width), image.get(Field::height),
                  type == ur::mem_type::image3d ? image.get(Field::depth) : 1};
  }

  std::byte* inside(const Object& mem, __uint128_t offset, __uint128_t size) {
    if (offset + size > mem.size) harm("bytes outside a buffer or an image");
    return mem.data + static_cast<std::uint64_t>(offset);
  }

  void partition(const Native& call) {
    Object& parent = at(call.get(Field::hBuffer));
    if (call.get(Field::pRegion) == 0) throw Refusal();
    const Native region = call.child(Field::pRegion);
    std::byte* data = inside(parent, region.get(Field::origin), region.get(Field::size));
    const Handle handle = make({&parent});
    at(handle).data = data;
    at(handle).size = region.get(Field::size);
    put(call, Field::phMem, handle);
  }

  /// A map has memory of its own, so that a use after the unmap shows.
  void map(const Native& call) {
    Object& mem = at(call.get(Field::hBuffer) | call.get(Field::hMem));
    if (call.has(Field::pMappedPtr)) {
      if (mem.memory.erase(call.get(Field::pMappedPtr)) == 0)
        harm("an unmap of what is not mapped");
      return;
    }
    finish();
    const std::uint64_t size = call.get(Field::size);
    const std::byte* part = inside(mem, call.get(Field::offset), size);
    put(call, Field::ppRetMap, address_of(std::memcpy(allocate(mem, size), part, size)));
  }

  static Side packed(Side side, Triple region) {
    if (side.row_pitch == 0) side.row_pitch = region[0];
    if (side.slice_pitch == 0) side.slice_pitch = side.row_pitch * region[1];
    return side;
  }

  /// `region` is in bytes across.
  Side side_of(const Native& call, const Operand& operand, Triple region) {
    Side side = packed(
        {call.get(operand.pointer), call.get(operand.row_pitch), call.get(operand.slice_pitch)},
        region);
    Triple origin = triple_in(call, operand.origin);
    const Object* mem = operand.buffer != Field::none ? &at(call.get(operand.buffer)) : nullptr;
    if (mem != nullptr && operand.image != Field::none) {
      side = packed({}, {mem->pixels[0] * mem->pixel_size, mem->pixels[1]});
      origin[0] = product({origin[0], mem->pixel_size});
    }
    const auto distance = [&](std::uint64_t x, std::uint64_t y, std::uint64_t z) {
      return __uint128_t{x} + product({y, side.row_pitch}) + product({z, side.slice_pitch});
    };
    const __uint128_t offset = call.get(operand.offset) + distance(origin[0], origin[1], origin[2]);
    side.start =
        mem == nullptr
            ? side.start + static_cast<std::uint64_t>(offset)
            : address_of(inside(*mem, offset, distance(region[0], region[1] - 1, region[2] - 1)));
    return side;
  }

  static Work copy(Side to, Side from, Triple region) {
    return [=] {
      for (std::uint64_t row = 0; row < region[1] * region[2]; ++row) {
        std::memmove(to.row(row % region[1], row / region[1]),
                     from.row(row % region[1], row / region[1]), region[0]);
      }
    };
  }

  Work transfer(const FunctionInfo& about, const Native& call) {
    const Operand& sized = about.target.width != Field::none ? about.target : about.source;
    Triple region{call.get(sized.width), call.has(Field::height) ? call.get(Field::height) : 1, 1};
    if (call.has(Field::region)) region = triple_in(call, Field::region);
    if (const Handle image = call.get(about.source.image)) {
      region[0] = product({region[0], at(image).pixel_size});
    }
    const std::uint64_t bytes = product({region[0], region[1], region[2]});
    if (bytes == 0) throw Refusal{results::error_invalid_size};
    const bool is_fill = call.has(Field::pPattern);
    const bool has_variable = call.has(Field::name);
    const Side to = side_of(call, about.target, region);
    const Side from = side_of(call, about.source, region);
    if (bytes > most_bytes || product({region[1], region[2]}) > most_rows) {
      throw Refusal{results::error_out_of_resources};
    }
    if (has_variable) {
      const Side host = about.target.pointer != Field::none ? to : from;
      return copy(host, host, region);
    }
    if (!is_fill) return copy(to, from, region);

    const Bytes given(pointer_to(call.get(Field::pPattern)), call.get(Field::patternSize));
    if (given.empty() || given.data() == nullptr || bytes % given.size() != 0) {
      harm("a pattern that does not fit");
    }
    return [=, pattern = std::vector(given.begin(), given.end())] {
      for (std::uint64_t place = 0; place < bytes; ++place) {
        to.row(place / region[0], 0)[place % region[0]] = pattern[place % pattern.size()];
      }
    };
  }

  std::deque<Object> objects_;
  std::vector<Work> pending_;
  Function answering_{};
  bool has_stopped_ = false;
};

StandIn* current = nullptr;

std::uint32_t enter(Function function, Frame frame) {
  return current->options.release->to_native(type_of(Enum::result),
                                             current->answer(function, frame));
}

/// A call that fits the registers passes nothing on the stack, so no more may be read there.
template <unsigned Id>
std::uint32_t short_entry(std::uint64_t a, std::uint64_t b, std::uint64_t c, std::uint64_t d,
                          std::uint64_t e, std::uint64_t f) {
  return enter(static_cast<Function>(Id), {{a, b, c, d, e, f}});
}

template <unsigned Id>
std::uint32_t long_entry(std::uint64_t a, std::uint64_t b, std::uint64_t c, std::uint64_t d,
                         std::uint64_t e, std::uint64_t f,
                         std::array<std::uint64_t, Frame::capacity - 6> stack) {
  Frame frame{{a, b, c, d, e, f}};
  std::ranges::copy(stack, &frame.words[6]);
  return enter(static_cast<Function>(Id), frame);
}

template <unsigned... Ids>
runtime::Runtime make_runtime(const Release& release, std::integer_sequence<unsigned, Ids...>) {
  using Entries = std::array<void*, sizeof...(Ids)>;
  const Entries short_entries{reinterpret_cast<void*>(&short_entry<Ids>)...};
  const Entries long_entries{reinterpret_cast<void*>(&long_entry<Ids>)...};
  std::map<std::string_view, void*> by_name;
  for (unsigned id = 1; id < sizeof...(Ids); ++id) {
    if (!release.functions[id]) continue;
    const bool is_short = release.layout(static_cast<Function>(id)).size <= 6 * 8;
    by_name[api.functions[id].table.name] = (is_short ? short_entries : long_entries)[id];
  }
  return {release, [&](const char* name) { return by_name.at(name); }};
}

std::shared_ptr<const runtime::Runtime> runtime_for(const Release& release) {
  static std::map<const Release*, std::shared_ptr<const runtime::Runtime>> made;
  auto& known = made[&release];
  if (!known) {
    known = std::make_shared<runtime::Runtime>(
        make_runtime(release, std::make_integer_sequence<unsigned, function_count>()));
  }
  return known;
}

}  // namespace

StandInRun replay_on_stand_in(trace::Reader& reader, const replay::Options& options,
                              StandInOptions stand_in) {
  StandIn device(stand_in);
  current = &device;
  const replay::SharedBoard board(reader.summary(), options);
  std::shared_ptr<void> memory = replay::execute(reader, options, *board, {});
  device.run.report = board.report();
  // A real replay ends here, with its process.
  device.stop();
  memory.reset();
  current = nullptr;
  return std::move(device.run);
}

std::string with_stand_in(const std::function<void(const runtime::Runtime&)>& calls) {
  StandIn device({});
  current = &device;
  calls(*runtime_for(*device.options.release));
  current = nullptr;
  return device.run.harm;
}

}  // namespace urr::tests

// These keep the linker from taking replay/device_choice.cpp.
namespace urr::replay {

void check_selectors(const trace::Summary& /*summary*/, const Options& /*options*/) {}

DeviceChoice choose_devices(const trace::Summary& /*summary*/, const Options& /*options*/) {
  const Device device{tests::current->make(), 0, {.name = "stand-in"}};
  return {{"stand-in", "", tests::runtime_for(*tests::current->options.release), {device}},
          {device},
          device};
}

}  // namespace urr::replay
