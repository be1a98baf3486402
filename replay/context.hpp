#pragma once

#include "replay/comparison.hpp"
#include "replay/device_choice.hpp"
#include "replay/objects.hpp"
#include "runtime/write_tracking.hpp"
#include "trace/unpacker.hpp"

namespace urr::replay {

using trace::Call;

/// A call failed that had succeeded when it was recorded, and not for lack of a feature.
class BackendFailure : public Error {
 public:
  using Error::Error;
};

/// What every subject of a replay shares.
struct Context {
  Context(trace::Reader& trace, const Options& given, Board& results);

  /// Throws Unsupported or BackendFailure, as the result warrants, unless it is a success.
  void check(Result result, std::string_view detail = {}) const;
  Result issue(const Invocation& call) const { return runtime.call(call.function(), call.frame()); }
  /// Issues a call as it was recorded, and binds the handles that it makes.
  void repeat(const Call& call);
  Handle live(HandleType type, const Call& call, Field field) {
    const Handle recorded = call.arguments.get(field);
    return recorded != 0 ? objects.resolve(type, recorded) : 0;
  }
  void note_unfilled(CallId call) const {
    board.add_caveat(call,
                     "new memory could not be filled, so bytes that nothing writes may differ");
  }
  /// A note's contents, from the trace or from the reference that sent the note.
  Contents contents(const fb::Contents* stored);
  /// Holds a reference to a live object for as long as the result lives.
  std::shared_ptr<void> hold(Function retain, Function give_back, Argument handle) const;

  trace::Reader& reader;
  const Options& options;
  Board& board;
  const DeviceChoice choice;
  const runtime::Runtime& runtime;
  const Release& release;
  /// The byte in new memory when recording, and in new device memory now; -1 for none.
  const int recorded_fill;
  const int fill;

  trace::Unpacker unpacker{reader};
  Objects objects{reader};
  runtime::SideQueues side_queues{runtime};
  runtime::WriteTracking tracking{runtime, side_queues};
  /// The host's writes were recorded as changes from the recorded fill, so no other will do.
  const std::byte host_fill = static_cast<std::byte>(std::max(recorded_fill, 0));
  ExpectedStore expected{reader, host_fill, ExpectedStore::usual_room()};
  AddressMap addresses{reader.summary(), options.list_relocations, board};
  /// How many of the trace's records have been dealt with.
  std::uint64_t records = 0;
  std::optional<std::vector<std::byte>> sent_data;
  Assessment assessment{reader, options, board, records};
  Comparison comparison{addresses, assessment, board, recorded_fill, fill};

  /// By live handle.
  std::unordered_map<Handle, std::vector<Handle>> context_devices;
  std::unordered_map<Handle, runtime::Place> queue_places;
  /// Of the queues on which replay has turned profiling on.
  std::unordered_map<Handle, std::uint32_t> unprofiled_flags;
  /// By recorded handle: what the device was, and what stands for it.
  std::unordered_map<Handle, std::pair<runtime::DeviceDescription, Device>> devices;
};

/// Whether a call failed because the adapter does not offer it.
inline bool is_missing(Result result) {
  return result == ur::result::error_unsupported_feature ||
         result == ur::result::error_uninitialized;
}

}  // namespace urr::replay
