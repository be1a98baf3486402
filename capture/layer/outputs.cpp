#include "capture/layer/outputs.hpp"

#include <set>

#include "support/error.hpp"

namespace urr::capture {
namespace {

/// `read` fetches one range into host memory.
template <typename Read>
void record_output(Session& session, CallId command, Handle mem, const Ranges& ranges,
                   const Read& read) try {
  std::vector<std::byte> bytes;
  const auto source = [&](Range run) {
    bytes.resize(run.size());
    if (const Result result = read(run, bytes.data()); result != ur::result::success) {
      throw Error("reading its output failed with {}", result_name(result));
    }
    return Bytes(bytes);
  };
  session.journal.contents(ranges, source, [&](Builder& builder, auto contents, Range) {
    session.journal.note(builder, fb::CreateOutput(builder, number(command), mem, contents));
  });
} catch (const Error& error) {
  session.journal.problem(fb::Severity::unchecked, command, error.what(), ranges.bytes());
}

}  // namespace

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
    record_output(session, command.call, 0, written, [&](Range run, std::byte* to) {
      return session.side_queues.copy(allocation.place, address_of(to), run.begin, run.size());
    });
  }
  for (const Handle mem : std::set(access.written_mems.begin(), access.written_mems.end())) {
    const MemoryShape& shape = session.mems[mem].shape;
    record_output(session, command.call, mem, Range{0, shape.bytes()},
                  [&](Range run, std::byte* to) {
                    return session.side_queues.read(place, mem, shape, run, to);
                  });
  }
}

}  // namespace urr::capture
