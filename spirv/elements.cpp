#include "spirv/elements.hpp"

#include <bit>
#include <numeric>
#include <tuple>

namespace urr::spirv {
namespace {

using Kind = Origin::Kind;

constexpr unsigned longest_walk = 48;
/// Stands for a parameter, for memory that no argument points to.
constexpr std::uint32_t elsewhere = 0xffffffff;

/// A pointer is `offset` bytes, plus any multiple of `stride`, from the one that it comes from.
struct Place {
  std::int64_t offset = 0;
  std::int64_t stride = 0;
  /// The type by which the array was indexed, and where in it the pointer points.
  const Type* record = nullptr;
  std::int64_t in_record = 0;
  /// It comes from a pointer that a loop advances, and that is being walked already.
  bool is_circular = false;
};
constexpr Place anywhere{.stride = 1};

bool is_cast(Op op) {
  return op == Op::bitcast || op == Op::copy_object || op == Op::ptr_cast_to_generic ||
         op == Op::generic_cast_to_ptr || op == Op::generic_cast_to_ptr_explicit ||
         op == Op::ptr_cast_to_cross_workgroup || op == Op::cross_workgroup_cast_to_ptr;
}

/// The values that a phi or a selection chooses from.
std::vector<Id> choices(const Instruction& in) {
  if (in.op == Op::select) return {in[1], in[2]};
  std::vector<Id> values;
  for (std::size_t i = 0; in.op == Op::phi && i < in.operands.size(); i += 2) {
    values.push_back(in[i]);
  }
  return values;
}

ElementType scalar_type(const Type& type) {
  using enum ElementType;
  if (type.op == Op::type_pointer) return u64;
  const bool is_float = type.op == Op::type_float;
  if (!is_float && type.op != Op::type_int) return bytes;
  switch (type.size) {
    case 1: return u8;
    case 2: return is_float ? f16 : i16;
    case 4: return is_float ? f32 : i32;
    case 8: return is_float ? f64 : i64;
    default: return bytes;
  }
}

class Finder {
 public:
  Finder(const Module& module, Progress& progress) : module_(module), progress_(progress) {}

  void visit(const Frame& frame) {
    for (const Instruction& instruction : frame.function.body) {
      progress_.spend(1);
      visit(frame, instruction);
    }
    for (const auto& [id, callee] : frame.callees) visit(*callee);
  }

  void describe(Kernel& kernel) const {
    kernel.has_float_atomics = has_float_atomics_;
    kernel.other_elements = {};
    for (const auto& [target, found] : found_) {
      const auto [parameter, offset] = target;
      Elements& elements = parameter == elsewhere
                               ? kernel.other_elements
                               : kernel.parameters[parameter].elements.emplace_back(offset);
      elements.moves_bytes = found.moves_bytes;
      // What is not indexed is one record, whose size can only be guessed.
      std::uint64_t extent = 1;
      for (const auto& [writes, type, at, stride] : found.scalars) {
        if (stride == 0)
          extent = std::max(extent, std::bit_ceil<std::uint64_t>(std::abs(at) + size_of(type)));
      }
      for (const auto& [writes, type, at, stride] : found.scalars) {
        (writes ? elements.written : elements.read).add(type, at, stride != 0 ? stride : extent);
      }
    }
  }

 private:
  /// Whether it is written, its type, its offset and its stride.
  using Scalar = std::tuple<bool, ElementType, std::int64_t, std::int64_t>;
  struct Found {
    std::set<Scalar> scalars;
    bool moves_bytes = false;
  };

  void visit(const Frame& frame, const Instruction& in) {
    if (is_writing_atomic(in.op)) return atomic(frame, in);
    switch (in.op) {
      case Op::load:
      case Op::atomic_load:
        return access(frame, in[0], false, floats_or_null(in.type), &module_.type(in.type));
      case Op::store: return store(frame, in[0], in[1]);
      case Op::copy_memory:
      case Op::copy_memory_sized: return move(frame, in[0], in[1]);
      case Op::group_async_copy: return move(frame, in[1], in[2]);
      case Op::subgroup_block_read:
      case Op::cooperative_matrix_load:
      case Op::joint_matrix_load: return access(frame, in[0], false, nullptr, &pointee(in[0]));
      case Op::subgroup_block_write:
      case Op::cooperative_matrix_store:
      case Op::joint_matrix_store: return access(frame, in[0], true, nullptr, &pointee(in[0]));
      case Op::ext_inst:
        if (module_.name(in[0]) == "OpenCL.std") extended(frame, in);
        return;
      default: return;
    }
  }

  const Type& pointee(Id pointer) const { return module_.type(module_.type_of(pointer).element); }

  void move(const Frame& frame, Id to, Id from) {
    access(frame, to, true, nullptr, targets(frame, from).empty() ? &pointee(to) : nullptr);
    access(frame, from, false, nullptr, nullptr);
  }

  void store(const Frame& frame, Id pointer, Id value) {
    const Instruction& made = module_.value(value).instruction;
    const Type* own = &module_.type(made.type);
    if (const Type* floats = float_source(value, 0)) return access(frame, pointer, true, floats);
    // An integer carries a zero, or bytes from memory, whatever their type is.
    if (made.op != Op::load && module_.integer(value) != 0)
      return access(frame, pointer, true, own);
    const bool is_copy = made.op == Op::load && !targets(frame, made[0]).empty();
    access(frame, pointer, true, nullptr, is_copy ? nullptr : own);
  }

  void atomic(const Frame& frame, const Instruction& in) {
    const std::size_t at = value_operand(in.op);
    const Type* type = at < in.operands.size() ? float_source(in[at], 0) : nullptr;
    // A minimum or a maximum comes out the same in any order.
    has_float_atomics_ =
        has_float_atomics_ || (type != nullptr && in.op != Op::atomic_store &&
                               in.op != Op::atomic_f_min && in.op != Op::atomic_f_max);
    access(frame, in[0], true, type != nullptr ? type : &pointee(in[0]));
  }

  void extended(const Frame& frame, const Instruction& in) {
    const auto op = static_cast<OpenClOp>(in[1]);
    if (op == OpenClOp::printf || op == OpenClOp::prefetch) return;
    const bool loads = op == OpenClOp::vloadn || op == OpenClOp::vload_half ||
                       op == OpenClOp::vload_halfn || op == OpenClOp::vloada_halfn;
    const bool is_vector_access = op >= OpenClOp::vloadn && op <= OpenClOp::vstorea_halfn_r;
    // The others with a pointer, such as sincos, have it last.
    const Id pointer = is_vector_access ? in[loads ? 3 : 4] : in.operands.back();
    if (in.operands.size() < 3 || module_.type_of(pointer).op != Op::type_pointer) return;
    for (Found* found : targets(frame, pointer)) {
      add(*found, !loads, pointee(pointer), 0, 1);
    }
  }

  bool holds_floats(const Type& type) const {
    progress_.spend(1);
    if (type.op == Op::type_vector || type.op == Op::type_array) {
      return holds_floats(module_.type(type.element));
    }
    return type.op == Op::type_float || std::ranges::any_of(type.members, [&](const auto& member) {
             return holds_floats(module_.type(member.type));
           });
  }

  const Type* floats_or_null(Id type) const {
    return holds_floats(module_.type(type)) ? &module_.type(type) : nullptr;
  }

  /// The type of a value if it holds floats, or that of the floats whose bits it holds.
  const Type* float_source(Id value, unsigned depth) const {
    const Instruction& made = module_.value(value).instruction;
    if (const Type* own = floats_or_null(made.type); own != nullptr || depth > 4) return own;
    for (const Id source : made.op == Op::bitcast ? std::vector{made[0]} : choices(made)) {
      if (const Type* found = float_source(source, depth + 1)) return found;
    }
    return nullptr;
  }

  /// The global memory that a pointer may lead into.
  std::vector<Found*> targets(const Frame& frame, Id pointer) {
    const Definition& definition = module_.value(pointer);
    const Storage storage = module_.type_of(pointer).storage;
    if (storage == Storage::function || storage == Storage::workgroup) return {};
    if (definition.scope != &frame.function) {
      if (storage != Storage::cross_workgroup) return {};
      return {&found_[{elsewhere, 0}]};
    }
    std::vector<Found*> found;
    for (const Origin& origin : frame.values[definition.slot]) {
      if (origin.kind == Kind::argument) {
        found.push_back(&found_[{origin.index, 0}]);
      } else if (origin.kind == Kind::argument_bytes) {
        const bool is_exact = origin.offsets.is_exact() && origin.offsets.first >= 0;
        found.push_back(&found_[{origin.index, is_exact ? origin.offsets.first : Elements::any}]);
      } else if (origin.is_loaded() || origin.kind == Kind::device_global) {
        found.push_back(&found_[{elsewhere, 0}]);
      }
    }
    return found;
  }

  /// Without a type, the access takes that of the array, and failing that the fallback.
  void access(const Frame& frame, Id pointer, bool writes, const Type* type,
              const Type* fallback = nullptr) {
    const std::vector<Found*> all = targets(frame, pointer);
    if (all.empty()) return;
    Place place = walk(frame, pointer, 0);
    if (place.stride == 0 && place.record != nullptr && place.record->op == Op::type_struct)
      place.stride = place.record->size;
    for (Found* found : all) {
      if (type != nullptr) {
        add(*found, writes, *type, place.offset, place.stride);
      } else if (place.record != nullptr) {
        add(*found, writes, *place.record, place.offset - place.in_record, place.stride);
      } else if (fallback != nullptr) {
        add(*found, writes, *fallback, place.offset, place.stride);
      } else {
        found->moves_bytes = found->moves_bytes || writes;
      }
    }
  }

  void add(Found& found, bool writes, const Type& type, std::int64_t offset, std::int64_t stride) {
    progress_.spend(4);
    for (const Type::Member& member : type.members) {
      add(found, writes, module_.type(member.type), offset + member.offset, stride);
    }
    if (type.op == Op::type_vector || type.op == Op::type_array) {
      const Type& element = module_.type(type.element);
      if (type.size > Layout::max_period) return add(found, writes, element, offset, element.size);
      for (std::int64_t at = 0; element.size > 0 && at < type.size; at += element.size) {
        add(found, writes, element, offset + at, stride);
      }
    } else if (const ElementType scalar = scalar_type(type); scalar != ElementType::bytes) {
      if (stride != 0 && (stride < type.size || stride > Layout::max_period)) stride = type.size;
      if (found.scalars.emplace(writes, scalar, stride != 0 ? offset % stride : offset, stride)
              .second) {
        progress_.spend(Layout::max_period / 16);
      }
    }
  }

  /// Compilers index by these where they have dropped the real type.
  bool is_raw(const Type& type) const {
    return type.op == Op::type_array ? is_raw(module_.type(type.element)) : type.size <= 1;
  }

  Place walk(const Frame& frame, Id pointer, unsigned depth) {
    progress_.spend(2);
    const Instruction& in = module_.value(pointer).instruction;
    if (depth > longest_walk) return anywhere;
    if (is_cast(in.op)) return walk(frame, in[0], depth + 1);
    switch (in.op) {
      case Op::access_chain:
      case Op::in_bounds_access_chain: return walk_chain(frame, in, false, depth);
      case Op::ptr_access_chain:
      case Op::in_bounds_ptr_access_chain: return walk_chain(frame, in, true, depth);
      case Op::phi:
      case Op::select: return walk_choices(frame, in, depth);
      case Op::function_parameter: return walk_to_caller(frame, in, depth);
      // A pointer from memory that is indexed no further may be a reference to any member.
      case Op::load:
      case Op::convert_u_to_ptr: return {.stride = indexed_ != 0 ? 0 : 1, .record = declared(in)};
      default: return {.stride = 1, .record = declared(in)};
    }
  }

  Place walk_to_caller(const Frame& frame, const Instruction& parameter, unsigned depth) {
    const auto& parameters = frame.function.parameters;
    const auto found = std::ranges::find(parameters, parameter.result);
    if (frame.caller != nullptr && found != parameters.end()) {
      return walk(*frame.caller, (*frame.call)[found - parameters.begin() + 1], depth + 1);
    }
    return {.record = declared(parameter)};
  }

  const Type* declared(const Instruction& pointer) const {
    const Type& type = module_.type(pointer.type);
    if (type.op != Op::type_pointer || type.element == 0) return nullptr;
    return is_raw(module_.type(type.element)) ? nullptr : &module_.type(type.element);
  }

  Place walk_chain(const Frame& frame, const Instruction& in, bool has_element, unsigned depth) {
    ++indexed_;
    Place place = walk(frame, in[0], depth + 1);
    --indexed_;
    const Type* type = &pointee(in[0]);
    const auto step = [&](std::optional<std::int64_t> index, std::int64_t size) {
      if (!index || *index <= -size_limit || *index >= size_limit) {
        place.stride = std::gcd(place.stride, size);
      } else {
        place.offset += *index * size % size_limit;
        place.in_record += *index * size % size_limit;
      }
    };
    if (has_element) step(module_.integer(in[1]), type->size);
    // Within a record, the record says more than its member.
    if (!is_raw(*type) && (place.record == nullptr || place.record->size <= type->size)) {
      place.record = type;
      place.in_record = 0;
    }
    for (const Id id : in.from(has_element ? 2 : 1)) {
      const auto index = module_.integer(id);
      if (type->op == Op::type_array || type->op == Op::type_vector) {
        type = &module_.type(type->element);
        step(index, type->size);
      } else if (index && static_cast<std::uint64_t>(*index) < type->members.size()) {
        step(1, type->members[*index].offset);
        type = &module_.type(type->members[*index].type);
      } else {
        return anywhere;
      }
    }
    return place;
  }

  Place walk_choices(const Frame& frame, const Instruction& in, unsigned depth) {
    if (!open_choices_.insert(in.result).second) return {.is_circular = true};
    std::optional<Place> place;
    std::int64_t stride = 0;
    for (const Id choice : choices(in)) {
      const Place other = walk(frame, choice, depth + 1);
      stride = std::gcd(stride, other.stride);
      if (!other.is_circular && !place) place = other;
      stride = std::gcd(stride, other.offset - (other.is_circular ? 0 : place->offset));
    }
    open_choices_.erase(in.result);
    Place joined = place.value_or(Place{.is_circular = true});
    joined.stride = stride;
    return joined;
  }

  const Module& module_;
  Progress& progress_;
  /// By parameter and offset in it.
  std::map<std::pair<std::uint32_t, std::uint32_t>, Found> found_;
  std::set<Id> open_choices_;
  unsigned indexed_ = 0;
  bool has_float_atomics_ = false;
};

}  // namespace

void find_elements(const Module& module, const Frame& root, Progress& progress, Kernel& kernel) {
  Finder finder(module, progress);
  finder.visit(root);
  finder.describe(kernel);
}

}  // namespace urr::spirv
