#pragma once

#include "analysis/footprints.hpp"
#include "replay/commands.hpp"

namespace urr::replay {

/// The contents of host and shared USM: writes what the host wrote, and checks what commands did.
class HostUsm {
 public:
  HostUsm(Context& context, Commands& commands) : context_(&context), commands_(&commands) {}

  void apply(const fb::Change& note);
  /// Pointers to a freed allocation point, unchanged, to the one that takes over its addresses.
  void inherit_pointers(Allocation& heir, const Allocation& freed);

 private:
  void write_host_changes(const AllocationPointer& allocation, Contents& contents);
  void check_device_changes(const AllocationPointer& allocation, const fb::Change& note,
                            Contents& contents, const Ranges& examined);
  void follow_overlap(const AllocationPointer& allocation, const fb::Change& note,
                      Contents& contents, const Ranges& examined);

  /// All ranges below are offsets into the allocation.
  void expect(const AllocationPointer& allocation, Contents& contents, bool is_unchanged);
  Ranges deviations(Allocation& allocation, const Ranges& within);
  Ranges sure_writes(const Allocation& allocation, CallId command, const Ranges& within);
  void upload(Allocation& allocation, const Ranges& ranges);
  Range with_whole_pointers(Allocation& allocation, Range range);
  Subject subject(Allocation& allocation, CallId command);

  Context* context_;
  Commands* commands_;
  /// Made at the first doubt.
  std::unique_ptr<analysis::Footprints> footprints_;
};

}  // namespace urr::replay
