#include "spirv/footprint.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "spirv/memory.hpp"
#include "spirv/touches.hpp"

namespace urr::spirv {
namespace {

using Kind = Term::Kind;

constexpr std::uint64_t step_limit = 1'000'000;
constexpr unsigned deepest_term = 1000;
/// Beyond any memory, and yet far from overflow.
constexpr std::int64_t endless_reach = std::int64_t{1} << 44;
constexpr std::int64_t lowest = -Lattice::limit;
constexpr std::int64_t highest = Lattice::limit;

/// The first bits of Lattice::sources are for the axes of the group's id and of the local id.
constexpr std::uint64_t group_source = 1;
constexpr std::uint64_t local_source = 8;
std::uint64_t source_for(TermId id) {
  return std::uint64_t{64} << id % 58;
}

std::optional<std::int64_t> read(const Input& input, const LaunchValues& launch) {
  if (input.argument >= launch.arguments.size() || input.size == 0 || input.size > 8) return {};
  const auto bytes = launch.arguments[input.argument];
  if (std::uint64_t{input.offset} + input.size > bytes.size()) return {};
  std::uint64_t word = 0;
  std::memcpy(&word, bytes.data() + input.offset, input.size);
  const unsigned unused = 64 - 8 * input.size;
  return static_cast<std::int64_t>(word << unused) >> unused;
}

std::optional<std::int64_t> read(const Base& base, const LaunchValues& launch) {
  if (!base.variable.empty()) return std::nullopt;
  return read(Input{base.argument, base.offset, sizeof(std::uint64_t), true}, launch);
}

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash + word + 1) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

}  // namespace

class Footprint::Evaluation {
 public:
  Evaluation(Footprint& footprint, const LaunchValues& launch)
      : formulas_(footprint.formulas_),
        known_(footprint.known_),
        epoch_(footprint.epoch_),
        first_epoch_(++epoch_),
        launch_(launch) {}
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;
  ~Evaluation() { forget({}); }

  void run(std::vector<Touch>& touches) {
    std::uint64_t shifting = 0;
    for (std::size_t index = 0; index < formulas_.inputs.size(); ++index) {
      const Input& input = formulas_.inputs[index];
      if (!input.is_pointer && read(input, launch_) != 0)
        shifting |= std::uint64_t{1} << index % 64;
    }
    TermId path = 0;
    bool is_reached = false;
    for (const Use& use : formulas_.uses) {
      if (std::exchange(path, use.path) != use.path) {
        forget({});
        is_reached = assume(path, true);
      }
      if (!is_reached) continue;
      const Lattice address = value(use.address);
      const Lattice size = value(use.size);
      if (size.high <= 0) continue;
      const Term& term = formulas_.terms[use.address];
      Touch touch{.mode = use.mode,
                  .bytes = settled(address) + Lattice::strided(0, 1, size.high),
                  .inputs = term.inputs | (address.is_single() ? 0 : formulas_.terms[path].inputs),
                  .is_shifted =
                      (term.inputs & shifting) != 0 || launch_.offset != decltype(launch_.offset){},
                  .is_claimed = (term.traits & (Term::polled | Term::swapped)) != 0};
      touch.bytes.is_exact = touch.bytes.is_exact && !address.is_endless && size.is_single() &&
                             std::has_single_bit(address.bases);
      touch.bytes.bases = 0;
      touch.is_conditional = mark_.is_vague;
      touch.rests_on_pointers = mark_.compares_pointers;
      for (std::uint64_t bases = address.bases >> 1 << 1; bases != 0; bases &= bases - 1) {
        touch.base = std::countr_zero(bases);
        progress_.spend(touches.size() / 4);
        add_touch(touches, touch);
      }
    }
  }

 private:
  struct Binding {
    TermId term;
    std::uint32_t hidden;
    Lattice value;
  };
  /// What is assumed of the branches taken.
  struct Mark {
    std::size_t bindings = 0;
    /// The sources of which only some values lead here, beyond what the bindings say.
    std::uint64_t narrowed = 0;
    /// A condition was not understood, so perhaps no work-item comes here.
    bool is_vague = false;
    bool compares_pointers = false;
  };
  class Descent {
   public:
    explicit Descent(Evaluation& owner) : depth_(owner.depth_) {
      owner.progress_.spend(1);
      if (++depth_ > deepest_term) throw Undecidable{};
    }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --depth_; }

   private:
    unsigned& depth_;
  };

  void forget(Mark mark) {
    for (; bindings_.size() > mark.bindings; bindings_.pop_back(), ++epoch_) {
      known_[bindings_.back().term].binding = bindings_.back().hidden;
    }
    mark_ = mark;
  }

  void bind(TermId id, Lattice narrower, bool has_new_source = true) {
    if (has_new_source) {
      mark_.narrowed |= narrower.sources & ~source_for(id);
      narrower.sources = source_for(id);
    }
    bindings_.push_back({id, known_[id].binding, narrower});
    known_[id].binding = mark_.bindings = bindings_.size();
    ++epoch_;
  }

  Lattice settled(Lattice set) const {
    set.is_exact = set.is_exact && !mark_.is_vague && (set.sources & mark_.narrowed) == 0;
    return set;
  }

  Lattice value(TermId id) {
    const Term& term = formulas_.terms[id];
    if (term.kind == Kind::constant) return Lattice::only(term.value);
    Known& known = known_[id];
    if (known.binding != 0) return bindings_[known.binding - 1].value;
    if (known.epoch >= ((term.traits & Term::varies) != 0 ? epoch_ : first_epoch_)) {
      return known.value;
    }
    const Descent descent(*this);
    if (term.kind == Kind::counter) known = {epoch_, 0, anything(term)};  // Its step may use it.
    known.value = compute(id, term);
    known.epoch = epoch_;
    return known.value;
  }

  static Lattice anything(const Term& term) {
    Lattice set = Lattice::any();
    set.bases = term.bases;
    return set;
  }

  Lattice compute(TermId id, const Term& term) {
    switch (term.kind) {
      case Kind::input: {
        const Input& input = formulas_.inputs[term.value];
        const auto word = read(input, launch_);
        if (!word) return anything(term);
        return input.is_pointer ? Lattice{.bases = term.bases} : Lattice::only(*word);
      }
      case Kind::start: return {.bases = term.bases};
      case Kind::built_in: return built_in(static_cast<BuiltIn>(term.value / 4), term.value % 4);
      case Kind::add: return value(term.a) + value(term.b);
      case Kind::multiply: return value(term.a) * value(term.b);
      case Kind::select: return chosen(term);
      case Kind::counter: return counted(id, term);
      default: break;
    }
    if (term.bases != 0 || term.kind > Kind::as_unsigned) return anything(term);
    const Lattice left = value(term.a);
    const Lattice right = value(term.b);
    switch (term.kind) {
      case Kind::divide:
      case Kind::remainder: return divided(term, left, right);
      case Kind::power_of_two:
        if (!left.is_single() || !left.lies_in(0, 61)) return anything(term);
        return Lattice::only(std::int64_t{1} << left.low);
      case Kind::bitwise_or:
        if (left.is_single() && right.is_single()) return Lattice::only(left.low | right.low);
        return fits_below(left, right) || fits_below(right, left) ? left + right : anything(term);
      case Kind::minimum: return least(left, right);
      case Kind::maximum: {
        const Lattice minus = Lattice::only(-1);
        return least(left * minus, right * minus) * minus;
      }
      default: return wrapped(left, term);
    }
  }

  static bool fits_below(const Lattice& low, const Lattice& high) {
    const std::uint64_t bits = high.low | high.grain();
    return low.low >= 0 && (bits == 0 || static_cast<std::uint64_t>(low.high) < (bits & -bits));
  }

  static Lattice least(const Lattice& left, const Lattice& right) {
    if (left.high <= right.low) return left;
    if (right.high <= left.low) return right;
    if (left.is_single()) return least(right, left);
    if (right.is_single()) return *left.clipped(lowest, right.low) | right;
    return Lattice::between(std::min(left.low, right.low), std::min(left.high, right.high));
  }

  static Lattice divided(const Term& term, const Lattice& left, const Lattice& right) {
    const bool is_plain = left.low >= 0 || term.value == 1;
    if (right.low <= 0) return Lattice::any();
    if (is_plain && right.is_single()) {
      return term.kind == Kind::divide ? left / right.low : left % right.low;
    }
    if (term.kind == Kind::remainder) {
      return Lattice::between(is_plain ? 0 : 1 - right.high, right.high - 1);
    }
    return left.low >= 0 ? Lattice::between(left.low / right.high, left.high / right.low)
                         : Lattice::any();
  }

  /// A loop's counter is taken not to overflow.
  static Lattice wrapped(const Lattice& set, const Term& term) {
    const std::int64_t period = std::int64_t{1} << term.value;
    const std::int64_t first = term.kind == Kind::as_signed ? -period / 2 : 0;
    if (set.lies_in(first, first + period - 1) || (set.is_endless && term.value >= 32)) return set;
    if (!set.lies_in(lowest / 2, highest / 2)) return Lattice::between(first, first + period - 1);
    return (set + Lattice::only(-first)) % period + Lattice::only(first);
  }

  Lattice built_in(BuiltIn which, std::size_t axis) const {
    const auto count = [](std::uint64_t first, std::uint64_t many, std::uint64_t sources) {
      Lattice set = Lattice::strided(first, 1, many);
      set.sources = sources;
      return set;
    };
    const auto& size = launch_.size;
    const auto& group = launch_.group_size;
    if (which == BuiltIn::global_linear_id) return count(0, size[0] * size[1] * size[2], 63);
    if (which == BuiltIn::local_linear_id && group[0] != 0) {
      return count(0, group[0] * group[1] * group[2], 7 * local_source);
    }
    if (axis < 3) {
      if (which == BuiltIn::global_id) {
        return count(launch_.offset[axis], size[axis], (group_source | local_source) << axis);
      }
      if (which == BuiltIn::global_size) return Lattice::only(size[axis]);
      if (which == BuiltIn::global_offset) return Lattice::only(launch_.offset[axis]);
    }
    if (axis < 3 && group[axis] != 0) {
      const std::uint64_t groups =
          size[axis] / group[axis] + (size[axis] % group[axis] != 0 ? 1 : 0);
      if (which == BuiltIn::local_id) return count(0, group[axis], local_source << axis);
      if (which == BuiltIn::group_id) return count(0, groups, group_source << axis);
      if (which == BuiltIn::group_size) return Lattice::only(group[axis]);
      if (which == BuiltIn::group_count) return Lattice::only(groups);
    }
    return Lattice::between(0, std::int64_t{1} << 31);
  }

  Lattice chosen(const Term& term) {
    if (const auto holds = truth(term.c)) return value(*holds ? term.a : term.b);
    std::optional<Lattice> result;
    const Mark before = mark_;
    for (const bool side : {true, false}) {
      mark_ = {before.bindings};
      if (assume(term.c, side)) {
        const Lattice arm = settled(value(side ? term.a : term.b));
        result = result ? *result | arm : arm;
        result->sources |= mark_.narrowed;
      }
      forget(before);
    }
    return result.value_or(anything(term));
  }

  Lattice counted(TermId id, const Term& term) {
    const Lattice first = value(term.a);
    const Lattice step = value(term.b);
    if (step.is_single() && step.low == 0) return first;
    if ((step.low < 0 && step.high > 0) || step.bases != 0) return anything(term);
    const std::int64_t stride = step.is_single() ? std::abs(step.low) : 1;
    Lattice rounds = Lattice::strided(0, stride, endless_reach / stride + 2) *
                     Lattice::only(step.high > 0 ? 1 : -1);
    rounds.is_exact = step.is_single();
    rounds.is_endless = true;
    rounds.sources = source_for(id);
    const Lattice all = first + rounds;
    if (term.c == 0 || step.low <= 0) return all;

    const Term& test = formulas_.terms[term.c];
    const Term& comparison = test.kind == Kind::negation ? formulas_.terms[test.a] : test;
    if ((comparison.kind == Kind::equal) != (test.kind == Kind::negation)) return all;
    const Lattice end = value(comparison.b);
    if (end.bases != first.bases || end.low < 0) return all;
    Lattice run = all.clipped(lowest, std::max(first.high, end.high - 1)).value_or(all);
    run.is_exact = run.is_exact && end.is_single();
    return run;
  }

  /// Nothing if it may be either.
  std::optional<bool> truth(TermId id) {
    const Descent descent(*this);
    const Term& term = formulas_.terms[id];
    switch (term.kind) {
      case Kind::constant: return term.value != 0;
      case Kind::negation: {
        const auto holds = truth(term.a);
        return holds ? std::optional(!*holds) : std::nullopt;
      }
      case Kind::path:
      case Kind::both:
      case Kind::either: {
        const bool decisive = term.kind == Kind::either;
        const auto right = truth(term.b);
        if (right == decisive) return decisive;
        const auto left = truth(term.a);
        return left == decisive || left == right ? left : std::nullopt;
      }
      case Kind::select: {
        if (const auto holds = truth(term.c)) return truth(*holds ? term.a : term.b);
        const auto left = truth(term.a);
        return left == truth(term.b) ? left : std::nullopt;
      }
      case Kind::less:
      case Kind::less_unsigned:
      case Kind::equal: break;
      default: return std::nullopt;
    }
    const Lattice left = value(term.a);
    const Lattice right = value(term.b);
    if (left.bases != right.bases) {
      if (term.kind != Kind::equal) return std::nullopt;
      return left.bases != 0 ? is_null(left, right) : is_null(right, left);
    }
    if (term.kind == Kind::equal) {
      if (left.high < right.low || right.high < left.low) return false;
      return left.is_single() && right.is_single() ? std::optional(true) : std::nullopt;
    }
    if (term.kind == Kind::less_unsigned && (left.high < 0) != (right.high < 0) &&
        (left.low < 0) != (right.low < 0)) {
      return right.high < 0;
    }
    if (!is_ordered_as_signed(term, left, right)) return std::nullopt;
    if (left.high < right.low) return true;
    return left.low >= right.high ? std::optional(false) : std::nullopt;
  }

  /// Nothing unless the one is a pointer from an argument, and the other zero.
  std::optional<bool> is_null(const Lattice& pointer, const Lattice& other) const {
    const auto is_zero = [](const Lattice& set) { return set.is_single() && set.low == 0; };
    if (other.bases != 0 || !is_zero(other) || !is_zero(pointer) ||
        !std::has_single_bit(pointer.bases) || pointer.bases == 1) {
      return std::nullopt;
    }
    const auto word = read(formulas_.bases[std::countr_zero(pointer.bases)], launch_);
    return word ? std::optional(*word == 0) : std::nullopt;
  }

  static bool is_ordered_as_signed(const Term& term, const Lattice& left, const Lattice& right) {
    return term.kind == Kind::less || (left.high < 0 && right.high < 0) ||
           (left.low >= 0 && (right.low >= 0 || right.is_endless));
  }

  /// Narrows the values to those for which a condition is as wanted. False if there are none.
  bool assume(TermId id, bool wanted) {
    const Descent descent(*this);
    const Term& term = formulas_.terms[id];
    switch (term.kind) {
      case Kind::constant: return (term.value != 0) == wanted;
      case Kind::negation: return assume(term.a, !wanted);
      case Kind::implies: return !wanted || assume(term.a, true);
      case Kind::path:
      case Kind::both:
      case Kind::either:
        if ((term.kind == Kind::either) != wanted) {
          return assume(term.a, wanted) && assume(term.b, wanted);
        }
        if (truth(term.a) == !wanted) return assume(term.b, wanted);
        if (truth(term.b) == !wanted) return assume(term.a, wanted);
        break;
      case Kind::select:
        if (const auto holds = truth(term.c)) return assume(*holds ? term.a : term.b, wanted);
        if (truth(term.a) == !wanted) return assume(term.c, false) && assume(term.b, wanted);
        if (truth(term.b) == !wanted) return assume(term.c, true) && assume(term.a, wanted);
        break;
      default: break;
    }
    if (const auto holds = truth(id)) return *holds == wanted;
    if (term.kind >= Kind::less && term.kind <= Kind::equal) return compare(term, wanted);
    return mark_.is_vague = true;
  }

  bool compare(const Term& term, bool wanted) {
    const Lattice left = value(term.a);
    const Lattice right = value(term.b);
    // How two pointers compare says nothing of the work-item.
    if (left.bases != right.bases) return mark_.compares_pointers = true;
    if (!left.is_exact || !right.is_exact || (!left.is_single() && !right.is_single())) {
      mark_.is_vague = true;
    }
    if (term.kind == Kind::equal) {
      if (wanted)
        return narrow(term.a, right.low, right.high) && narrow(term.b, left.low, left.high);
      if (right.is_single()) return exclude(term.a, left, right.low);
      return !left.is_single() || exclude(term.b, right, left.low);
    }
    if (!is_ordered_as_signed(term, left, right)) {
      if (wanted && right.low >= 0) return narrow(term.a, 0, right.high - 1);
      return mark_.is_vague = true;
    }
    return wanted ? narrow(term.a, lowest, right.high - 1) && narrow(term.b, left.low + 1, highest)
                  : narrow(term.a, right.low, highest) && narrow(term.b, lowest, left.high);
  }

  bool exclude(TermId id, const Lattice& set, std::int64_t member) {
    // A counter stops at the value that its loop tests for.
    const bool rises = set.is_endless && set.high - member > endless_reach / 2;
    if (rises || member == set.high) return narrow(id, lowest, member - 1);
    if (set.is_endless || member == set.low) return narrow(id, member + 1, highest);
    return mark_.is_vague = true;
  }

  /// Passes the bounds down as far as it can, since an address may share only a part of the term.
  bool narrow(TermId id, std::int64_t first, std::int64_t last) {
    const Descent descent(*this);
    const Lattice set = value(id);
    if (set.lies_in(first, last)) return true;
    const auto part = set.clipped(first, last);
    if (!part) return false;
    first = part->low;
    last = part->high;
    const Term& term = formulas_.terms[id];
    if (known_[id].binding != 0 || term.kind < Kind::add || term.kind > Kind::counter) {
      bind(id, *part);
      return true;
    }

    TermId inner = term.a;
    Lattice operand = value(term.a);
    Lattice fixed = value(term.b);
    if (operand.is_single() && (term.kind == Kind::add || term.kind == Kind::multiply)) {
      inner = term.b;
      std::swap(operand, fixed);
    }
    const std::int64_t by = fixed.low;
    const bool is_unchanged = operand.low == set.low && operand.high == set.high;
    const bool is_invertible = fixed.is_single() && operand.lies_in(lowest / 2, highest / 2) &&
                               set.lies_in(lowest / 2, highest / 2);
    switch (is_invertible ? term.kind : Kind::unknown) {
      case Kind::as_signed:
      case Kind::as_unsigned:
        if (is_unchanged) return narrow(inner, first, last);
        break;
      case Kind::add: return narrow(inner, first - by, last - by);
      case Kind::multiply:
        if (by > 0) return narrow(inner, -floor_divide(-first, by), floor_divide(last, by));
        if (by < 0) return narrow(inner, -floor_divide(last, -by), floor_divide(-first, -by));
        break;
      case Kind::divide:
        if (by > 0 && operand.low >= 0) return narrow(inner, first * by, last * by + (by - 1));
        break;
      case Kind::remainder:
        if (by > 0 && operand.lies_in(0, by - 1)) return narrow(inner, first, last);
        if (by > 0 && first == last && operand.is_dense() && operand.low >= 0) {
          const std::int64_t start = operand.low + floor_remainder(first - operand.low, by);
          if (start > operand.high) return false;
          bind(inner,
               Lattice::strided(start, by, (operand.high - start) / by + 1).derived_from(operand));
          return true;
        }
        break;
      default: break;
    }
    if (term.kind == Kind::select &&
        (!operand.clipped(first, last) || !fixed.clipped(first, last))) {
      const bool side = !fixed.clipped(first, last);
      return assume(term.c, side) && narrow(side ? term.a : term.b, first, last);
    }
    // A loop that every work-item enters leaves them all in play.
    bind(id, *part, term.kind != Kind::counter || !operand.lies_in(first, last));
    return true;
  }

  const Formulas& formulas_;
  std::vector<Known>& known_;
  /// Changes with the bindings.
  std::uint64_t& epoch_;
  std::uint64_t first_epoch_;
  const LaunchValues& launch_;
  Progress progress_{.step_limit = step_limit};
  unsigned depth_ = 0;
  std::vector<Binding> bindings_;
  Mark mark_;
};

Footprint::Footprint(Formulas formulas)
    : formulas_(std::move(formulas)), known_(formulas_.terms.size()) {
  std::uint64_t used = 0;
  for (const Use& use : formulas_.uses) {
    for (const TermId id : {use.path, use.address, use.size}) used |= formulas_.terms[id].inputs;
  }
  for (std::size_t index = 0; index < formulas_.inputs.size(); ++index) {
    const Input& input = formulas_.inputs[index];
    if (!input.is_pointer && (used >> index % 64 & 1) != 0) numbers_.push_back(input);
  }
}

bool Footprint::evaluate(const LaunchValues& launch, std::vector<Touch>& touches) try {
  touches.clear();
  Evaluation(*this, launch).run(touches);
  drop_overwritten_reads(touches);
  return true;
} catch (const Undecidable&) {
  return false;
}

std::uint64_t Footprint::key_of(const LaunchValues& launch) const {
  std::uint64_t hash = 0;
  for (const auto* sizes : {&launch.offset, &launch.size, &launch.group_size}) {
    for (const std::uint64_t size : *sizes) hash = mixed(hash, size);
  }
  for (const Input& input : numbers_) hash = mixed(hash, read(input, launch).value_or(lowest));
  for (const Base& base : formulas_.bases) hash = mixed(hash, read(base, launch) == 0 ? 1 : 0);
  return hash;
}

std::uint64_t Footprint::hash_of(const LaunchValues& launch, std::uint64_t inputs) const {
  std::uint64_t hash = 0;
  for (const std::uint64_t offset : launch.offset) hash = mixed(hash, offset);
  for (std::size_t index = 0; index < formulas_.inputs.size(); ++index) {
    if ((inputs >> index % 64 & 1) == 0) continue;
    Input input = formulas_.inputs[index];
    for (std::uint32_t left = input.size; left != 0;
         left -= input.size, input.offset += input.size) {
      input.size = std::min(left, 8U);
      const auto word = read(input, launch);
      if (!word) break;
      hash = mixed(hash, *word);
    }
  }
  return hash;
}

}  // namespace urr::spirv
