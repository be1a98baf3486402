// Making terms, and the private memory that holds them.
#pragma once

#include <map>
#include <tuple>

#include "spirv/formulas.hpp"
#include "spirv/memory.hpp"

namespace urr::spirv {

/// What private objects hold, by object and offset. Cells do not overlap.
struct Cell {
  std::int64_t size;
  TermId term;

  bool operator==(const Cell&) const = default;
};
using Cells = std::map<std::pair<std::uint32_t, std::int64_t>, Cell>;

/// Where a kernel stands: the branches taken, and its private memory.
struct State {
  TermId path = 1;
  Cells cells;
  /// What the next block's phi instructions get, or the value returned.
  std::vector<TermId> passed;
};

/// Equal terms get one id, so that a branch on a value tells about an address made from it.
/// Every method throws Undecidable once the steps are spent.
class Terms {
 public:
  using Kind = Term::Kind;
  static constexpr TermId always = 1;
  /// The base of local and constant memory.
  static constexpr std::uint64_t unshared = 1;
  static constexpr std::uint32_t many_objects = ~0U;

  Terms(const Kernel& kernel, Progress& progress);

  /// By value, since making a term moves the others.
  Term operator[](TermId id) const { return formulas.terms[id]; }
  bool is_constant(TermId id) const { return formulas.terms[id].kind == Kind::constant; }

  TermId make(Kind kind, TermId a, TermId b = 0, TermId c = 0, std::int64_t value = 0);
  TermId constant(std::int64_t value) { return make(Kind::constant, 0, 0, 0, value); }
  TermId add(TermId a, TermId b);
  TermId multiply(TermId a, TermId b);
  TermId subtract(TermId a, TermId b);
  TermId negate(TermId condition);
  TermId select(TermId condition, TermId a, TermId b);
  TermId read_as(TermId a, std::int64_t bytes, bool is_signed);
  TermId mask(TermId a, TermId b);
  /// A term that equals no other.
  TermId unique(Kind kind, TermId a = 0, TermId b = 0, std::uint8_t traits = 0);
  TermId input(std::uint32_t argument, std::int64_t offset, std::int64_t size);
  TermId start_of(Base base);
  TermId start_of_unshared();
  TermId start_of_object(std::uint32_t object);
  /// Some bytes of a value that has `whole` of them.
  TermId part(TermId id, std::int64_t whole, std::int64_t offset, std::int64_t size);

  /// Nothing if none of these bytes has been written.
  std::optional<TermId> load(const Cells& cells, std::uint32_t object, std::int64_t offset,
                             std::int64_t size);
  void store(Cells& cells, std::uint32_t object, std::int64_t offset, Cell cell);
  /// The cells that overlap these bytes, cut to them, with offsets from their start.
  std::vector<std::pair<std::int64_t, Cell>> within(const Cells& cells, std::uint32_t object,
                                                    std::int64_t offset, std::int64_t size);

  /// Zero if the condition is never true.
  TermId extended(TermId path, TermId condition);
  /// Joins the states in the order in which they forked, so that the paths cancel out.
  State merged(std::vector<State> states, unsigned depth = 0);

  /// Finds the counters among the values that each loop carries, and completes every term's sets.
  /// `exits` are the conditions on which loops end.
  void close_loops(const std::vector<std::vector<TermId>>& loops, const std::set<TermId>& exits);

  Formulas formulas;

 private:
  TermId append(Term term);
  bool inherit(Term& term) const;
  std::uint64_t base_bit(Base base);
  TermId bare(TermId id) const;
  bool find_step(TermId next, TermId carried, TermId& step, unsigned depth);
  bool keeps(TermId next, TermId carried, const Term& comparison, unsigned depth);
  TermId invariant_of(TermId condition, const std::vector<TermId>& loop, unsigned depth);

  const Kernel& kernel_;
  Progress& progress_;
  std::map<std::tuple<Kind, TermId, TermId, TermId, std::int64_t>, TermId> known_;
  std::map<std::tuple<std::uint32_t, std::int64_t, std::int64_t>, TermId> inputs_;
};

}  // namespace urr::spirv
