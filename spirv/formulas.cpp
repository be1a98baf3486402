// Runs a kernel on terms in place of values. Each block runs once, after all that lead to it but
// for the ends of loops, and the branches that led there are its path.
#include "spirv/formulas.hpp"

#include <algorithm>

#include "spirv/blocks.hpp"
#include "spirv/flow.hpp"
#include "spirv/frame.hpp"
#include "spirv/instructions.hpp"

namespace urr::spirv {
namespace {

using Kind = Term::Kind;
using Mode = Use::Mode;

constexpr std::uint64_t step_limit = 4'000'000;
constexpr unsigned deepest_call = 100;

/// What one pass over the kernel learns for the next.
struct Findings {
  /// Numbers each chain of calls, and each variable and loop in it, alike in every pass.
  std::map<std::pair<std::uint32_t, Id>, std::uint32_t> numbers;
  std::map<const Function*, std::vector<Block>> blocks;
  /// The object, offset and size of the cells that each loop changes.
  std::map<std::uint32_t, std::set<std::tuple<std::uint32_t, std::int64_t, std::int64_t>>> carried;
  bool has_grown = false;

  std::uint32_t number(std::uint32_t chain, Id id) {
    return numbers.try_emplace({chain, id}, numbers.size() + 1).first->second;
  }
};

struct Activation {
  const Function& function;
  std::uint32_t chain;
  unsigned depth;
  std::vector<TermId> values = std::vector<TermId>(function.value_count);
  std::vector<std::uint32_t> objects;
};

BuiltIn built_in_named(std::string_view name) {
  static const std::map<std::string_view, BuiltIn> known = {
      {"GlobalInvocationId", BuiltIn::global_id},
      {"LocalInvocationId", BuiltIn::local_id},
      {"WorkgroupId", BuiltIn::group_id},
      {"GlobalSize", BuiltIn::global_size},
      {"WorkgroupSize", BuiltIn::group_size},
      {"EnqueuedWorkgroupSize", BuiltIn::group_size},
      {"NumWorkgroups", BuiltIn::group_count},
      {"GlobalOffset", BuiltIn::global_offset},
      {"GlobalLinearId", BuiltIn::global_linear_id},
      {"LocalInvocationIndex", BuiltIn::local_linear_id}};
  const auto found = known.find(name);
  return found != known.end() ? found->second : BuiltIn::other;
}

class Pass {
 public:
  Pass(const Module& module, const Kernel& kernel, Findings& findings, Progress& progress)
      : module_(module),
        kernel_(kernel),
        findings_(findings),
        progress_(progress),
        terms_(kernel, progress) {}

  void run(const Function& entry) {
    Activation root{entry, 0, 0};
    for (std::uint32_t index = 0; index < entry.parameters.size(); ++index) {
      const Id id = entry.parameters[index];
      const Parameter& parameter = kernel_.parameters.at(index);
      TermId value = parameter.kind == Parameter::Kind::local_pointer ||
                             parameter.kind == Parameter::Kind::sampler
                         ? terms_.start_of_unshared()
                         : terms_.input(index, 0, parameter.size != 0 ? parameter.size : 8);
      if (parameter.kind == Parameter::Kind::value && module_.type_of(id).op == Op::type_pointer) {
        const std::uint32_t object = findings_.number(0, id);
        terms_.store(state_.cells, object, 0, {parameter.size, value});
        value = terms_.start_of_object(object);
      }
      root.values[module_.value(id).slot] = value;
    }
    run(root);
  }

  Formulas finish() {
    terms_.close_loops(loops_, exits_);
    Formulas& formulas = terms_.formulas;
    for (const TermId stored : stored_unshared_) {
      if (terms_[stored].bases > Terms::unshared) throw Undecidable{};
    }
    for (const Use& use : uses_) {
      const std::uint64_t bases = terms_[use.address].bases;
      if (bases == 0 && !kernel_.may_follow_pointers) throw Undecidable{};
      if (bases > Terms::unshared) formulas.uses.push_back(use);
    }
    for (const Term& made : formulas.terms) {
      if (made.kind != Kind::input) formulas.inputs_used |= made.inputs;
    }
    formulas.spins = std::ranges::any_of(exits_, [&](TermId condition) {
      return (terms_[condition].traits & (Term::polled | Term::swapped)) == Term::polled;
    });
    return std::move(formulas);
  }

 private:
  struct Loop {
    std::uint32_t number = 0;
    State at_head;
    std::vector<State> ends;
    /// For each phi, and then for each changed cell.
    std::vector<TermId> carried;
    std::vector<std::tuple<std::uint32_t, std::int64_t, std::int64_t>> cells;
  };

  /// Leaves the state at the function's end, and returns its value.
  TermId run(Activation& activation) {
    const Function& function = activation.function;
    if (activation.depth > deepest_call || function.body.empty()) throw Undecidable{};
    Activation* const caller = std::exchange(activation_, &activation);
    auto [known, is_new] = findings_.blocks.try_emplace(&function);
    if (is_new) known->second = blocks_of(module_, function, progress_);
    const std::vector<Block>& blocks = known->second;
    progress_.spend(blocks.size() + function.value_count / 8);

    // The last place collects the returns.
    std::vector<std::vector<State>> arrivals(blocks.size() + 1);
    std::map<std::size_t, Loop> loops;
    arrivals.front().push_back({state_.path, std::move(state_.cells)});
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      if (arrivals[index].empty()) continue;
      const Block& block = blocks[index];
      state_ = terms_.merged(std::exchange(arrivals[index], {}));
      if (!block.loop.empty()) open(loops[index], block);
      std::size_t phis = 0;
      for (const Instruction& in : block.body) {
        if (in.op == Op::phi) value_of(in.result) = state_.passed.at(phis++);
      }
      for (const Instruction& in : block.body) {
        progress_.spend(1 + in.operands.size() / 4);
        if (state_.path == 0) break;
        if (in.op == Op::return_value || in.op == Op::return_void) {
          state_.passed = {in.op == Op::return_value ? term(in[0]) : 0};
          arrivals.back().push_back(std::exchange(state_, {0}));
        } else if (in.op != Op::phi) {
          const TermId value = evaluate(in);
          if (in.result != 0) value_of(in.result) = value;
        }
      }
      leave(blocks, index, arrivals, loops);
    }
    for (auto& [head, loop] : loops) close(loop);

    state_ =
        arrivals.back().empty() ? State{0, {}, {0}} : terms_.merged(std::move(arrivals.back()));
    for (const std::uint32_t object : activation.objects) {
      state_.cells.erase(state_.cells.lower_bound({object, -size_limit}),
                         state_.cells.lower_bound({object + 1, -size_limit}));
    }
    activation_ = caller;
    return state_.passed.front();
  }

  void leave(const std::vector<Block>& blocks, std::size_t index,
             std::vector<std::vector<State>>& arrivals, std::map<std::size_t, Loop>& loops) {
    const Block& block = blocks[index];
    TermId rest = state_.path;
    for (std::size_t way = 0; way < block.next.size() && rest != 0; ++way) {
      const auto [target, literal] = block.next[way];
      TermId condition = Terms::always;
      if (way + 1 < block.next.size()) {
        const std::int64_t size = module_.type_of(block.selector).size;
        condition = literal ? terms_.make(Kind::equal, number(block.selector, true),
                                          terms_.read_as(terms_.constant(*literal), size, true))
                            : term(block.selector);
      }
      State next{terms_.extended(rest, condition)};
      rest = terms_.extended(rest, terms_.negate(condition));
      if (next.path == 0) continue;

      // Loops end, so the test at a loop's head or foot does not limit who runs what follows.
      for (auto& [head, loop] : loops) {
        const std::vector<bool>& members = blocks[head].loop;
        if (!members[index] || members[target] || block.selector == 0) continue;
        exits_.insert(term(block.selector));
        const auto goes_round = [&](const Block::Way& other) { return other.target == head; };
        if (head == index || std::ranges::any_of(block.next, goes_round)) {
          next.path = loop.at_head.path;
        }
      }
      progress_.spend(loops.size() + state_.cells.size() / 4);
      for (const Instruction& in : blocks[target].body) {
        if (in.op != Op::phi) continue;
        std::size_t pair = 0;
        while (in[pair + 1] != block.label) pair += 2;
        next.passed.push_back(term(in[pair]));
      }
      next.cells = rest == 0 ? std::move(state_.cells) : state_.cells;
      if (target > index) {
        arrivals[target].push_back(std::move(next));
      } else {
        if (!loops.contains(target)) throw Undecidable{};
        loops[target].ends.push_back(std::move(next));
      }
    }
  }

  void open(Loop& loop, const Block& head) {
    loop.number = findings_.number(activation_->chain, head.label);
    const auto carry = [&](TermId first) {
      return loop.carried.emplace_back(terms_.unique(Kind::carried, first));
    };
    for (TermId& value : state_.passed) value = carry(value);
    for (const auto& [object, offset, size] : findings_.carried[loop.number]) {
      const auto first = terms_.load(state_.cells, object, offset, size);
      if (!first) continue;
      terms_.store(state_.cells, object, offset, {size, carry(*first)});
      loop.cells.emplace_back(object, offset, size);
    }
    loop.at_head = state_;
  }

  void close(Loop& loop) {
    const State end = loop.ends.empty() ? loop.at_head : terms_.merged(std::move(loop.ends));
    std::vector<TermId> next = end.passed;
    for (const auto& [object, offset, size] : loop.cells) {
      next.push_back(terms_.load(end.cells, object, offset, size).value_or(0));
    }
    for (std::size_t index = 0; index < loop.carried.size(); ++index) {
      Term& carried = terms_.formulas.terms[loop.carried[index]];
      const std::uint32_t object = terms_[next.at(index)].object;
      if (object != 0 && object != carried.object) throw Undecidable{};
      carried.b = next[index];
      carried.c = end.path;
    }
    for (const auto& [place, cell] : end.cells) {
      const auto [object, offset] = place;
      const auto before = terms_.load(loop.at_head.cells, object, offset, cell.size);
      if (!before || *before == cell.term) continue;
      findings_.has_grown |=
          findings_.carried[loop.number].emplace(object, offset, cell.size).second;
    }
    loops_.push_back(std::move(loop.carried));
  }

  TermId& value_of(Id id) { return activation_->values.at(module_.value(id).slot); }

  TermId term(Id id) {
    const Definition& definition = module_.value(id);
    if (definition.scope == &activation_->function) return value_of(id);
    if (const auto found = globals_.find(id); found != globals_.end()) return found->second;
    if (definition.scope != nullptr || ++nesting_ > deepest_call) throw Undecidable{};
    const TermId made = module_scope_term(definition.instruction);
    --nesting_;
    return globals_[id] = made;
  }

  TermId number(Id id, bool is_signed) {
    return terms_.read_as(term(id), module_.type_of(id).size, is_signed);
  }

  TermId module_scope_term(const Instruction& made) {
    if (const auto value = module_.integer(made.result)) return terms_.constant(*value);
    switch (made.op) {
      case Op::constant_true: return Terms::always;
      case Op::constant_false: return 0;
      case Op::spec_constant_op:
        return evaluate({static_cast<Op>(made[0]), made.type, made.result, made.from(1)});
      case Op::variable: break;
      default: return terms_.unique(Kind::loaded);
    }
    constexpr std::string_view prefix = "__spirv_BuiltIn";
    const std::string name(module_.name(made.result));
    if (name.starts_with(prefix)) {
      const std::uint32_t object = findings_.number(0, made.result);
      const int which = static_cast<int>(built_in_named(name.substr(prefix.size())));
      built_ins_[object] = terms_.make(Kind::built_in, 0, 0, 0, 4 * which + 3);
      return terms_.start_of_object(object);
    }
    if (static_cast<Storage>(made[0]) != Storage::cross_workgroup ||
        module_.is_read_only(made.result)) {
      return terms_.start_of_unshared();
    }
    return terms_.start_of({.variable = !name.empty() ? name : '%' + std::to_string(made.result)});
  }

  /// The offset of a pointer into a private object, if it is fixed.
  std::optional<std::int64_t> offset_of(TermId pointer) {
    const Term made = terms_[pointer];
    if (made.object == Terms::many_objects || made.bases != 0) throw Undecidable{};
    if (made.kind == Kind::start) return 0;
    const std::int64_t offset = terms_[made.b].value;
    const bool is_fixed = made.kind == Kind::add && terms_[made.a].kind == Kind::start &&
                          terms_.is_constant(made.b) && offset >= 0 && offset < size_limit;
    return is_fixed ? std::optional(offset) : std::nullopt;
  }

  void use(TermId address, TermId size, Mode mode) {
    terms_.formulas.inputs_used |= terms_[address].inputs | terms_[size].inputs;
    uses_.insert({state_.path, address, size, mode});
  }

  TermId load(TermId pointer, std::int64_t size, Mode mode = Mode::read, std::uint8_t traits = 0) {
    const Term made = terms_[pointer];
    if (made.object == 0) {
      use(pointer, terms_.constant(size), mode);
      return terms_.unique(Kind::loaded, pointer, 0, made.bases != Terms::unshared ? traits : 0);
    }
    if (made.kind == Kind::select && ++nesting_ <= deepest_call) {
      progress_.spend(4);
      const TermId either = terms_.select(made.c, load(made.a, size), load(made.b, size));
      --nesting_;
      return either;
    }
    const auto offset = offset_of(pointer);
    if (const auto found = built_ins_.find(made.object); found != built_ins_.end()) {
      if (offset) return terms_.part(found->second, size_limit, *offset, size);
      return terms_.unique(Kind::loaded, found->second);
    }
    const auto value =
        terms_.load(state_.cells, made.object, offset.value_or(0), offset ? size : size_limit);
    if (offset && value) return *value;
    return terms_.unique(Kind::unknown, value.value_or(0), terms_.unique(Kind::loaded, pointer));
  }

  void store(TermId pointer, std::int64_t size, TermId value, Mode mode = Mode::write) {
    const std::uint32_t object = terms_[pointer].object;
    if (object == 0) {
      if (terms_[value].object != 0) throw Undecidable{};
      if ((terms_[pointer].bases & Terms::unshared) != 0) stored_unshared_.push_back(value);
      terms_.formulas.inputs_used |= terms_[value].inputs;
      use(pointer, terms_.constant(size), mode);
    } else if (const auto offset = offset_of(pointer)) {
      terms_.store(state_.cells, object, *offset, {size, value});
    } else {
      const TermId mixture = terms_.unique(Kind::unknown, load(pointer, size), value);
      terms_.store(state_.cells, object, 0, {size_limit, mixture});
    }
  }

  TermId somewhere(TermId pointer) { return terms_.unique(Kind::unknown, pointer); }

  void copy(TermId to, TermId from, TermId size) {
    const std::uint32_t target = terms_[to].object;
    const std::uint32_t source = terms_[from].object;
    const std::int64_t bytes = terms_[size].value;
    if (!terms_.is_constant(size) || bytes < 0 || bytes >= size_limit) {
      if (source == 0) use(from, size, Mode::read);
      if (target == 0) use(to, size, Mode::write);
      const TermId value =
          source != 0 ? load(somewhere(from), 1) : terms_.unique(Kind::loaded, from);
      if (target != 0 || terms_[to].bases == Terms::unshared) store(somewhere(to), 1, value);
    } else if (target != 0 && source != 0 && terms_[from].kind != Kind::select && offset_of(to) &&
               offset_of(from) && !built_ins_.contains(source)) {
      for (const auto& [place, cell] :
           terms_.within(state_.cells, source, *offset_of(from), bytes)) {
        terms_.store(state_.cells, target, *offset_of(to) + place, cell);
      }
    } else {
      store(to, bytes, load(from, bytes));
    }
  }

  TermId evaluate(const Instruction& in) {
    const auto size = [&] { return module_.type(in.type).size; };
    switch (in.op) {
      case Op::label:
      case Op::group_wait_events:
      case Op::subgroup_block_prefetch: return 0;
      case Op::variable: {
        const std::uint32_t object = findings_.number(activation_->chain, in.result);
        const TermId pointer = terms_.start_of_object(activation_->objects.emplace_back(object));
        if (in.operands.size() > 1) store(pointer, module_.type_of(in[1]).size, term(in[1]));
        return pointer;
      }
      case Op::load: {
        const bool is_volatile = !in.from(1).empty() && (in[1] & 1) != 0;
        return load(term(in[0]), size(), Mode::read, is_volatile ? Term::polled : 0);
      }
      case Op::atomic_load: return load(term(in[0]), size(), Mode::atomic_read, Term::polled);
      case Op::store: store(term(in[0]), module_.type_of(in[1]).size, term(in[1])); return 0;
      case Op::copy_memory:
        copy(term(in[0]), term(in[1]), terms_.constant(pointee(in[0]).size));
        return 0;
      case Op::copy_memory_sized: copy(term(in[0]), term(in[1]), number(in[2], false)); return 0;
      case Op::group_async_copy:
        store(somewhere(term(in[1])), 1, load(somewhere(term(in[2])), 1));
        return 0;
      case Op::access_chain:
      case Op::in_bounds_access_chain: return access_chain(in, false);
      case Op::ptr_access_chain:
      case Op::in_bounds_ptr_access_chain: return access_chain(in, true);
      case Op::convert_ptr_to_u:
      case Op::convert_u_to_ptr:
      case Op::bitcast:
      case Op::copy_object:
      case Op::copy_logical:
      case Op::expect:
      case Op::ptr_cast_to_generic:
      case Op::generic_cast_to_ptr:
      case Op::generic_cast_to_ptr_explicit:
      case Op::ptr_cast_to_cross_workgroup:
      case Op::cross_workgroup_cast_to_ptr:
      case Op::sampled_image:
      case Op::image: return term(in[0]);
      case Op::composite_extract: {
        const Type* type = &module_.type_of(in[0]);
        TermId offset = 0;
        for (const std::uint32_t index : in.from(1)) {
          offset = terms_.add(offset, descend(type, terms_.constant(index)));
        }
        return terms_.part(term(in[0]), module_.type_of(in[0]).size,
                           std::min(terms_[offset].value, size_limit), type->size);
      }
      case Op::composite_construct:
      case Op::composite_insert:
      case Op::vector_extract_dynamic:
      case Op::vector_insert_dynamic:
      case Op::vector_shuffle: return mixture(in, false);
      case Op::function_call: return call(in);
      case Op::function_pointer_call:
      case Op::asm_call:
      case Op::enqueue_kernel: throw Undecidable{};
      default: break;
    }
    if (is_writing_atomic(in.op)) {
      const bool compares =
          in.op == Op::atomic_compare_exchange || in.op == Op::atomic_compare_exchange_weak;
      if (terms_[term(in[0])].object != 0) return mixture(in, true);
      return load(term(in[0]), pointee(in[0]).size, Mode::atomic_write,
                  compares && !terms_.is_constant(term(in[5])) ? Term::swapped : Term::polled);
    }
    if (in.op == Op::select && module_.type_of(in[0]).op == Op::type_bool) {
      return terms_.select(term(in[0]), term(in[1]), term(in[2]));
    }
    const Op type = in.result != 0 ? module_.type(in.type).op : Op::nop;
    if (type == Op::type_int || type == Op::type_bool) {
      const auto operand = [this](Id id) { return term(id); };
      if (const auto result = arithmetic(module_, terms_, in, operand)) return *result;
    }
    const bool is_query = in.op >= Op::image_query_first && in.op <= Op::image_query_last;
    if (is_query) return terms_.unique(Kind::loaded, term(in[0]));
    if (in.op == Op::ext_inst && module_.name(in[0]) != "OpenCL.std") return 0;
    const bool is_hint =
        in.op == Op::ext_inst && static_cast<OpenClOp>(in[1]) == OpenClOp::prefetch;
    return mixture(in, !is_hint && (in.op < Op::ptr_equal || in.op > Op::ptr_diff));
  }

  /// The result of an instruction that mixes its operands in an unknown way. Literals among them
  /// are skipped, or at worst taken for values.
  TermId mixture(const Instruction& in, bool uses_pointers) {
    const bool may_be_pointer = in.result != 0 && module_.type(in.type).size >= 8 &&
                                module_.type(in.type).op != Op::type_float;
    const Kind kind = may_be_pointer ? Kind::unknown : Kind::loaded;
    std::vector<Id> operands;
    TermId numbers = terms_.unique(Kind::loaded);
    for (const Id id : in.from(in.op == Op::ext_inst ? 2 : in.op == Op::function_call ? 1 : 0)) {
      const Definition* definition = module_.find_value(id);
      if (definition == nullptr) continue;
      if (definition->scope != nullptr && definition->scope != &activation_->function) continue;
      operands.push_back(id);
      numbers = terms_.unique(Kind::loaded, numbers, term(id));
    }
    TermId result = numbers;
    for (const Id id : operands) {
      TermId operand = term(id);
      const Type& type = module_.type_of(id);
      if (uses_pointers && operand != 0 && (type.op == Op::type_pointer || type.is_image())) {
        const TermId pointer = terms_.unique(Kind::unknown, operand, numbers);
        const TermId read = load(pointer, 1);
        if (effect_of(in) != Mode::read) store(pointer, 1, read, effect_of(in));
        if (in.result == 0 || !module_.type(in.type).holds_pointer) operand = read;
      }
      if (operand != term(id) || may_be_pointer) result = terms_.unique(kind, result, operand);
    }
    return result;
  }

  const Type& pointee(Id pointer) const { return module_.type(module_.type_of(pointer).element); }

  /// Steps into a member or an element, and returns its offset.
  TermId descend(const Type*& type, TermId index) {
    if (type->op != Op::type_struct) {
      type = &module_.type(type->element);
      return terms_.multiply(index, terms_.constant(type->size));
    }
    if (!terms_.is_constant(index)) throw Undecidable{};
    const Type::Member& member = type->members.at(terms_[index].value);
    type = &module_.type(member.type);
    return terms_.constant(member.offset);
  }

  TermId access_chain(const Instruction& in, bool has_element) {
    const Type* type = &pointee(in[0]);
    TermId offset =
        has_element ? terms_.multiply(number(in[1], true), terms_.constant(type->size)) : 0;
    for (const Id index : in.from(has_element ? 2 : 1)) {
      offset = terms_.add(offset, descend(type, number(index, true)));
    }
    return terms_.add(term(in[0]), offset);
  }

  TermId call(const Instruction& in) {
    const Function& function = module_.function(in[0]);
    const std::string_view name = module_.name(in[0]);
    if (name.starts_with("__itt_") || name.starts_with("__devicelib_assert")) return 0;
    if (function.body.empty()) {
      if (!is_library_function(name)) throw Undecidable{};
      return mixture(in, true);
    }
    Activation callee{function, findings_.number(activation_->chain, in.result),
                      activation_->depth + 1};
    for (std::size_t index = 0; index < function.parameters.size(); ++index) {
      callee.values.at(module_.value(function.parameters[index]).slot) = term(in[index + 1]);
    }
    return run(callee);
  }

  const Module& module_;
  const Kernel& kernel_;
  Findings& findings_;
  Progress& progress_;
  Terms terms_;
  State state_;
  Activation* activation_ = nullptr;
  unsigned nesting_ = 0;
  std::map<Id, TermId> globals_;
  std::map<std::uint32_t, TermId> built_ins_;
  std::set<Use> uses_;
  std::vector<std::vector<TermId>> loops_;
  /// The conditions on which loops end.
  std::set<TermId> exits_;
  std::vector<TermId> stored_unshared_;
};

}  // namespace

std::optional<Formulas> find_formulas(const Module& module, const Kernel& kernel) try {
  const auto entry = std::ranges::find(module.entry_points(), kernel.name, &EntryPoint::name);
  if (entry == module.entry_points().end()) return std::nullopt;
  Progress progress{.step_limit = step_limit};
  Findings findings;
  while (true) {
    findings.has_grown = false;
    Pass pass(module, kernel, findings, progress);
    pass.run(module.function(entry->function));
    if (!findings.has_grown) return pass.finish();
  }
} catch (const Undecidable&) {
  return std::nullopt;
} catch (const InvalidModule&) {
  return std::nullopt;
} catch (const std::out_of_range&) {
  return std::nullopt;
}

}  // namespace urr::spirv
