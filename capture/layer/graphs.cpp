#include "capture/layer/graphs.hpp"

#include <algorithm>

namespace urr::capture {

void Graphs::append(const Call& call) {
  Node node{call.given.pointee(Field::phCommand), OwnedRecord(call.buffer())};
  if (call.given.get(Field::hKernel) != 0) node.kernel = kernels_->launched_by(call.record());
  const Handle graph = call.given.get(Field::hCommandBuffer);
  if (node.command != 0) owners_[node.command] = graph;
  graphs_[graph].push_back(std::move(node));
}

Handle Graphs::owner_of(Handle command) const {
  const auto found = owners_.find(command);
  return found != owners_.end() ? found->second : 0;
}

void Graphs::update(const Record& call) {
  std::vector<Node>& nodes = graphs_[call.get(Field::hCommandBuffer)];
  for (const Record& change : call.children(Field::pUpdateKernelLaunch)) {
    const auto node = std::ranges::find(nodes, updated_command(call, change), &Node::command);
    if (node == nodes.end() || !node->kernel) continue;
    Kernel& kernel = *node->kernel;
    if (const Handle other = change.get(Field::hNewKernel))
      kernel.facts = kernels_->find(other).facts;
    for (const ArgumentSetting& setting : arguments_updated_by(change)) kernel.set(setting);
  }
}

}  // namespace urr::capture
