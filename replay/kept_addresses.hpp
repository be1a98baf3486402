#pragma once

#include "replay/context.hpp"

namespace urr::replay {

/// Puts device USM at its recorded address, where the backend can choose addresses and a kernel's
/// results may depend on them. Host and shared USM always move: placed, they would be far slower.
class KeptAddresses {
 public:
  /// Reserves the addresses, so it must precede the first UR context.
  explicit KeptAddresses(Context& context);

  /// `request` is a call to `function` that puts out allocation.block. Returns false, with nothing
  /// allocated, if the allocation is to lie elsewhere.
  bool place(Allocation& allocation, Function function, Frame request) const;

 private:
  Context* context_;
  Ranges reserved_;
};

}  // namespace urr::replay
