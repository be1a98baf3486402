#pragma once

#include <unordered_map>
#include <unordered_set>

#include "capture/layer/call.hpp"

namespace urr::capture {

/// Devices and contexts. The caller holds the session's lock.
class Devices {
 public:
  Devices(Journal& journal, const runtime::Runtime& runtime)
      : journal_(&journal), runtime_(&runtime) {}

  void add_context(Handle context, std::span<const Handle> devices);
  void add_sub_devices(Handle parent, std::span<const Handle> devices);
  /// Empty for a context that was not made through UR.
  std::span<const Handle> of_context(Handle context) { return contexts_[context]; }

  /// Writes the Device note, unless it is in the trace already.
  void announce(Handle device);
  /// For a trace that begins now.
  void start_over() {
    announced_.clear();
    sampled_at_.clear();
  }
  /// Writes a Clock note, unless a recent one is in the trace.
  void sample_clock(Handle device);
  bool is_cpu(Handle device);
  /// Whether the host may use shared USM while a command can.
  bool allows_concurrent_access(Handle device);

 private:
  /// Zero if there is no answer.
  std::uint32_t ask(Handle device, std::uint32_t property) const;

  Journal* journal_;
  const runtime::Runtime* runtime_;
  std::unordered_map<Handle, std::vector<Handle>> contexts_;
  std::unordered_map<Handle, Handle> parents_;
  std::unordered_map<Handle, bool> is_cpu_;
  std::unordered_map<Handle, bool> is_concurrent_;
  std::unordered_set<Handle> announced_;
  std::unordered_map<Handle, std::uint64_t> sampled_at_;
};

}  // namespace urr::capture
