#include "capture/layer/outputs.hpp"

#include <set>

#include "support/error.hpp"

namespace urr::capture {

void read_device_memory(Session& session, runtime::Place place, Handle mem, Range range,
                        std::vector<std::byte>& bytes) {
  runtime::SideQueues& side = session.side_queues;
  bytes.resize(range.size());
  const AllocationPointer usm = mem == 0 ? session.memory.find(range.begin) : nullptr;
  // Between commands, host code may already be writing for the next.
  if (const std::byte* copy = usm ? session.device_writes.copy_of(*usm) : nullptr) {
    std::copy_n(copy + (range.begin - usm->range.begin), range.size(), bytes.begin());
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
                   const Ranges& ranges) try {
  std::vector<std::byte> bytes;
  const auto source = [&](Range run) {
    read_device_memory(session, place, mem, run, bytes);
    return Bytes(bytes);
  };
  session.journal.contents(ranges, source, [&](Builder& builder, auto contents, Range) {
    session.journal.note(builder, fb::CreateOutput(builder, number(command), mem, contents));
  });
} catch (const Error& error) {
  session.journal.problem(fb::Severity::unchecked, command, error.what(), ranges.bytes());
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
    record_output(session, command.call, allocation.place, 0, written);
  }
  for (const Handle mem : std::set(access.written_mems.begin(), access.written_mems.end())) {
    record_output(session, command.call, place, mem, Range{0, session.mems[mem].shape.bytes()});
  }
}

}  // namespace urr::capture
