#include "spirv/terms.hpp"

#include <algorithm>
#include <bit>

namespace urr::spirv {
namespace {

constexpr unsigned deepest_pattern = 16;
constexpr unsigned deepest_fork = 1000;

}  // namespace

Terms::Terms(const Kernel& kernel, Progress& progress) : kernel_(kernel), progress_(progress) {
  formulas.terms = {{}, {.value = 1}};
  formulas.bases.emplace_back();
  known_[{Kind::constant, 0, 0, 0, 0}] = 0;
  known_[{Kind::constant, 0, 0, 0, 1}] = always;
}

bool Terms::inherit(Term& term) const {
  const Term before = term;
  const bool is_pointer =
      term.kind != Kind::loaded && (term.kind < Kind::less || term.kind > Kind::implies);
  for (const TermId* id : {&term.a, &term.b, &term.c}) {
    const Term& operand = formulas.terms[*id];
    term.traits |= operand.traits;
    term.inputs |= operand.inputs;
    if (!is_pointer || id == &term.c) continue;
    term.bases |= operand.bases;
    if (operand.object == 0 || operand.object == term.object) continue;
    term.object = term.object == 0 ? operand.object : many_objects;
  }
  return term.traits != before.traits || term.inputs != before.inputs || term.bases != before.bases;
}

TermId Terms::append(Term term) {
  progress_.spend(1);
  inherit(term);
  formulas.terms.push_back(term);
  return formulas.terms.size() - 1;
}

TermId Terms::make(Kind kind, TermId a, TermId b, TermId c, std::int64_t value) {
  const auto [at, is_new] = known_.try_emplace({kind, a, b, c, value});
  const std::uint8_t traits = kind == Kind::built_in ? Term::varies : 0;
  if (is_new) at->second = append({kind, traits, a, b, c, value});
  return at->second;
}

TermId Terms::unique(Kind kind, TermId a, TermId b, std::uint8_t traits) {
  return append({kind, static_cast<std::uint8_t>(traits | Term::varies), a, b});
}

TermId Terms::add(TermId a, TermId b) {
  if (is_constant(a) || (a > b && !is_constant(b))) std::swap(a, b);
  const Term left = (*this)[a];
  if (b == 0) return a;
  if (!is_constant(b)) return make(Kind::add, a, b);
  if (is_constant(a)) return constant(static_cast<std::uint64_t>(left.value) + (*this)[b].value);
  if (left.kind == Kind::add && is_constant(left.b)) return add(left.a, add(left.b, b));
  return make(Kind::add, a, b);
}

TermId Terms::multiply(TermId a, TermId b) {
  if (is_constant(a) || (a > b && !is_constant(b))) std::swap(a, b);
  if (b == 0 || b == always) return b == 0 ? 0 : a;
  if (!is_constant(a)) return make(Kind::multiply, a, b);
  return constant(static_cast<std::uint64_t>((*this)[a].value) * (*this)[b].value);
}

TermId Terms::subtract(TermId a, TermId b) {
  // Compilers write a % n as a - a / n * n, where they need the quotient too.
  const Term product = (*this)[b];
  for (const auto& [first, second] : {std::pair(product.a, product.b), {product.b, product.a}}) {
    const Term quotient = (*this)[bare(first)];
    if (product.kind == Kind::multiply && quotient.kind == Kind::divide &&
        bare(quotient.a) == bare(a) && bare(quotient.b) == bare(second)) {
      return make(Kind::remainder, quotient.a, quotient.b, 0, quotient.value);
    }
  }
  return add(a, multiply(b, constant(-1)));
}

TermId Terms::negate(TermId condition) {
  if (is_constant(condition)) return condition == 0 ? always : 0;
  const Term term = (*this)[condition];
  return term.kind == Kind::negation ? term.a : make(Kind::negation, condition);
}

TermId Terms::select(TermId condition, TermId a, TermId b) {
  if (a == b || is_constant(condition)) return condition != 0 ? a : b;
  return make(Kind::select, a, b, condition);
}

TermId Terms::read_as(TermId a, std::int64_t bytes, bool is_signed) {
  if (bytes >= 8 || bytes <= 0) return a;
  if (!is_constant(a))
    return make(is_signed ? Kind::as_signed : Kind::as_unsigned, a, 0, 0, 8 * bytes);
  const std::uint64_t high = static_cast<std::uint64_t>((*this)[a].value) << (64 - 8 * bytes);
  if (is_signed) return constant(static_cast<std::int64_t>(high) >> (64 - 8 * bytes));
  return constant(high >> (64 - 8 * bytes));
}

TermId Terms::mask(TermId a, TermId b) {
  if (is_constant(a)) std::swap(a, b);
  const std::uint64_t bits = (*this)[b].value;
  if (b == 0) return 0;
  if (!is_constant(b) || (*this)[a].bases != 0) return unique(Kind::unknown, a, b);
  const std::uint64_t lowest = bits & -bits;
  const std::uint64_t above = bits + lowest;
  if (above != 0 && !std::has_single_bit(above)) return unique(Kind::unknown, a);
  if (above != 0 && above < std::uint64_t{1} << 62) {
    a = make(Kind::remainder, a, constant(above), 0, 1);
  }
  if (lowest == 1) return a;
  return multiply(make(Kind::divide, a, constant(lowest), 0, 1), constant(lowest));
}

std::uint64_t Terms::base_bit(Base base) {
  auto& bases = formulas.bases;
  const auto found = std::find_if(bases.begin() + 1, bases.end(), [&](const Base& known) {
    return known.argument == base.argument && known.offset == base.offset &&
           known.variable == base.variable;
  });
  const std::size_t place = found - bases.begin();
  if (place >= 64) throw Undecidable{};
  if (found == bases.end()) bases.push_back(std::move(base));
  return std::uint64_t{1} << place;
}

TermId Terms::input(std::uint32_t argument, std::int64_t offset, std::int64_t size) {
  const auto [at, is_new] = inputs_.try_emplace({argument, offset, size});
  if (!is_new) return at->second;
  const Parameter& parameter = kernel_.parameters[argument];
  Term term{.kind = Kind::input, .value = static_cast<std::int64_t>(formulas.inputs.size())};
  term.inputs = std::uint64_t{1} << term.value % 64;
  if (parameter.kind != Parameter::Kind::value) term.bases = base_bit({argument});
  for (const auto* places : {&parameter.pointer_offsets, &parameter.used_pointers}) {
    progress_.spend(places->size());
    for (const std::uint32_t place : *places) {
      if (place >= offset && place + 8 <= offset + size) term.bases |= base_bit({argument, place});
    }
  }
  formulas.inputs.emplace_back(argument, offset, size, term.bases != 0);
  return at->second = append(term);
}

TermId Terms::start_of(Base base) {
  return append({.kind = Kind::start, .bases = base_bit(std::move(base))});
}

TermId Terms::start_of_unshared() {
  return append({.kind = Kind::start, .bases = unshared});
}

TermId Terms::start_of_object(std::uint32_t object) {
  return append({.kind = Kind::start, .object = object});
}

TermId Terms::part(TermId id, std::int64_t whole, std::int64_t offset, std::int64_t size) {
  const Term term = (*this)[id];
  if (id == 0 || (offset == 0 && size == whole)) return id;
  if (term.kind == Kind::input && offset + size <= formulas.inputs[term.value].size) {
    const Input outer = formulas.inputs[term.value];
    return input(outer.argument, outer.offset + offset, size);
  }
  if (term.kind == Kind::built_in && term.value % 4 == 3 && offset % 8 == 0 && offset < 24) {
    if (size <= 8) return make(Kind::built_in, 0, 0, 0, term.value - 3 + offset / 8);
    if (offset == 0) return id;
  }
  // The low bytes of an integer are that integer, modulo their size.
  if (offset == 0 && whole <= 8 && term.bases == 0 && term.object == 0) return id;
  return unique(size < 8 ? Kind::loaded : Kind::unknown, id);
}

std::vector<std::pair<std::int64_t, Cell>> Terms::within(const Cells& cells, std::uint32_t object,
                                                         std::int64_t offset, std::int64_t size) {
  std::vector<std::pair<std::int64_t, Cell>> found;
  auto at = cells.upper_bound({object, offset});
  if (at != cells.begin() && std::prev(at)->first.first == object) --at;
  for (; at != cells.end() && at->first < std::pair(object, offset + size); ++at) {
    progress_.spend(1);
    const std::int64_t start = at->first.second;
    const auto [whole, term] = at->second;
    const std::int64_t first = std::max(start, offset);
    const std::int64_t length = std::min(start + whole, offset + size) - first;
    if (length <= 0) continue;
    found.emplace_back(first - offset, Cell{length, part(term, whole, first - start, length)});
  }
  return found;
}

std::optional<TermId> Terms::load(const Cells& cells, std::uint32_t object, std::int64_t offset,
                                  std::int64_t size) {
  const auto found = within(cells, object, offset, size);
  if (found.empty()) return std::nullopt;
  if (found.front().second.size == size) return found.front().second.term;
  TermId mixture = 0;
  for (const auto& [place, cell] : found) mixture = unique(Kind::unknown, mixture, cell.term);
  return mixture;
}

void Terms::store(Cells& cells, std::uint32_t object, std::int64_t offset, Cell cell) {
  if (cell.size <= 0) return;
  const std::int64_t end = offset + cell.size;
  auto at = cells.upper_bound({object, offset});
  if (at != cells.begin() && std::prev(at)->first.first == object) --at;
  while (at != cells.end() && at->first < std::pair(object, end)) {
    progress_.spend(1);
    const std::int64_t start = at->first.second;
    const auto [whole, term] = at->second;
    if (start + whole <= offset) {
      ++at;
      continue;
    }
    at = cells.erase(at);
    if (const std::int64_t head = offset - start; head > 0) {
      cells[{object, start}] = {head, part(term, whole, 0, head)};
    }
    if (const std::int64_t tail = start + whole - end; tail > 0) {
      cells[{object, end}] = {tail, part(term, whole, end - start, tail)};
    }
  }
  cells[{object, offset}] = cell;
}

TermId Terms::extended(TermId path, TermId condition) {
  if (is_constant(condition)) return condition != 0 ? path : 0;
  return make(Kind::path, path, condition);
}

State Terms::merged(std::vector<State> states, unsigned depth) {
  if (states.size() == 1) return std::move(states.front());
  TermId common = states.front().path;
  for (const State& state : states) {
    for (TermId path = state.path; path != common; progress_.spend(1)) {
      TermId& longer = path > common ? path : common;
      longer = (*this)[longer].a;
    }
  }
  const auto first_branch = [&](const State& state) {
    TermId path = state.path;
    while (path != common && (*this)[path].a != common) path = (*this)[path].a;
    return path != common ? (*this)[path].b : always;
  };
  TermId condition = first_branch(states.front());
  const TermId opposite = negate(condition);
  std::vector<State> taken;
  std::vector<State> others;
  bool is_fork = true;
  for (State& state : states) {
    const TermId branch = first_branch(state);
    is_fork = is_fork && condition != always && (branch == condition || branch == opposite);
    const bool is_taken = taken.empty() || (branch == condition && branch != always);
    (is_taken ? taken : others).push_back(std::move(state));
  }
  if (depth > deepest_fork) throw Undecidable{};
  const State left = merged(std::move(taken), depth + 1);
  State right = merged(std::move(others), depth + 1);

  const bool is_whole =
      left.path == common || right.path == common ||
      (left.path == extended(common, condition) && right.path == extended(common, opposite));
  if (!is_fork) condition = unique(Kind::loaded, condition);
  right.path = is_whole ? common : extended(common, make(Kind::either, left.path, right.path));
  for (std::size_t index = 0; index < right.passed.size(); ++index) {
    right.passed[index] = select(condition, left.passed.at(index), right.passed[index]);
  }
  progress_.spend(left.cells.size() / 2);
  for (const auto& [place, cell] : left.cells) {
    const auto same = right.cells.find(place);
    if (same != right.cells.end() && same->second == cell) continue;
    const auto other = load(right.cells, place.first, place.second, cell.size);
    store(right.cells, place.first, place.second,
          {cell.size, select(condition, cell.term, other.value_or(cell.term))});
  }
  return right;
}

TermId Terms::bare(TermId id) const {
  while ((*this)[id].kind == Kind::as_signed || (*this)[id].kind == Kind::as_unsigned) {
    if ((*this)[id].value < 32) break;
    id = (*this)[id].a;
  }
  return id;
}

/// Whether a round adds the same step to a value, leaves it, or starts it afresh.
bool Terms::find_step(TermId next, TermId carried, TermId& step, unsigned depth) {
  progress_.spend(1);
  next = bare(next);
  const Term term = (*this)[next];
  if (next == carried || next == bare((*this)[carried].a)) return true;
  if (term.kind == Kind::select && depth < deepest_pattern) {
    return find_step(term.a, carried, step, depth + 1) &&
           find_step(term.b, carried, step, depth + 1);
  }
  if (term.kind != Kind::add || (bare(term.a) == carried) == (bare(term.b) == carried))
    return false;
  const TermId added = bare(term.a) == carried ? term.b : term.a;
  if (step == 0) step = added;
  return step == added;
}

/// Whether a round changes a value only to one that passes the same comparison as its first.
bool Terms::keeps(TermId next, TermId carried, const Term& comparison, unsigned depth) {
  progress_.spend(1);
  const Term term = (*this)[next];
  if (next == carried || next == (*this)[carried].a) return true;
  if (term.kind != Kind::select || depth >= deepest_pattern) return false;
  const auto holds_for = [&](TermId arm, TermId condition) {
    return condition == make(comparison.kind, arm, comparison.b) ||
           keeps(arm, carried, comparison, depth + 1);
  };
  return holds_for(term.a, term.c) && holds_for(term.b, negate(term.c));
}

/// SYCL's rounded ranges carry their loop's condition round in a variable of its own.
TermId Terms::invariant_of(TermId condition, const std::vector<TermId>& loop, unsigned depth) {
  const Term term = (*this)[condition];
  if (term.kind == Kind::both && depth < deepest_pattern) {
    const TermId left = invariant_of(term.a, loop, depth + 1);
    const TermId right = invariant_of(term.b, loop, depth + 1);
    return left != 0 && right != 0 ? make(Kind::both, left, right) : 0;
  }
  if (term.kind != Kind::less_unsigned) return 0;
  progress_.spend(loop.size());
  for (const TermId carried : loop) {
    if ((*this)[carried].a == term.a && keeps((*this)[carried].b, carried, term, 0)) {
      return make(term.kind, carried, term.b);
    }
  }
  return 0;
}

void Terms::close_loops(const std::vector<std::vector<TermId>>& loops,
                        const std::set<TermId>& exits) {
  for (const std::vector<TermId>& loop : loops) {
    for (const TermId id : loop) {
      const Term term = (*this)[id];
      const TermId invariant = exits.contains(id) ? invariant_of(term.a, loop, 0) : 0;
      if (invariant != 0) formulas.terms[id] = {Kind::implies, term.traits, invariant};
    }
    for (const TermId id : loop) {
      const Term term = (*this)[id];
      TermId step = 0;
      if (term.kind != Kind::carried || !find_step(term.b, id, step, 0)) continue;
      // A loop that tests at its end compares the next value there.
      const TermId test = (*this)[term.c].kind == Kind::path ? (*this)[term.c].b : 0;
      const Term comparison = (*this)[(*this)[test].kind == Kind::negation ? negate(test) : test];
      const bool tests_next = comparison.kind >= Kind::less && comparison.kind <= Kind::equal &&
                              bare(comparison.a) == bare(term.b) && bare(term.b) != id;
      Term& counter = formulas.terms[id];
      counter.kind = Kind::counter;
      counter.b = step;
      counter.c = tests_next ? test : 0;
    }
  }
  for (bool changed = true; changed;) {
    changed = false;
    progress_.spend(formulas.terms.size() / 8);
    for (Term& term : formulas.terms) changed = inherit(term) || changed;
  }
}

}  // namespace urr::spirv
