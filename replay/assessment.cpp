#include "replay/assessment.hpp"

#include <cmath>

#include "replay/nan.hpp"
#include "support/text.hpp"
#include "trace/hash.hpp"

namespace urr::replay {
namespace {

struct Element {
  std::uint64_t offset = 0;
  ElementType type = ElementType::bytes;
  const History* history = nullptr;

  std::uint64_t end() const { return offset + size_of(type); }
};

/// Whether its bits are also those of a small integer other than zero: a subnormal number, or a
/// negative NaN that arithmetic does not make.
bool looks_like_integer(ElementType type, const std::byte* element) {
  if (size_of(type) < 4) return false;
  const std::int64_t value =
      type == ElementType::f32 ? load<std::int32_t>(element) : load<std::int64_t>(element);
  const std::int64_t limit = std::int64_t{1} << (type == ElementType::f32 ? 22 : 51);
  return value != 0 && value > -limit && value < 2 * limit;
}

double lowest_tenth(std::vector<double>& values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 10];
}

/// Stays the same while only a float's rounding varies.
std::uint64_t coarse_digest(const Element& element, const std::byte* bytes, std::uint64_t place) {
  if (!is_floating(element.type)) return trace::hash(bytes, size_of(element.type), place).low;
  const double value = element_value(element.type, bytes);
  const double step = std::isnan(value) ? 0.5 : std::floor(32 * std::log2(std::abs(value)) + 0.37);
  return trace::hash(&step, sizeof step, 2 * place + (value < 0 ? 1 : 0)).low;
}

std::uint64_t digest_of(const Subject& subject, const Ranges& differing) {
  std::uint64_t digest = 0;
  for (const Range range : differing) {
    digest += trace::hash(subject.actual + range.begin, range.size()).low *
              (2 * (subject.origin + range.begin) + 1);
  }
  return digest;
}

}  // namespace

struct Assessment::Case {
  const Subject& subject;
  Provenance::Findings findings;
  /// What --as says, counted from the subject's first byte.
  std::optional<Layout> chosen;

  /// One that does not lie whole within the subject has no type.
  Element element_at(std::uint64_t offset) const {
    static const History from_host;
    const auto& stretches = findings.stretches;
    const auto at = std::ranges::upper_bound(stretches, offset, {},
                                             [](const auto& stretch) { return stretch.range.end; });
    const History& history =
        at != stretches.end() && at->range.begin <= offset ? at->history : from_host;
    const auto [type, before] =
        (chosen ? *chosen : history.layout).at(static_cast<std::int64_t>(offset));
    const Element element{offset - before, type, &history};
    const bool is_whole = before <= offset && element.end() <= subject.expected.size();
    return is_whole ? element : Element{offset, ElementType::bytes, &history};
  }

  /// Calls visit(element, its first differing byte, the number of those) while that returns true.
  template <typename Visit>
  void for_each(const Ranges& differing, const Visit& visit) const {
    std::uint64_t next = 0;
    for (auto range = differing.begin(); range != differing.end(); ++range) {
      for (next = std::max(next, range->begin); next < range->end;) {
        const Element element = element_at(next);
        std::uint64_t bytes = 0;
        for (auto part = range; part != differing.end() && part->begin < element.end(); ++part) {
          bytes += part->clipped({next, element.end()}).size();
        }
        if (!visit(element, std::exchange(next, element.end()), bytes)) return;
      }
    }
  }
};

Assessment::Case Assessment::examine(const Subject& subject) {
  if (!subject.location) return {subject};
  if (!provenance_) provenance_.emplace(*reader_, *board_, !options_->against.empty());
  Case known{subject, provenance_->find(*records_, subject.command.call, *subject.location,
                                        subject.expected.size())};
  const analysis::Memory* memory = known.findings.memory;
  const TypeChoice* choice = nullptr;
  for (const TypeChoice& given : options_->types) {
    const bool is_named = memory != nullptr && given.memory == memory->created;
    const bool is_for_all =
        given.memory == CallId::none && (choice == nullptr || choice->memory == CallId::none);
    if (is_named || is_for_all) choice = &given;
  }
  if (choice != nullptr) {
    known.chosen.emplace().add(
        choice->layout, -static_cast<std::int64_t>(known.findings.offset.value_or(subject.origin)));
  }
  return known;
}

std::optional<Tolerance> Assessment::tolerance_for(ElementType type, const History& history) {
  if (!is_floating(type)) return std::nullopt;
  if (options_->tolerance) return options_->tolerance;
  if (board_->is_reference_device && !history.after_float_atomics) return std::nullopt;
  if (board_->tolerance_because.letters.front() == '\0') {
    board_->tolerance_because.set("kernels add floats atomically, in an order that varies");
  }
  return default_tolerance(type);
}

void Assessment::note_close(const Case& known, std::uint64_t offset, ElementType type) {
  const std::byte* expected = known.subject.expected.at(offset, size_of(type));
  const std::byte* actual = known.subject.actual + offset;
  Closeness& closeness = board_->closeness.at(static_cast<int>(type));
  closeness.type = type;
  ++closeness.elements;
  const double apart = std::abs(element_value(type, expected) - element_value(type, actual));
  if (std::isnan(apart)) return;
  closeness.max_absolute = std::max(closeness.max_absolute, apart);
  closeness.max_ulp = std::max(closeness.max_ulp, ulp_distance(type, expected, actual));
}

/// A command's results come in many notes, which add up to one entry for each memory.
Board::Mismatch* Assessment::entry_for(const Subject& subject, bool is_wrong) {
  Board::Mismatch fresh{subject.command, subject.made_them};
  fresh.memory.set(subject.memory);
  const auto all = board_->mismatches.all();
  for (auto at = all.rbegin(); at != all.rend() && at->command.call == subject.command.call; ++at) {
    if (at->memory.letters == fresh.memory.letters) return &*at;
  }
  // What is only close must leave room for what is wrong.
  if (!is_wrong && all.size() >= board_->mismatches.capacity / 2) return nullptr;
  return board_->mismatches.add(fresh);
}

Position Assessment::position_of(const Case& known, std::uint64_t offset, ElementType type) {
  const Provenance::Findings& findings = known.findings;
  Position position{known.subject.origin + offset, type};
  position.argument = findings.argument;
  position.pitch = findings.pitch;
  if (findings.memory == nullptr || !provenance_) return position;
  position.allocation = findings.memory->created;
  if (position.pitch == 0 && findings.offset == known.subject.origin)
    position.pitch = provenance_->pitch_of(*findings.memory);
  return position;
}

void Assessment::describe(Board::Mismatch& entry, const Case& known, std::uint64_t first) {
  const Subject& subject = known.subject;
  const Element element = known.element_at(first);
  entry.first = position_of(known, first, element.type);
  entry.expected_value.set(
      element_text(element.type, subject.expected.at(element.offset, size_of(element.type))));
  entry.actual_value.set(element_text(element.type, subject.actual + element.offset));
  const std::uint64_t shown = first - std::min(first, (subject.origin + first) % 4);
  const std::uint64_t length = std::min<std::uint64_t>(8, subject.expected.size() - shown);
  entry.expected.set(hex(subject.expected.in({shown, shown + length})));
  entry.actual.set(hex({subject.actual + shown, length}));
  for (const Board::Candidate& suspect : element.history->suspects) entry.suspects.add(suspect);
  entry.has_older_suspects = element.history->has_older_suspects;

  SharedList<Board::Window>& windows = board_->windows;
  if (windows.size == windows.capacity) return;
  entry.window = windows.size;
  Board::Window& window = windows.entries[windows.size++];
  const std::uint64_t start = round_down(first, window.expected.size());
  window.offset = subject.origin + start;
  window.size = std::min(window.expected.size(), subject.expected.size() - start);
  std::memcpy(window.expected.data(), subject.expected.at(start, window.size), window.size);
  std::memcpy(window.actual.data(), subject.actual + start, window.size);
}

std::uint64_t Assessment::assess(const Subject& subject, const Ranges& differing, bool counts) {
  const Case known = examine(subject);
  const auto allows = [&](const Element& element, double typical_size) {
    const std::byte* expected = subject.expected.at(element.offset, size_of(element.type));
    const std::byte* actual = subject.actual + element.offset;
    const auto tolerance = tolerance_for(element.type, *element.history);
    // An inferred type can be wrong for a part of the memory.
    return tolerance && tolerance->allows(element.type, expected, actual, typical_size) &&
           (known.chosen || !looks_like_integer(element.type, expected) ||
            !looks_like_integer(element.type, actual));
  };
  // It is on the small side of the numbers around, as they may be other members of a struct. And
  // some of them must differ in rounding, which markers such as FLT_MAX do not.
  const auto typical_size = [&](const Element& element) {
    constexpr std::int64_t reach = 64;
    const std::int64_t period = (known.chosen ? *known.chosen : element.history->layout).period();
    std::vector<double> sizes;
    std::vector<double> rounded;
    for (std::int64_t record = -reach; record <= reach; ++record) {
      const Element other{element.offset + record * period, element.type, element.history};
      if (other.offset >= subject.expected.size() || other.end() > subject.expected.size())
        continue;
      const std::byte* expected = subject.expected.at(other.offset, size_of(other.type));
      const double size = std::abs(element_value(other.type, expected));
      if (!std::isfinite(size) || size == 0) continue;
      sizes.push_back(size);
      if (std::memcmp(expected, subject.actual + other.offset, size_of(other.type)) != 0 &&
          allows(other, 0))
        rounded.push_back(size);
    }
    return std::min(lowest_tenth(sizes), lowest_tenth(rounded));
  };

  // Past this many the verdict is plain, and the search for a typical size not worth its time.
  constexpr std::uint64_t plainly_wrong = 4096;
  std::uint64_t wrong_digest = 0;
  std::uint64_t wrong_bytes = 0;
  std::uint64_t wrong_elements = 0;
  std::uint64_t first = 0;
  bool after_atomics = true;
  const Layout* assumed = nullptr;
  known.for_each(differing, [&](const Element& element, std::uint64_t at, std::uint64_t bytes) {
    board_->step();
    if (allows(element, 0) || (is_floating(element.type) && wrong_elements < plainly_wrong &&
                               allows(element, typical_size(element)))) {
      note_close(known, element.offset, element.type);
      if (assumed == nullptr) assumed = known.chosen ? &*known.chosen : &element.history->layout;
    } else {
      if (wrong_elements++ == 0) first = at;
      wrong_bytes += bytes;
      if (element.history->after_atomics) {
        wrong_digest += coarse_digest(element, subject.actual + element.offset,
                                      subject.origin + element.offset);
      }
      after_atomics = after_atomics && element.history->after_atomics;
    }
    return true;
  });
  if (assumed != nullptr) {
    Layout layout;
    layout.add(*assumed, static_cast<std::int64_t>(known.findings.offset.value_or(subject.origin)));
    board_->add_assumption(subject.command.call,
                           format("{} holds {}, {}", subject.memory, layout.text(),
                                  known.chosen ? "as --as says" : "going by the kernels' SPIR-V"));
  }
  if (!counts) return wrong_bytes;

  board_->differing_bytes += wrong_bytes;
  Board::Mismatch* entry = entry_for(subject, wrong_bytes != 0);
  if (entry == nullptr) return wrong_bytes;
  entry->digest += digest_of(subject, differing);
  if (wrong_bytes == 0) return 0;
  entry->after_atomics = after_atomics && (entry->bytes == 0 || entry->after_atomics);
  if (entry->bytes == 0) describe(*entry, known, first);
  entry->wrong_digest += wrong_digest;
  entry->bytes += wrong_bytes;
  entry->elements += wrong_elements;
  return wrong_bytes;
}

void Assessment::look_for_nan(const Subject& subject, const Ranges& within) {
  if (board_->first_nan || options_->measures || !subject.location) return;
  // Two bytes look like a NaN far too often to read a trace again for every download.
  const bool with_halves = subject.made_them || provenance_ || !options_->types.empty();
  std::optional<Case> known;
  for (const Range range : within) {
    const Bytes bytes(subject.actual, range.end);
    for (std::uint64_t at = next_possible_nan(bytes, round_down(range.begin, 4), with_halves);
         at < range.end; at = next_possible_nan(bytes, at + 2, with_halves)) {
      if (!known) known.emplace(examine(subject));
      const Element element = known->element_at(at);
      if (!is_floating(element.type) ||
          !std::isnan(element_value(element.type, subject.actual + element.offset))) {
        continue;
      }
      Board::Nan& nan = board_->first_nan.emplace(subject.command, subject.made_them);
      nan.memory.set(subject.memory);
      nan.position = position_of(*known, element.offset, element.type);
      nan.is_expected = std::isnan(
          element_value(element.type, subject.expected.at(element.offset, size_of(element.type))));
      nan.supplied_by = first_to_supply_nan(*reader_, *records_, element.type, *board_);
      return;
    }
  }
}

}  // namespace urr::replay
