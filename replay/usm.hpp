#pragma once

#include "replay/host_usm.hpp"
#include "replay/kept_addresses.hpp"

namespace urr::replay {

/// Allocations, pools and device globals.
class Usm {
 public:
  Usm(Context& context, Commands& commands, HostUsm& host)
      : context_(&context), commands_(&commands), host_(&host) {}

  void allocate(const Call& call);
  void free(const Call& call);
  /// A pool only speeds up allocation, so replay does without one that the adapter refuses.
  void manage_pool(const Call& call);
  void find_device_global(const Call& call);

 private:
  void place(Allocation& allocation, const Call& call);
  void fill(Allocation& allocation);
  std::shared_ptr<void> hold_owners(Handle context, Handle pool);
  void add(const AllocationPointer& allocation);
  void order_like(const Call& call);

  Context* context_;
  Commands* commands_;
  HostUsm* host_;
  KeptAddresses kept_addresses_{*context_};
  /// Allocations in a row mostly have the same owners, and share the references to them.
  std::weak_ptr<void> last_owners_;
  std::pair<Handle, Handle> last_owner_handles_;
};

}  // namespace urr::replay
