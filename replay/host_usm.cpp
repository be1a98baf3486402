#include "replay/host_usm.hpp"

#include "support/text.hpp"

namespace urr::replay {
namespace {

/// Expected bytes are searched for pointers in parts of the size that a note has.
constexpr std::uint64_t searched_part = 16 << 20;

Bytes expected_in(Allocation& allocation, Range range) {
  return allocation.expected->in(range);
}

template <typename Part>
Part& made(std::unique_ptr<Part>& part) {
  if (!part) part = std::make_unique<Part>();
  return *part;
}

/// Moves the extents of so many bytes from the front of `rest` to `taken`.
void take_extents(std::deque<Extent>& rest, std::uint64_t bytes, std::vector<Extent>& taken) {
  for (taken.clear(); bytes != 0 && !rest.empty();) {
    Extent& first = rest.front();
    const std::uint64_t count = std::min(bytes, first.size);
    taken.push_back({first.offset, count});
    bytes -= count;
    first = {first.offset + count, first.size - count};
    if (first.size == 0) rest.pop_front();
  }
}

Range widened(Range range, std::uint64_t margin, Range limits) {
  return Range{range.begin - std::min(range.begin, margin), range.end + margin}.clipped(limits);
}

/// A kernel that changes one byte of a number has written all of it.
Ranges whole_words(const Ranges& ranges) {
  Ranges words;
  for (const Range range : ranges)
    words.append({round_down(range.begin, 4), round_up(range.end, 4)});
  return words;
}

}  // namespace

void HostUsm::apply(const fb::Change& note) {
  const AllocationPointer allocation = context_->addresses.share(note.allocation());
  Contents contents = context_->contents(note.contents());
  const Ranges examined = ranges_of(note.examined());
  if (!allocation || !allocation->expected ||
      !((contents.ranges() | examined) - allocation->recorded).empty()) {
    throw trace::Damaged("a note names host-visible memory that is not allocated");
  }
  const Ranges offsets = examined.shifted(-allocation->recorded.begin);
  if (note.writer() != fb::Writer::host) {
    allocation->expected->foresee(contents.ranges().shifted(-allocation->recorded.begin));
  }
  switch (note.writer()) {
    case fb::Writer::host: return write_host_changes(allocation, contents);
    case fb::Writer::device:
    case fb::Writer::device_or_thread:
      return check_device_changes(allocation, note, contents, offsets);
    default: return follow_overlap(allocation, note, contents, offsets);
  }
}

Range HostUsm::with_whole_pointers(Allocation& allocation, Range range) {
  if (!context_->addresses.relocates_memory()) return range;
  Range whole = range;
  for (const std::uint64_t edge : {range.begin, range.end}) {
    const Range around = widened({edge, edge}, 7, allocation.expected->whole());
    context_->addresses.for_each_pointer(expected_in(allocation, around),
                                         allocation.recorded.begin + around.begin,
                                         [&](std::size_t offset, Address, const Allocation&) {
                                           whole = {std::min(whole.begin, around.begin + offset),
                                                    std::max(whole.end, around.begin + offset + 8)};
                                         });
  }
  return whole;
}

void HostUsm::expect(const AllocationPointer& allocation, Contents& contents, bool is_unchanged) {
  ExpectedMemory& expected = *allocation->expected;
  const Address base = allocation->recorded.begin;
  std::deque<Extent> rest(contents.source().begin(), contents.source().end());
  std::vector<Extent> source;
  contents.for_each([&](Range run, Bytes bytes) {
    take_extents(rest, run.size(), source);
    expected.set(run.begin - base, bytes, source, is_unchanged);
    context_->board.step();
  });
  const Ranges changed = contents.ranges().shifted(-base);
  expected.foresee({});
  expected.suspect(changed);
  if (!context_->addresses.relocates_memory()) return;
  for (const Range run : changed) {
    const Range around = widened(run, 7, expected.whole());
    context_->addresses.for_each_pointer(
        expected_in(*allocation, around), base + around.begin,
        [&](std::size_t offset, Address, Allocation& target) {
          const Range slot{around.begin + offset, around.begin + offset + 8};
          Range& hull = made(target.holders)
                            .try_emplace(allocation->made_by, allocation, slot)
                            .first->second.second;
          hull = {std::min(hull.begin, slot.begin), std::max(hull.end, slot.end)};
        });
  }
}

void HostUsm::upload(Allocation& allocation, const Ranges& ranges) {
  AddressMap& addresses = context_->addresses;
  const auto upload_part = [&](Range asked) {
    const Range range = with_whole_pointers(allocation, asked);
    const Bytes expected = expected_in(allocation, range);
    std::byte* memory = allocation.expected->memory() + range.begin;
    std::memcpy(memory, expected.data(), expected.size());
    addresses.for_each_pointer(expected, allocation.recorded.begin + range.begin,
                               [&](std::size_t offset, Address pointer, const Allocation& target) {
                                 if (!target.is_live) return;
                                 store(memory + offset, addresses.note_relocation(pointer, target));
                               });
    context_->board.step();
  };
  for (const Range range : ranges) {
    if (addresses.relocates_memory() && range.size() <= searched_part) {
      upload_part(range);
    } else {
      for_each_part(range, addresses.relocates_memory() ? searched_part : ExpectedStore::block_size,
                    upload_part);
    }
  }
}

void HostUsm::inherit_pointers(Allocation& heir, const Allocation& freed) {
  if (!freed.holders) return;
  for (const auto& [made_by, held] : *freed.holders) {
    const AllocationPointer holder = held.first.lock();
    if (!holder || !holder->expected) continue;
    const Range hull = held.second;
    for_each_part(hull, searched_part, [&](Range part) {
      part.end = std::min(part.end + 7, hull.end);
      context_->addresses.for_each_pointer(
          expected_in(*holder, part), holder->recorded.begin + part.begin,
          [&](std::size_t offset, Address pointer, const Allocation& target) {
            if (&target != &heir) return;
            store(holder->expected->memory() + part.begin + offset,
                  context_->addresses.note_relocation(pointer, heir));
            Range& known = made(heir.holders).try_emplace(made_by, held).first->second.second;
            known = {std::min(known.begin, hull.begin), std::max(known.end, hull.end)};
          });
    });
  }
}

Ranges HostUsm::deviations(Allocation& allocation, const Ranges& within) {
  ExpectedMemory& expected = *allocation.expected;
  Ranges wrong = context_->comparison.mismatches(expected, expected.memory(),
                                                 expected.take_differences(within));
  expected.suspect(wrong);
  return wrong;
}

Subject HostUsm::subject(Allocation& allocation, CallId call) {
  const Command* command = commands_->find(call);
  return {commands_->name_of(call),
          command != nullptr && command->runs_kernels,
          allocation.description(),
          *allocation.expected,
          allocation.expected->memory(),
          0,
          Location{0, allocation.recorded.begin}};
}

void HostUsm::write_host_changes(const AllocationPointer& allocation, Contents& contents) {
  // A pointer that is partly overwritten has other bytes here than it had when recorded.
  Ranges written;
  for (const Range run : contents.ranges().shifted(-allocation->recorded.begin)) {
    written.append(with_whole_pointers(*allocation, run));
  }
  expect(allocation, contents, true);
  upload(*allocation, written);
}

Ranges HostUsm::sure_writes(const Allocation& allocation, CallId command, const Ranges& within) {
  if (!footprints_) footprints_ = std::make_unique<analysis::Footprints>(context_->reader);
  std::vector<analysis::Region> regions = footprints_->of(command, [&] { context_->board.step(); });
  std::erase_if(regions, [](const analysis::Region& region) { return !region.writes; });
  return analysis::bytes_in(regions, allocation.made_by, within);
}

void HostUsm::check_device_changes(const AllocationPointer& allocation, const fb::Change& note,
                                   Contents& contents, const Ranges& examined) {
  const bool is_certain = note.writer() == fb::Writer::device;
  Ranges touched = is_certain ? examined : deviations(*allocation, examined);
  expect(allocation, contents, false);
  const Ranges wrong = deviations(*allocation, examined);

  // Where the kernel wrote nothing now, the recorded change may have been another thread's, unless
  // the kernel had to write there.
  Ranges doubtful = wrong - touched;
  if (!doubtful.empty()) {
    touched = touched | sure_writes(*allocation, CallId{note.call()}, doubtful);
    doubtful = doubtful - touched;
  }
  const Subject about = subject(*allocation, CallId{note.call()});
  if (Command* command = commands_->find(about.command.call); command != nullptr && !is_certain) {
    command->made_changes = command->made_changes || !touched.empty();
    command->left_changes = command->left_changes || !doubtful.empty();
  }
  if (!doubtful.empty()) {
    context_->board.add_unchecked(
        about.command.call, doubtful.bytes(),
        format("{} changed in {} while another thread or rank ran beside the kernel; the "
               "kernel did not write there now",
               byte_count(doubtful.bytes()), about.memory));
  }
  if (!is_certain && wrong != doubtful) {
    context_->board.add_caveat(about.command.call,
                               "another thread or rank of the program ran beside this "
                               "kernel, and may have raced with it");
  }
  context_->comparison.judge(about, (doubtful.empty() ? examined : touched).bytes(),
                             wrong & touched,
                             contents.ranges().shifted(-allocation->recorded.begin) - doubtful);
  // So later commands are judged on the recorded inputs.
  upload(*allocation, wrong);
}

void HostUsm::follow_overlap(const AllocationPointer& allocation, const fb::Change& note,
                             Contents& contents, const Ranges& examined) {
  const CallId call{note.call()};
  const bool has_finished = note.writer() == fb::Writer::finished_kernel_or_host;
  Allocation::Overlap& overlap = made(allocation->overlap);
  if (overlap.closed_by != CallId::none && (!has_finished || overlap.closed_by != call))
    overlap = {};
  if (!overlap.observations_before) {
    const Command* first = commands_->find(call);
    overlap.observations_before = first != nullptr ? first->observations_before : 0;
  }
  // The host may write over a command's results once it has seen that command finish.
  const bool host_may_overwrite =
      commands_->observations() - *overlap.observations_before > (has_finished ? 1 : 0);
  if (!has_finished && !commands_->let_kernels_finish(call)) {
    overlap.was_uploaded_to = true;
    context_->comparison.doubt_inputs(call);
    context_->board.add_caveat(call, "memory was written here beside a kernel that waits for it");
  }
  overlap.touched = overlap.touched | whole_words(deviations(*allocation, examined));
  expect(allocation, contents, false);
  const Ranges wrong = deviations(*allocation, examined);
  // The recording saw running kernels at an unknown point. But what no kernel has changed now,
  // with all of them finished, can only be the host's.
  const Ranges hosts = wrong - overlap.touched;
  if (!has_finished) {
    overlap.was_uploaded_to = overlap.was_uploaded_to || !hosts.empty();
    // The rest was caught half-way, unless the host wrote it.
    const Ranges changed = contents.ranges().shifted(-allocation->recorded.begin);
    if (host_may_overwrite && !((wrong - hosts) & changed).empty()) {
      context_->comparison.doubt_inputs(call);
    }
    return upload(*allocation, hosts);
  }

  overlap.closed_by = call;
  const Subject about = subject(*allocation, call);
  // With atomics, it may rightly do so while the kernel runs.
  const bool is_kernels_fault =
      wrong != hosts && !host_may_overwrite && !context_->reader.summary().atomics;
  if (!overlap.was_uploaded_to && (wrong.empty() || is_kernels_fault)) {
    context_->comparison.judge(about, examined.bytes(), wrong - hosts, overlap.touched & examined);
  } else {
    if (wrong != hosts) context_->board.has_unexplained_difference = true;
    context_->board.add_unchecked(
        call, examined.bytes(),
        format("the program ran on beside this kernel, so either may have written {}{}",
               about.memory,
               wrong.empty() ? "" : format(", where {} differ", byte_count(wrong.bytes()))));
  }
  upload(*allocation, wrong);
}

}  // namespace urr::replay
