#include "capture/layer/graphs.hpp"

#include <algorithm>

namespace urr::capture {

void Graphs::append(const Call& call) {
  Node node{call.given.pointee(Field::phCommand), OwnedRecord(call.buffer())};
  if (const Handle kernel = call.given.get(Field::hKernel)) node.kernel = kernels_->find(kernel);
  graphs_[call.given.get(Field::hCommandBuffer)].push_back(std::move(node));
}

void Graphs::update(const Record& call) {
  std::vector<Node>& nodes = graphs_[call.get(Field::hCommandBuffer)];
  for (const Record& change : call.children(Field::pUpdateKernelLaunch)) {
    const auto node = std::ranges::find(nodes, change.get(Field::hCommand), &Node::command);
    if (node == nodes.end() || !node->kernel) continue;
    Kernel& kernel = *node->kernel;
    if (const Handle other = change.get(Field::hNewKernel))
      kernel.facts = kernels_->find(other).facts;
    for (const Record& item : change.children(Field::pNewMemObjArgList)) {
      kernel.reset(item.get(Field::argIndex)).mem = item.get(Field::hNewMemObjArg);
    }
    for (const Record& item : change.children(Field::pNewPointerArgList)) {
      kernel.reset(item.get(Field::argIndex)).pointer = item.get(Field::pNewPointerArg);
    }
    for (const Record& item : change.children(Field::pNewValueArgList)) {
      const auto value = item.array<std::byte>(Field::pNewValueArg);
      kernel.reset(item.get(Field::argIndex)).value.assign(value.begin(), value.end());
    }
  }
}

}  // namespace urr::capture
