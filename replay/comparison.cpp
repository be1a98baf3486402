#include "replay/comparison.hpp"

#include "support/text.hpp"

namespace urr::replay {

std::uint64_t Comparison::end_of_pointer(Bytes expected, const std::byte* actual,
                                         std::uint64_t offset) {
  // The likeliest start first: the one that is aligned.
  for (std::uint64_t attempt = 0; attempt < 8; ++attempt) {
    const std::uint64_t back = (offset + attempt) % 8;
    if (back > offset || offset - back + 8 > expected.size()) continue;
    const std::uint64_t start = offset - back;
    const auto wanted = load<Address>(&expected[start]);
    // Only an aligned pointer is still known with its upper half overwritten.
    if ((attempt == 0 || wanted >> address_bits == 0) &&
        addresses_->is_same_pointer(wanted, load<Address>(actual + start))) {
      return start + 8;
    }
  }
  return 0;
}

Ranges Comparison::mismatches(const Expected& expected, const std::byte* actual,
                              const Ranges& within) {
  Ranges wrong;
  const auto compare = [&](Range page) {
    board_->step();
    if (std::memcmp(expected.in(page).data(), actual + page.begin, page.size()) == 0) return;
    // With room for a pointer across either end.
    const std::uint64_t base = round_down(page.begin - std::min<std::uint64_t>(page.begin, 7), 8);
    const Bytes wanted = expected.in({base, std::min(page.end + 7, expected.size())});
    for (std::uint64_t offset = page.begin - base; offset < page.end - base;) {
      const bool is_equal = wanted[offset] == actual[base + offset];
      const std::uint64_t next =
          is_equal ? offset + 1 : end_of_pointer(wanted, actual + base, offset);
      if (next == 0) wrong.append({base + offset, base + offset + 1});
      offset = std::max(next, offset + 1);
    }
  };
  for (const Range range : within) for_each_part(range, page_size, compare);
  return wrong;
}

Ranges Comparison::never_written(const Subject& subject, const Ranges& wrong) const {
  Ranges unwritten;
  if (replay_fill_ < 0 || replay_fill_ == recorded_fill_) return unwritten;
  for (const Range range : wrong) {
    for (std::uint64_t offset = range.begin; offset < range.end; ++offset) {
      if (std::to_integer<int>(subject.actual[offset]) == replay_fill_ &&
          (recorded_fill_ < 0 ||
           std::to_integer<int>(*subject.expected.at(offset, 1)) == recorded_fill_)) {
        unwritten.append({offset, offset + 1});
      }
    }
  }
  return unwritten;
}

void Comparison::judge(const Subject& subject, std::uint64_t compared, const Ranges& wrong,
                       const Ranges& written) {
  assessment_->look_for_nan(subject, written | wrong);
  const Ranges unwritten = never_written(subject, wrong);
  board_->checked_bytes += compared - unwritten.bytes();
  if (!unwritten.empty()) {
    board_->add_unchecked(subject.command.call, unwritten.bytes(),
                          format("nothing wrote these bytes of {}, and new memory was filled "
                                 "differently when recording",
                                 subject.memory));
  }
  const Ranges differing = wrong - unwritten;
  if (differing.empty()) return;

  if (on_difference) on_difference(subject, differing);
  const bool is_in_doubt = doubted_from_ != CallId::none;
  const std::uint64_t bytes = assessment_->assess(subject, differing, !is_in_doubt);
  if (!is_in_doubt || bytes == 0) return;
  board_->checked_bytes -= bytes;
  board_->has_unexplained_difference = true;
  board_->add_unchecked(
      subject.command.call, bytes,
      format("{} of {} differ, but from call {} on the host's writes cannot be told from those "
             "of a kernel that urr did not wait for",
             byte_count(bytes), subject.memory, doubted_from_));
}

bool Comparison::check(const Subject& subject) {
  const Ranges wrong =
      mismatches(subject.expected, subject.actual, Range{0, subject.expected.size()});
  judge(subject, subject.expected.size(), wrong, Range{0, subject.expected.size()});
  return wrong.empty();
}

}  // namespace urr::replay
