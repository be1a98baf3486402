#include "capture/layer/outputs.hpp"

#include <set>

#include "support/error.hpp"

namespace urr::capture {
namespace {

using schema::Extent;

constexpr std::uint64_t chunk_size = runtime::chunk::size;
/// For 64 GiB of device memory.
constexpr std::uint32_t slots = 1 << 20;

/// What host code may have written since the last command is not in this copy. Null if none is
/// kept.
const std::byte* copy_of(Session& session, Handle mem, Address address) {
  const AllocationPointer usm = mem == 0 ? session.memory.find(address) : nullptr;
  const std::byte* copy = usm ? session.device_writes.copy_of(*usm) : nullptr;
  return copy != nullptr ? copy + (address - usm->range.begin) : nullptr;
}

void append(std::vector<Extent>& extents, Extent extent) {
  if (!extents.empty() && extents.back().offset + extents.back().size == extent.offset) {
    extents.back().size += extent.size;
  } else {
    extents.push_back(extent);
  }
}

/// Stores one memory's contents. It reads back only the chunks that the device cannot show, by
/// their hash, to be as they were when they were last stored.
class ChangedChunks {
 public:
  ChangedChunks(Session& session, runtime::Place place, Handle mem)
      : session_(&session), place_(place), mem_(mem) {}

  void store(Range run, std::vector<Extent>& extents) {
    const std::vector<runtime::Digest> digests = hash(run);
    if (digests.empty()) {
      read_device_memory(*session_, place_, mem_, run, bytes_);
      return session_->journal.store(bytes_, extents);
    }
    Address done = run.begin;
    for (std::size_t index = 0; index < digests.size(); ++index) {
      const Address address = run.begin + index * chunk_size;
      const auto known = session_->stored_chunks.find(runtime::chunk_slot(mem_, address, slots));
      if (known == session_->stored_chunks.end() || known->second.digest != digests[index])
        continue;
      const Extent earlier{known->second.offset, chunk_size};
      read_back({done, address}, extents);
      append(extents, earlier);
      done = address + chunk_size;
    }
    read_back({done, run.end}, extents);
  }

 private:
  std::vector<runtime::Digest> hash(Range run) const {
    const bool is_image = mem_ != 0 && session_->mems[mem_].shape.is_image;
    if (is_image || copy_of(*session_, mem_, run.begin) != nullptr || session_->journal.withholds())
      return {};
    return session_->side_queues.hash(place_, mem_, run);
  }

  /// The digests that are kept come from the bytes that were stored, never from the device.
  void read_back(Range part, std::vector<Extent>& extents) {
    if (part.empty()) return;
    read_device_memory(*session_, place_, mem_, part, bytes_);
    std::vector<Extent> stored;
    session_->journal.store(bytes_, stored);
    std::uint64_t begin = 0;
    for (const Extent extent : stored) {
      append(extents, extent);
      const std::uint64_t end = begin + extent.size;
      for (std::uint64_t at = round_up(begin, chunk_size); at + chunk_size <= end;
           at += chunk_size) {
        session_->stored_chunks[runtime::chunk_slot(mem_, part.begin + at, slots)] = {
            runtime::hash_chunk(&bytes_[at]), extent.offset + (at - begin)};
      }
      begin = end;
    }
  }

  Session* session_;
  runtime::Place place_;
  Handle mem_;
  std::vector<std::byte> bytes_;
};

void record(Session& session, CallId command, Handle mem, const Ranges& ranges,
            const Journal::Placer& place) try {
  session.journal.placed_contents(ranges, place, [&](Builder& builder, auto contents, Range) {
    session.journal.note(builder, fb::CreateOutput(builder, number(command), mem, contents));
  });
} catch (const Error& error) {
  session.journal.problem(fb::Severity::unchecked, command, error.what(), ranges.bytes());
}

/// No kernel of the program's may be running.
void record_changes(Session& session, CallId command, runtime::Place place, Handle mem,
                    const Ranges& ranges) {
  ChangedChunks chunks(session, place, mem);
  record(session, command, mem, ranges,
         [&](Range run, std::vector<Extent>& extents) { chunks.store(run, extents); });
}

}  // namespace

void read_device_memory(Session& session, runtime::Place place, Handle mem, Range range,
                        std::vector<std::byte>& bytes) {
  runtime::SideQueues& side = session.side_queues;
  bytes.resize(range.size());
  // Between commands, host code may already be writing for the next.
  if (const std::byte* copy = copy_of(session, mem, range.begin)) {
    std::copy_n(copy, range.size(), bytes.begin());
    return;
  }
  const Result result = mem != 0
                            ? side.read(place, mem, session.mems[mem].shape, range, bytes.data())
                            : side.copy(place, address_of(bytes.data()), range.begin, range.size());
  if (result != ur::result::success) {
    throw Error("reading device memory failed with {}", result_name(result));
  }
}

void record_output(Session& session, CallId command, runtime::Place place, Handle mem,
                   const Ranges& ranges) {
  std::vector<std::byte> bytes;
  record(session, command, mem, ranges, [&](Range run, std::vector<Extent>& extents) {
    read_device_memory(session, place, mem, run, bytes);
    session.journal.store(bytes, extents);
  });
}

void record_outputs(Session& session, const Access& access, const CommandKey& command) {
  if (session.commands.any_outlasted_wait()) {
    session.journal.problem(
        fb::Severity::unchecked, command.call,
        "its outputs were not recorded, as an earlier command was still running");
    return;
  }
  const runtime::Place place = command.queue->place;
  for (const auto& [address, touch] : access.touches) {
    const Allocation& allocation = *touch.allocation;
    const Ranges written = touch.kernel_writes ? allocation.range : touch.written;
    if (allocation.shadow || !allocation.is_live || written.empty()) continue;
    record_changes(session, command.call, allocation.place, 0, written);
  }
  for (const Handle mem : std::set(access.written_mems.begin(), access.written_mems.end())) {
    record_changes(session, command.call, place, mem, Range{0, session.mems[mem].shape.bytes()});
  }
}

}  // namespace urr::capture
