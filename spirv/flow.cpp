#include "spirv/flow.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "spirv/elements.hpp"

namespace urr::spirv {
namespace {

using Kind = Origin::Kind;

/// Kernels may not recurse, so only a hostile module comes near this.
constexpr unsigned deepest_call = 100;

Origins only(const Origin& origin) {
  Origins set;
  set.add(origin);
  return set;
}

class Tracer {
 public:
  Tracer(const Module& module, Kernel& kernel, Progress& progress)
      : module_(module), kernel_(kernel), progress_(progress), memory_(kernel, progress) {}

  void trace(const Function& entry) {
    if (entry.body.empty()) throw Undecidable{};
    const auto root = make_frame(entry, nullptr, nullptr);
    for (std::uint32_t index = 0; index < entry.parameters.size(); ++index) {
      const Id id = entry.parameters[index];
      root->values[module_.value(id).slot] = argument(index, module_.type_of(id));
    }
    do {
      progress_.changed = false;
      run(*root);
    } while (progress_.changed);
    memory_.finish();
    try {
      find_elements(module_, *root, progress_, kernel_);
    } catch (const Undecidable&) {
      return;  // What is known of the pointers still holds.
    }
  }

 private:
  std::unique_ptr<Frame> make_frame(const Function& function, const Frame* caller,
                                    const Instruction* call) {
    const unsigned depth = caller != nullptr ? caller->depth + 1 : 0;
    if (depth > deepest_call) throw Undecidable{};
    progress_.spend(16 + 8 * std::uint64_t{function.value_count});
    return std::make_unique<Frame>(function, caller, call, depth,
                                   std::vector<Origins>(function.value_count));
  }

  Origins argument(std::uint32_t index, const Type& type) {
    const Parameter& parameter = kernel_.parameters[index];
    if (parameter.kind == Parameter::Kind::local_pointer) return only(memory_.allocate());
    if (parameter.kind == Parameter::Kind::sampler) return {};
    const bool is_value = parameter.kind == Parameter::Kind::value;
    const Origin bytes =
        parameter.size < 8 ? Origin{Kind::computed} : Origin{Kind::argument_bytes, index};
    if (is_value && type.op == Op::type_pointer) {
      const Origin object = memory_.allocate();
      memory_.put(object.index, {0, std::int64_t{parameter.size} - 1}, bytes);
      mark_addresses(object.index, module_.type(type.element), 0);
      return only(object);
    }
    Origins value = only(is_value ? bytes : Origin{Kind::argument, index});
    if (type.holds_pointer) value.add({Kind::address});
    return value;
  }

  void mark_addresses(std::uint32_t object, const Type& type, std::int64_t offset) {
    progress_.spend(1);
    if (!type.holds_pointer) return;
    for (const Type::Member& member : type.members) {
      mark_addresses(object, module_.type(member.type), offset + member.offset);
    }
    if (type.op == Op::type_struct) return;
    // A long array is marked as a whole, which saves time and errs on the safe side.
    if (type.op == Op::type_array && type.size <= 512) {
      const Type& element = module_.type(type.element);
      for (std::int64_t at = 0; at < type.size; at += element.size) {
        mark_addresses(object, element, offset + at);
      }
    } else {
      memory_.put(object, Offsets::at(offset).extent(type.size), {Kind::address});
    }
  }

  void run(Frame& frame) {
    Frame* const caller = std::exchange(frame_, &frame);
    for (const Instruction& instruction : frame.function.body) {
      progress_.spend(1 + instruction.operands.size() / 4);
      const Origins value = evaluate(instruction);
      if (instruction.result == 0) continue;
      if (module_.type(instruction.type).holds_pointer &&
          std::ranges::any_of(value, &Origin::is_loaded)) {
        kernel_.may_inspect_addresses = true;
      }
      progress_.changed |= merge(frame.values[module_.value(instruction.result).slot], value);
    }
    frame_ = caller;
  }

  bool merge(Origins& into, const Origins& from) {
    bool grew = false;
    for (const Origin& origin : from) grew |= progress_.add(into, origin);
    return grew;
  }

  const Origins& origins(Id id, unsigned depth = 0) {
    const Definition& definition = module_.value(id);
    if (definition.scope == &frame_->function) return frame_->values[definition.slot];
    if (definition.scope != nullptr || depth > deepest_call) throw Undecidable{};
    auto found = globals_.find(id);
    if (found == globals_.end()) {
      found = globals_.emplace(id, module_scope_value(definition.instruction, depth)).first;
    }
    return found->second;
  }

  Origins module_scope_value(const Instruction& made, unsigned depth) {
    progress_.spend(1 + made.operands.size());
    Origins value;
    switch (made.op) {
      case Op::undef:
      case Op::constant_null: return value;
      case Op::variable: return variable(made, depth);
      case Op::constant:
        if (module_.integer(made.result) == 0) return value;
        break;
      case Op::constant_composite:
      case Op::spec_constant_composite:
        for (const Id part : made.operands) merge(value, origins(part, depth + 1));
        return value;
      case Op::spec_constant_op:
        // Of the operations that yield a pointer, all but selection take it from their first
        // operand.
        for (const Id operand : made.from(1)) {
          if (module_.find_value(operand) == nullptr) continue;
          for (const Origin& origin : origins(operand, depth + 1)) {
            progress_.add(value, origin.anywhere());
          }
          if (module_.type(made.type).holds_pointer && static_cast<Op>(made[0]) != Op::select) {
            return value;
          }
        }
        break;
      default: break;
    }
    value.add({Kind::computed});
    return value;
  }

  Origins variable(const Instruction& made, unsigned depth = 0) {
    const auto storage = static_cast<Storage>(made[0]);
    if (storage == Storage::uniform_constant || storage == Storage::input ||
        module_.is_read_only(made.result)) {
      return only({Kind::constant});
    }
    if (storage != Storage::function && storage != Storage::workgroup &&
        storage != Storage::per_item) {
      Origins pointer = only({Kind::device_global});
      pointer.add({Kind::address});
      return pointer;
    }
    Origins pointer = only(memory_.allocate());
    if (made.operands.size() > 1) memory_.store({pointer}, origins(made[1], depth + 1));
    return pointer;
  }

  /// An access of unknown extent.
  Access around(Id pointer) {
    const Type& type = module_.type_of(pointer);
    const bool is_private = type.op == Op::type_pointer && (type.storage == Storage::function ||
                                                            type.storage == Storage::workgroup);
    Access access;
    for (const Origin& origin : origins(pointer)) {
      if (!is_private || origin.kind == Kind::object) progress_.add(access.pointer, origin);
    }
    return access;
  }

  /// An access to one value, under the memory operands that may follow it.
  Access to_value(Id pointer, const Type& type, std::span<const std::uint32_t> memory = {}) {
    return {around(pointer).pointer, type.size, alignment(memory, type.alignment)};
  }

  static std::int64_t alignment(std::span<const std::uint32_t> memory, std::int64_t otherwise) {
    return memory.size() >= 2 && (memory[0] & memory_access_aligned) != 0 ? memory[1] : otherwise;
  }

  static bool may_see_other_writers(const Instruction& in) {
    const bool is_volatile = in.op == Op::load && !in.from(1).empty() && (in[1] & 1) != 0;
    return is_volatile || in.op == Op::atomic_load || in.op == Op::memory_barrier ||
           (is_writing_atomic(in.op) && in.op != Op::atomic_store);
  }

  Origins evaluate(const Instruction& in) {
    if (may_see_other_writers(in)) kernel_.may_wait_on_memory = true;
    switch (in.op) {
      case Op::undef:
      case Op::label:
      case Op::group_wait_events:
      case Op::subgroup_block_prefetch: return {};
      case Op::variable:
        if (origins(in.result).size() == 0) return variable(in);
        return {};
      case Op::load: return memory_.load(to_value(in[0], module_.type(in.type), in.from(1)));
      case Op::atomic_load: return memory_.load(to_value(in[0], module_.type(in.type)));
      case Op::store:
        memory_.store(to_value(in[0], module_.type_of(in[1]), in.from(2)), origins(in[1]));
        return {};
      case Op::copy_memory:
        copy(in[0], in[1], module_.type(module_.type_of(in[0]).element).size, in.from(2));
        return {};
      case Op::copy_memory_sized:
        copy(in[0], in[1], module_.integer(in[2]).value_or(size_limit), in.from(3));
        return {};
      case Op::group_async_copy: copy(in[1], in[2], size_limit, {}); return {};
      case Op::access_chain:
      case Op::in_bounds_access_chain: return access_chain(in, false);
      case Op::ptr_access_chain:
      case Op::in_bounds_ptr_access_chain: return access_chain(in, true);
      case Op::convert_ptr_to_u:
      case Op::convert_u_to_ptr:
      case Op::bitcast: return cast(in);
      case Op::copy_object:
      case Op::copy_logical:
      case Op::ptr_cast_to_generic:
      case Op::generic_cast_to_ptr:
      case Op::generic_cast_to_ptr_explicit:
      case Op::ptr_cast_to_cross_workgroup:
      case Op::cross_workgroup_cast_to_ptr:
      case Op::sampled_image:
      case Op::image: return origins(in[0]);
      case Op::select: return either(in, 1, 1);
      case Op::phi: return either(in, 0, 2);
      case Op::composite_extract: return extract(in);
      case Op::composite_construct: return rearranged(in, in.operands.size());
      case Op::vector_extract_dynamic: return rearranged(in, 1);
      case Op::composite_insert:
      case Op::vector_insert_dynamic:
      case Op::vector_shuffle: return rearranged(in, 2);
      case Op::ptr_equal:
      case Op::ptr_not_equal:
      case Op::ptr_diff:
      case Op::generic_ptr_mem_semantics: return only({Kind::computed});
      case Op::subgroup_block_read:
      case Op::subgroup_image_block_read:
      case Op::cooperative_matrix_load:
      case Op::joint_matrix_load: return memory_.load(around(in[0]));
      case Op::image_write: memory_.store(around(in[0]), origins(in[2])); return {};
      case Op::ext_inst: return extended(in);
      case Op::function_call: return call(in);
      case Op::return_value: merge(frame_->returned, origins(in[0])); return {};
      case Op::function_pointer_call:
      case Op::asm_call:
      case Op::enqueue_kernel: throw Undecidable{};
      default: break;
    }
    if (in.op >= Op::image_sample_first && in.op <= Op::image_read) {
      return memory_.load(around(in[0]));
    }
    if (in.op >= Op::image_query_first && in.op <= Op::image_query_last) {
      return only({Kind::computed});
    }
    if (is_writing_atomic(in.op)) return atomic(in);
    return with_pointers(in, in.operands, opaque(in.operands, true));
  }

  void copy(Id to, Id from, std::int64_t size, std::span<const std::uint32_t> memory) {
    if (size <= 0 || size > size_limit) size = size_limit;
    // A second set of memory operands, if there is one, is the source's.
    const std::int64_t first = alignment(memory, 1);
    const std::int64_t second = memory.size() > 2 ? alignment(memory.subspan(2), 1) : first;
    memory_.copy({around(to).pointer, size, first}, {around(from).pointer, size, second});
  }

  static Offsets stride(std::int64_t index, std::int64_t size) {
    if (index <= -size_limit || index >= size_limit) return Offsets::any();
    return Offsets::at(index * size);
  }

  /// Steps into a member or an element, and returns its offset.
  Offsets descend(const Type*& type, std::optional<std::int64_t> index) {
    if (type->op == Op::type_struct) {
      if (!index || static_cast<std::uint64_t>(*index) >= type->members.size()) throw Undecidable{};
      const Type::Member& member = type->members[*index];
      type = &module_.type(member.type);
      return Offsets::at(member.offset);
    }
    if (type->op != Op::type_array && type->op != Op::type_vector) return Offsets::any();
    const std::int64_t whole = type->size;
    type = &module_.type(type->element);
    if (index) return stride(*index, type->size);
    return whole >= type->size ? Offsets{0, whole - type->size} : Offsets::any();
  }

  Origins access_chain(const Instruction& in, bool has_element) {
    // Compilers write a cast from an integer as an offset from null, too.
    if (module_.value(in[0]).instruction.op == Op::constant_null) return opaque(in.from(1), false);
    const Origins& base = origins(in[0]);
    if (!base.has(Kind::object)) return base;

    const Type* type = &module_.type(module_.type_of(in[0]).element);
    Offsets distance;
    if (has_element) {
      const auto index = module_.integer(in[1]);
      distance = distance + (index ? stride(*index, type->size) : Offsets::any());
    }
    for (const Id index : in.from(has_element ? 2 : 1)) {
      distance = distance + descend(type, module_.integer(index));
    }
    Origins moved;
    for (Origin origin : base) {
      if (origin.kind == Kind::object) origin.offsets = origin.offsets + distance;
      progress_.add(moved, origin);
    }
    return moved;
  }

  Origins cast(const Instruction& in) {
    Origins value = origins(in[0]);
    const Type& from = module_.type_of(in[0]);
    const Type& to = module_.type(in.type);
    if (from.holds_pointer && !to.holds_pointer && value.has(Kind::address)) {
      kernel_.may_inspect_addresses = true;
    }
    if (!from.holds_pointer && to.holds_pointer && value.has(Kind::argument_bytes)) {
      value.add({Kind::address});
    }
    if (from.size != to.size) value.add({Kind::computed});
    return value;
  }

  Origins either(const Instruction& in, std::size_t first, std::size_t step) {
    Origins value;
    for (std::size_t i = first; i < in.operands.size(); i += step) merge(value, origins(in[i]));
    return value;
  }

  Origins extract(const Instruction& in) {
    const Type* type = &module_.type_of(in[0]);
    Offsets distance;
    for (const std::uint32_t index : in.from(1)) distance = distance + descend(type, index);
    Origins value;
    for (const Origin& origin : origins(in[0])) {
      progress_.add(value,
                    origin.further(distance).moved(distance.is_exact() ? distance.first : 1));
    }
    if (type->size < 8) value.add({Kind::computed});
    return value;
  }

  Origins rearranged(const Instruction& in, std::size_t count) {
    Origins value;
    for (std::size_t i = 0; i < count; ++i) {
      for (const Origin& origin : origins(in[i])) {
        progress_.add(value, origin.further(Offsets::any()));
      }
    }
    return value;
  }

  Origins atomic(const Instruction& in) {
    kernel_.has_atomics = true;
    const bool compares =
        in.op == Op::atomic_compare_exchange || in.op == Op::atomic_compare_exchange_weak;
    const std::size_t at = value_operand(in.op);
    const Access access = to_value(in[0], module_.type(module_.type_of(in[0]).element));
    Origins old = memory_.load(access);
    if (compares || in.op == Op::atomic_store || in.op == Op::atomic_exchange) {
      memory_.store(access, origins(in[at]));
    } else {
      Origins value = opaque(in.from(at), false);
      for (const Origin& origin : old) progress_.add(value, origin.anywhere());
      memory_.store(access, value);
    }
    return old;
  }

  /// Arithmetic, and whatever else mixes its operands in an unknown way. It may read what its
  /// pointer operands point to, and write there if `writes`. Literals among the operands are
  /// skipped, or at worst taken for values.
  Origins opaque(std::span<const std::uint32_t> operands, bool writes) {
    Origins value = only({Kind::computed});
    std::vector<Access> accesses;
    for (const Id id : operands) {
      const Definition* definition = module_.find_value(id);
      if (definition == nullptr) continue;
      if (definition->scope != nullptr && definition->scope != &frame_->function) continue;
      const Type& type = module_.type_of(id);
      const bool is_pointer = type.holds_pointer || type.is_image();
      if (is_pointer) accesses.push_back(around(id));
      for (const Origin& origin : is_pointer ? memory_.load(accesses.back()) : origins(id)) {
        if (origin.kind == Kind::address) kernel_.may_inspect_addresses = true;
        progress_.add(value, origin.anywhere());
      }
    }
    if (writes) {
      for (const Access& access : accesses) memory_.store(access, value);
    }
    return value;
  }

  /// Adds to the result of an opaque operation that yields a pointer: it may be an operand.
  Origins with_pointers(const Instruction& in, std::span<const std::uint32_t> operands,
                        Origins value) {
    if (in.result == 0 || !module_.type(in.type).holds_pointer) return value;
    for (const Id id : operands) {
      if (module_.find_value(id) == nullptr) continue;
      for (const Origin& origin : origins(id)) progress_.add(value, origin.anywhere());
    }
    return value;
  }

  Origins extended(const Instruction& in) {
    const std::string_view set = module_.name(in[0]);
    if (set.starts_with("NonSemantic.") || set.starts_with("OpenCL.DebugInfo") ||
        set == "SPIRV.debug" || set == "DebugInfo") {
      return {};
    }
    if (set != "OpenCL.std") return opaque(in.from(2), true);
    switch (static_cast<OpenClOp>(in[1])) {
      case OpenClOp::vloadn:
      case OpenClOp::vload_half:
      case OpenClOp::vload_halfn:
      case OpenClOp::vloada_halfn: return memory_.load(around(in[3]));
      case OpenClOp::vstoren:
      case OpenClOp::vstore_half:
      case OpenClOp::vstore_half_r:
      case OpenClOp::vstore_halfn:
      case OpenClOp::vstore_halfn_r:
      case OpenClOp::vstorea_halfn:
      case OpenClOp::vstorea_halfn_r: memory_.store(around(in[4]), origins(in[2])); return {};
      case OpenClOp::prefetch: return {};
      case OpenClOp::printf: return opaque(in.from(2), false);
      default: break;
    }
    return opaque(in.from(2), true);
  }

  Origins call(const Instruction& in) {
    const Function& function = module_.function(in[0]);
    if (function.body.empty()) return call_imported(in);
    auto& callee = frame_->callees[in.result];
    if (!callee) callee = make_frame(function, frame_, &in);
    if (&callee->function != &function) throw Undecidable{};
    for (std::size_t i = 0; i < function.parameters.size(); ++i) {
      merge(callee->values[module_.value(function.parameters[i]).slot], origins(in[i + 1]));
    }
    run(*callee);
    return callee->returned;
  }

  Origins call_imported(const Instruction& in) {
    const std::string_view name = module_.name(in[0]);
    progress_.spend(name.size() / 16);
    if (!is_library_function(name)) throw Undecidable{};
    if (name == "__devicelib_memcpy") {
      copy(in[1], in[2], size_limit, {});
      return origins(in[1]);
    }
    const bool only_reads = name == "__devicelib_memcmp" || name == "__devicelib_assert_fail" ||
                            name.starts_with("__itt_");
    if (name.find("tomic") != std::string_view::npos && !only_reads) {
      kernel_.has_atomics = kernel_.may_wait_on_memory = true;
    }
    return with_pointers(in, in.from(1), opaque(in.from(1), !only_reads));
  }

  const Module& module_;
  Kernel& kernel_;
  Progress& progress_;
  Memory memory_;
  std::map<Id, Origins> globals_;
  Frame* frame_ = nullptr;
};

void assume(Kernel& kernel, bool anything) {
  kernel.may_follow_pointers = kernel.may_write_through_followed_pointers = anything;
  kernel.may_load_unaligned_pointers = kernel.may_inspect_addresses = anything;
  kernel.may_use_device_globals = kernel.has_atomics = kernel.may_wait_on_memory = anything;
  for (Parameter& parameter : kernel.parameters) parameter.may_write = anything;
}

}  // namespace

bool is_library_function(std::string_view name) {
  if (name.starts_with("_Z")) {
    name.remove_prefix(std::min(name.find_first_not_of("0123456789", 2), name.size()));
  }
  return name.starts_with("__devicelib_") || name.starts_with("__spirv_") ||
         name.starts_with("__itt_") || name.starts_with("__imf_");
}

std::uint64_t trace_pointers(const Module& module, const Function& entry, std::uint64_t step_limit,
                             Kernel& kernel) {
  Progress progress{.step_limit = step_limit};
  assume(kernel, false);
  try {
    Tracer(module, kernel, progress).trace(entry);
  } catch (const Undecidable&) {
    assume(kernel, true);
  }
  return std::min(progress.steps, step_limit);
}

}  // namespace urr::spirv
