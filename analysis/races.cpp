#include "analysis/races.hpp"

namespace urr::analysis {
namespace {

using Fit = Region::Fit;

bool covers_most(Range range, Range whole) {
  const Range common = range.clipped(whole);
  return !common.empty() && common.size() >= whole.size() - whole.size() / 4;
}

/// For regions that overlap as far as is known, of which `vague` is the less exact.
bool looks_split(const Use& sharp, const Use& vague) {
  const Region& known = sharp.region;
  const Region& other = vague.region;
  if (known.fit == Fit::exact && known.is_dense() && covers_most(known.hull(), other.hull())) {
    return false;
  }
  if (known.is_claimed || other.is_claimed) return true;
  if (sharp.actor.code == vague.actor.code && known.argument == other.argument &&
      known.fit != Fit::exact) {
    return known.steering != other.steering;
  }
  if (other.fit == Fit::bounded) {
    // Columns of a matrix have much the same hull.
    if (known.is_dense() != other.is_dense()) return true;
    return !covers_most(known.hull(), other.hull()) && !covers_most(other.hull(), known.hull());
  }
  if (known.fit == Fit::open) {
    return known.is_shifted || other.is_shifted || known.pointer != other.pointer;
  }
  return other.is_shifted || !known.is_dense() || known.next_byte(other.pointer) != other.pointer;
}

}  // namespace

std::string_view explain(Grounds grounds) {
  switch (grounds) {
    case Grounds::same_bytes: return "No queue, event, barrier or wait orders them.";
    case Grounds::no_sign_of_a_split:
      return "Nothing orders them. The exact bytes are unknown, but nothing keeps them apart.";
    case Grounds::outputs_overlap:
      return "Nothing orders them, and the recorded outputs show a write to bytes that both use.";
    case Grounds::write_is_assumed:
      return "Nothing orders them, but neither is known to write. Recording with --outputs all "
             "may tell.";
    case Grounds::use_is_assumed:
      return "Nothing orders them, but a kernel may not use this memory: it only has a way to "
             "reach it. Recording with --outputs all may tell.";
    case Grounds::may_be_split:
      return "Nothing orders them, but they may have split the memory between them.";
    case Grounds::outputs_are_apart:
      return "Nothing orders them, but in this run neither changed a byte that the other is known "
             "to use.";
    case Grounds::may_hand_over:
      return "Nothing in UR orders them, but a kernel waits on memory, and so may for the other.";
    case Grounds::atomics_of_two_devices:
      return "Both use atomics, but on two devices, which needs system scope.";
    case Grounds::other_thread_waited:
      return "Another thread had waited for the first. They are in order if the threads "
             "synchronise, as around a host task, which UR does not show.";
    case Grounds::may_have_waited_unseen:
      return "They are in order only if the program waited for the first in a way that UR does not "
             "show: by a callback, a native handle, a profiling query or a free.";
  }
  return {};
}

std::optional<Conflict> judge(const Use& first, const Use& second, bool on_one_device) {
  const Region& left = first.region;
  const Region& right = second.region;
  const bool are_atomic = left.is_atomic && right.is_atomic;
  if ((!left.writes && !right.writes) || (are_atomic && on_one_device)) return std::nullopt;
  const auto bytes = first_overlap(left, right);
  if (!bytes) return std::nullopt;

  const auto grounds = [&] {
    if (are_atomic) return Grounds::atomics_of_two_devices;
    if (left.spins || right.spins) return Grounds::may_hand_over;
    if (left.is_use_assumed || right.is_use_assumed) return Grounds::use_is_assumed;
    if (left.writes == left.is_write_assumed && right.writes == right.is_write_assumed) {
      return Grounds::write_is_assumed;
    }
    if (left.fit == Fit::exact && right.fit == Fit::exact) return Grounds::same_bytes;
    const bool is_split =
        left.fit <= right.fit ? looks_split(first, second) : looks_split(second, first);
    return is_split ? Grounds::may_be_split : Grounds::no_sign_of_a_split;
  };
  return Conflict{grounds(), *bytes};
}

Conflict reconsider(Conflict conflict, const Use& first, const Use& second,
                    const Changes& changes) {
  const auto changed_by = [&](const Use& use) -> const ChangedBytes* {
    const auto found = changes.find({use.actor.call, use.region.memory->created});
    const bool is_its_own = use.actor.appended_by == CallId::none && use.region.writes;
    return is_its_own && found != changes.end() && found->second ? &*found->second : nullptr;
  };
  // A write on a condition, as to an error flag, may not have happened at all.
  const auto wrote_nothing = [&](const Use& use) {
    const ChangedBytes* written = changed_by(use);
    return !use.region.writes ||
           (use.region.is_conditional && written != nullptr && written->hull().empty());
  };
  bool are_apart = wrote_nothing(first) && wrote_nothing(second);
  for (const auto& [writer, other] : {std::pair(&first, &second), {&second, &first}}) {
    const ChangedBytes* written = changed_by(*writer);
    if (written == nullptr || written->hull().empty() || writer->region.fit == Fit::exact) continue;
    const ChangedBytes* also_written = changed_by(*other);
    const bool is_exact = other->region.fit == Fit::exact;
    if (is_exact || (also_written != nullptr && !also_written->hull().empty())) {
      const auto common =
          is_exact ? written->first_in(other->region) : written->first_in(*also_written);
      // A kernel that also has atomics may have changed those bytes with them.
      const auto has_atomics = [](const Use& use) {
        return use.actor.code != nullptr && use.actor.code->facts.has_atomics;
      };
      const bool may_be_atomic = has_atomics(*writer) && has_atomics(*other) &&
                                 (writer->region.is_write_assumed || writer->region.is_atomic);
      if (common && !may_be_atomic) return {Grounds::outputs_overlap, {*common, *common + 1}};
      are_apart = are_apart || !common;
    } else if (!other->region.is_use_assumed && !writer->region.is_claimed &&
               covers_most(written->hull(), other->region.hull()) &&
               conflict.grounds == Grounds::write_is_assumed) {
      return {Grounds::no_sign_of_a_split, written->hull()};
    }
  }
  return are_apart ? Conflict{Grounds::outputs_are_apart, conflict.bytes} : conflict;
}

}  // namespace urr::analysis
