#pragma once

#include "capture/layer/kernels.hpp"

namespace urr::capture {

/// Command buffers, kept so that the memory which a run of one reaches is known. The caller holds
/// the session's lock.
class Graphs {
 public:
  struct Node {
    Handle command = 0;
    OwnedRecord call;
    /// With the arguments that it was appended or last updated with.
    std::optional<Kernel> kernel;
  };

  explicit Graphs(Kernels& kernels) : kernels_(&kernels) {}

  void add(Handle graph) { graphs_[graph].clear(); }
  void append(const Call& call);
  Handle owner_of(Handle command) const;
  void update(const Record& call);
  std::span<const Node> nodes(Handle graph) { return graphs_[graph]; }

 private:
  Kernels* kernels_;
  std::unordered_map<Handle, std::vector<Node>> graphs_;
  std::unordered_map<Handle, Handle> owners_;
};

}  // namespace urr::capture
