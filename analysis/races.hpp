// What to make of two uses of one memory that nothing orders.
#pragma once

#include "analysis/changes.hpp"
#include "analysis/history.hpp"

namespace urr::analysis {

enum class Grounds : std::uint8_t {
  /// These three make a race.
  same_bytes,
  no_sign_of_a_split,
  outputs_overlap,
  /// Recorded outputs may yet decide these.
  write_is_assumed,
  use_is_assumed,
  may_be_split,
  /// And these stay possible.
  outputs_are_apart,
  may_hand_over,
  atomics_of_two_devices,
  other_thread_waited,
  may_have_waited_unseen,
};

struct Conflict {
  Grounds grounds;
  /// The first bytes that both touch, or may touch.
  Range bytes;

  bool is_race() const { return grounds <= Grounds::outputs_overlap; }
  bool depends_on_outputs() const {
    return grounds > Grounds::same_bytes && grounds <= Grounds::may_be_split;
  }
};

/// A sentence for the user.
std::string_view explain(Grounds grounds);

/// Nothing if both read, both are atomics of one device, or their bytes are apart.
std::optional<Conflict> judge(const Use& first, const Use& second, bool on_one_device);

/// Weighs in what each was seen to change, where that is known.
Conflict reconsider(Conflict conflict, const Use& first, const Use& second, const Changes& changes);

}  // namespace urr::analysis
