#include "spirv/blocks.hpp"

#include <algorithm>

namespace urr::spirv {
namespace {

/// In the function's order, and with labels for targets.
std::vector<Block> split(const Module& module, const Function& function) {
  std::vector<Block> blocks;
  for (const Instruction& in : function.body) {
    if (in.op == Op::label) blocks.push_back({in[0], {&in, 0}});
    if (blocks.empty()) throw Undecidable{};
    blocks.back().body = {blocks.back().body.data(), &in + 1};
  }
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Instruction& branch = function.branches.at(index);
    Block& block = blocks[index];
    if (branch.op == Op::branch) block.next = {{branch[0]}};
    if (branch.op == Op::branch || branch.op == Op::nop) continue;
    block.selector = branch[0];
    if (branch.op == Op::branch_conditional) {
      block.next = {{branch[1]}, {branch[2]}};
      continue;
    }
    const std::size_t words = module.type_of(branch[0]).size > 4 ? 2 : 1;
    for (std::size_t at = 2; at < branch.operands.size(); at += words + 1) {
      const std::uint64_t high = words == 2 ? branch[at + 1] : 0;
      block.next.push_back({branch[at + words], high << 32 | branch[at]});
    }
    block.next.push_back({branch[1]});
  }
  return blocks;
}

/// Reverse postorder, with places for targets.
std::vector<Block> sorted(std::vector<Block> blocks) {
  std::map<Id, std::size_t> places;
  for (std::size_t index = 0; index < blocks.size(); ++index) places[blocks[index].label] = index;
  std::vector<Block> order;
  std::vector<bool> seen(blocks.size());
  std::vector<std::pair<std::size_t, std::size_t>> stack{{0, 0}};
  for (seen[0] = true; !stack.empty();) {
    auto& [index, way] = stack.back();
    if (way == blocks[index].next.size()) {
      order.push_back(std::move(blocks[index]));
      stack.pop_back();
    } else if (const std::size_t target = places.at(blocks[index].next[way++].target);
               !seen[target]) {
      seen[target] = true;
      stack.emplace_back(target, 0);
    }
  }
  std::ranges::reverse(order);
  for (std::size_t index = 0; index < order.size(); ++index) places[order[index].label] = index;
  for (Block& block : order) {
    for (Block::Way& way : block.next) way.target = places[way.target];
  }
  return order;
}

}  // namespace

std::vector<Block> blocks_of(const Module& module, const Function& function, Progress& progress) {
  progress.spend(function.body.size());
  std::vector<Block> blocks = sorted(split(module, function));
  std::vector<std::vector<std::size_t>> sources(blocks.size());
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    for (const Block::Way& way : blocks[index].next) sources[way.target].push_back(index);
  }
  for (std::size_t head = 0; head < blocks.size(); ++head) {
    std::vector<std::size_t> pending = sources[head];
    std::erase_if(pending, [&](std::size_t source) { return source < head; });
    if (pending.empty()) continue;
    std::vector<bool>& members = blocks[head].loop;
    progress.spend(blocks.size() / 8);
    members.resize(blocks.size());
    for (members[head] = true; !pending.empty(); progress.spend(1)) {
      const std::size_t member = pending.back();
      pending.pop_back();
      if (member < head) throw Undecidable{};
      if (members[member]) continue;
      members[member] = true;
      pending.insert(pending.end(), sources[member].begin(), sources[member].end());
    }
  }
  return blocks;
}

}  // namespace urr::spirv
