#include "replay/outputs.hpp"

#include "support/limits.hpp"

namespace urr::replay {
namespace {

constexpr std::uint64_t chunk_size = runtime::chunk::size;

/// The chunks in which two runs differ.
Ranges differing_chunks(Bytes expected, const std::byte* actual) {
  Ranges chunks;
  for (std::uint64_t at = 0; at < expected.size(); at += chunk_size) {
    const Range part{at, std::min(at + chunk_size, expected.size())};
    if (std::memcmp(&expected[at], actual + at, part.size()) != 0) chunks.append(part);
  }
  return chunks;
}

Ranges unproven_by(std::span<const runtime::Digest> digests, Bytes expected) {
  Ranges proven;
  for (std::size_t index = 0; index < digests.size(); ++index) {
    const Range part{index * chunk_size, (index + 1) * chunk_size};
    if (runtime::hash_chunk(&expected[part.begin]) == digests[index]) proven.append(part);
  }
  return Ranges(Range{0, expected.size()}) - proven;
}

}  // namespace

Outputs::Target Outputs::locate(Handle recorded_mem, Range run) {
  const Location start{recorded_mem, run.begin};
  if (recorded_mem != 0) {
    const Buffers::Mem& mem = buffers_->find(recorded_mem);
    if (run.end > mem.shape.bytes()) {
      throw trace::Damaged("a note's memory lies outside its buffer");
    }
    return {start, mem.place, context_->objects.resolve(HandleType::mem, recorded_mem), &mem.shape,
            run};
  }
  const Allocation* usm = context_->addresses.find_operand(run);
  if (usm == nullptr) throw trace::Damaged("a note's memory lies in no allocation");
  return {start, usm->place, 0, nullptr, {usm->translate(run.begin), usm->translate(run.end)}};
}

void Outputs::read(const Target& target, const Ranges& parts, std::byte* bytes) {
  runtime::SideQueues& side = context_->side_queues;
  for (const Range part : parts.shifted(target.live.begin)) {
    std::byte* to = bytes + (part.begin - target.live.begin);
    context_->check(target.shape != nullptr
                        ? side.read(target.place, target.mem, *target.shape, part, to)
                        : side.copy(target.place, address_of(to), part.begin, part.size()));
  }
}

void Outputs::write(const Target& target, const Ranges& parts, const std::byte* bytes) {
  runtime::SideQueues& side = context_->side_queues;
  for (const Range part : parts.shifted(target.live.begin)) {
    const std::byte* from = bytes + (part.begin - target.live.begin);
    context_->check(target.shape != nullptr
                        ? side.write(target.place, target.mem, *target.shape, part, from)
                        : side.copy(target.place, part.begin, address_of(from), part.size()));
  }
}

std::vector<std::byte> Outputs::read(Location start, std::uint64_t size) {
  const Target target = locate(start.mem, {start.address, start.address + size});
  std::vector<std::byte> bytes(size);
  read(target, Range{0, size}, bytes.data());
  return bytes;
}

std::vector<runtime::Digest> Outputs::hash(const Target& target) {
  if (target.is_image() || commands_->any_may_wait_for_host()) return {};
  // Building the kernel is compiling, and gets that allowance of time.
  Board& board = context_->board;
  runtime::SideQueues& side = context_->side_queues;
  const std::uint64_t before = now();
  board.is_compiling = !side.has_hash_kernel(target.place);
  auto digests = side.hash(target.place, target.mem, target.live);
  if (board.is_compiling.exchange(false) && !digests.empty()) {
    board.compile_nanoseconds += now() - before;
  }
  return digests;
}

Subject Outputs::subject_of(CallId call, const Target& target, Bytes expected,
                            const std::byte* actual) {
  const Location start = target.start;
  Subject subject{
      commands_->name_of(call), call != CallId::none, {}, expected, actual, start.address, start};
  if (start.mem != 0) {
    subject.memory = buffers_->find(start.mem).description();
  } else {
    const Allocation& usm = *context_->addresses.find(start.address);
    subject.memory = usm.description();
    subject.origin -= usm.recorded.begin;
  }
  return subject;
}

void Outputs::read_back(const Target& target, const Ranges& parts) {
  if (actual_.size() < target.live.size()) actual_.resize(target.live.size());
  // A read that does nothing must not leave an earlier result standing.
  for (const Range part : parts) std::fill_n(&actual_[part.begin], part.size(), std::byte{0});
  read(target, parts, actual_.data());
}

void Outputs::compare(CallId call, const Target& target, std::span<std::byte> expected,
                      const Ranges& unproven) {
  for (const Range part : Ranges(Range{0, expected.size()}) - unproven) {
    std::memcpy(&actual_[part.begin], &expected[part.begin], part.size());
  }
  if (context_->comparison.check(subject_of(call, target, expected, actual_.data()))) return;
  context_->addresses.relocate_memory(expected, target.start.address);
  write(target,
        target.is_image() ? Range{0, expected.size()} : differing_chunks(expected, actual_.data()),
        expected.data());
}

bool Outputs::check_stored(CallId call, const Target& target, schema::Extents extents) {
  const std::vector<runtime::Digest> digests = hash(target);
  if (digests.empty()) return false;
  const std::uint64_t size = target.live.size();
  const ExpectedChunks::Result expected =
      expected_chunks_.compare(target.start, size, extents, digests);
  read_back(target, expected.unproven);
  const bool agrees = std::ranges::all_of(expected.unproven, [&](Range part) {
    return std::memcmp(&expected.bytes[part.begin], &actual_[part.begin], part.size()) == 0;
  });
  if (agrees) {
    context_->comparison.judge(subject_of(call, target, expected.bytes, expected.bytes.data()),
                               size, {}, expected.searched);
  } else {
    // Pointers, types and tolerances need the bytes around a difference too.
    expected_chunks_.complete(expected);
    compare(call, target, expected.bytes, expected.unproven);
  }
  return true;
}

void Outputs::check(const fb::Output& note) {
  const CallId call{note.call()};
  // A replay that saves outputs adds them where the program did not wait.
  commands_->wait_for(call);
  const fb::Contents* stored = note.contents();
  const bool is_one_stored_run =
      !context_->sent_data && stored != nullptr && trace::span_of(stored->runs()).size() == 1;
  if (is_one_stored_run) {
    const Range run = ranges_of(stored->runs()).hull();
    if (run.size() <= limits::note_bytes &&
        check_stored(call, locate(note.mem(), run), trace::extents_of(*stored))) {
      return;
    }
  }
  context_->contents(stored).for_each([&](Range run, std::span<std::byte> expected) {
    const Target target = locate(note.mem(), run);
    const Ranges unproven =
        is_one_stored_run ? Range{0, run.size()} : unproven_by(hash(target), expected);
    read_back(target, unproven);
    compare(call, target, expected, unproven);
  });
}

void Outputs::preset(const fb::Preset& note) {
  context_->contents(note.contents()).for_each([&](Range run, std::span<std::byte> bytes) {
    context_->addresses.relocate_memory(bytes, run.begin);
    write(locate(note.mem(), run), Range{0, run.size()}, bytes.data());
  });
}

}  // namespace urr::replay
