#pragma once

#include "replay/commands.hpp"

namespace urr::replay {

/// The ordinary host memory that calls read, from the Input notes before them.
class Inputs {
 public:
  Inputs(Context& context, Commands& commands) : context_(&context), commands_(&commands) {}

  void add(Bytes note);
  /// Whether no note awaits its call.
  bool empty() const { return notes_.empty(); }
  /// The recorded addresses that the call's notes cover.
  Ranges covered(const Call& call) const;
  /// Fills the staging from the call's notes. Throws Damaged unless they cover `needed`.
  void deliver(const Call& call, const Ranges& needed, const Staging& staging);
  /// Drops what the call did not take, as when it had failed.
  void discard(const Call& call) {
    if (!notes_.empty()) notes_.erase(call.stamp.thread);
  }

 private:
  void copy_from_usm(CallId download, const Ranges& runs, const Staging& staging);

  Context* context_;
  Commands* commands_;
  std::map<std::uint32_t, std::vector<OwnedRecord>> notes_;
};

}  // namespace urr::replay
