#include "analysis/ordering.hpp"

#include <array>

#include "support/error.hpp"

namespace urr::analysis {
namespace {

constexpr unsigned leaf_bits = 6;
constexpr unsigned leaf_size = 1 << leaf_bits;
constexpr unsigned bits = 5;
constexpr unsigned fan_out = 1 << bits;
constexpr std::size_t most_spare_nodes = 4096;

bool fits(std::uint32_t chain, unsigned height) {
  return std::uint64_t{chain} >> (leaf_bits + bits * height) == 0;
}

unsigned place_of(std::uint32_t chain, unsigned height) {
  return (chain >> (leaf_bits + bits * (height - 1))) % fan_out;
}

/// A merge of wide clocks makes and frees more nodes than malloc keeps at hand.
struct SpareNodes : std::vector<void*> {
  ~SpareNodes() {
    for (void* node : *this) ::operator delete(node);
  }
};
thread_local SpareNodes spare_nodes;

}  // namespace

struct Clock::Node {
  static void* operator new(std::size_t size) {
    if (spare_nodes.empty()) return ::operator new(size);
    void* node = spare_nodes.back();
    spare_nodes.pop_back();
    return node;
  }
  static void operator delete(void* node) {
    if (spare_nodes.size() >= most_spare_nodes) return ::operator delete(node);
    spare_nodes.push_back(node);
  }
  static Node* empty(unsigned height) {
    return height == 0 ? new Node{.numbers = {}} : new Node{.children = {}};
  }

  std::uint64_t references = 1;
  union {
    std::array<std::int32_t, leaf_size> numbers;
    std::array<Node*, fan_out> children;
  };
};

Clock::Node* Clock::hold(Node* node) {
  if (node != nullptr) ++node->references;
  return node;
}

void Clock::release(Node* node, unsigned height) {
  if (node == nullptr || --node->references != 0) return;
  for (unsigned place = 0; height != 0 && place < fan_out; ++place) {
    release(node->children[place], height - 1);
  }
  delete node;
}

bool Clock::covers(Tick tick) const {
  const Node* node = fits(tick.chain, height_) ? root_ : nullptr;
  for (unsigned height = height_; height != 0 && node != nullptr; --height) {
    node = node->children[place_of(tick.chain, height)];
  }
  return tick.number <= (node != nullptr ? node->numbers[tick.chain % leaf_size] : 0);
}

void Clock::grow() {
  if (root_ != nullptr) root_ = new Node{.children = {root_}};
  ++height_;
}

void Clock::add(Tick tick) {
  if (covers(tick)) return;
  while (!fits(tick.chain, height_)) grow();
  Node** link = &root_;
  for (unsigned height = height_;; --height) {
    Node*& node = *link;
    if (node == nullptr) {
      node = Node::empty(height);
    } else if (node->references != 1) {
      --node->references;
      node = new Node(*node);
      node->references = 1;
      for (unsigned place = 0; height != 0 && place < fan_out; ++place) hold(node->children[place]);
    }
    if (height == 0) break;
    link = &node->children[place_of(tick.chain, height)];
  }
  (*link)->numbers[tick.chain % leaf_size] = tick.number;
}

/// Gives one of the two where it can, and else a new node that nothing holds yet.
Clock::Node* Clock::merged(Node* left, Node* right, unsigned height) {
  if (left == right || right == nullptr) return left;
  if (left == nullptr) return right;
  // Of equal nodes the same one always survives, so that clocks come to share it.
  if (address_of(right) < address_of(left)) std::swap(left, right);
  if (height == 0) {
    std::array<std::int32_t, leaf_size> both;
    std::int32_t beyond_left = 0;
    std::int32_t beyond_right = 0;
    for (unsigned place = 0; place < leaf_size; ++place) {
      const std::int32_t ours = left->numbers[place];
      const std::int32_t theirs = right->numbers[place];
      both[place] = ours > theirs ? ours : theirs;
      beyond_left |= both[place] ^ ours;
      beyond_right |= both[place] ^ theirs;
    }
    if (beyond_left == 0) return left;
    return beyond_right == 0 ? right : new Node{.references = 0, .numbers = both};
  }
  std::array<Node*, fan_out> both = left->children;
  for (unsigned place = 0; place < fan_out; ++place) {
    Node* other = right->children[place];
    if (both[place] != other) both[place] = merged(both[place], other, height - 1);
  }
  if (both == left->children) return left;
  if (both == right->children) return right;
  for (Node* child : both) hold(child);
  return new Node{.references = 0, .children = both};
}

void Clock::add(const Clock& other) {
  if (root_ == other.root_ || other.root_ == nullptr) return;
  Clock taller = other;
  while (taller.height_ < height_) taller.grow();
  while (height_ < taller.height_) grow();
  release(std::exchange(root_, hold(merged(root_, taller.root_, height_))), height_);
}

void Clock::add(const Moment& moment) {
  add(moment.past);
  add(moment.tick);
}

const Moment& Ordering::add(const Step& step, std::uint32_t thread) {
  if (step.slot >= moments_.size()) moments_.resize(step.slot + 1);
  causes_.clear();
  for (const Dependency& dependency : step.after) causes_.push_back(&moments_[dependency.slot]);

  std::uint32_t chain = 0;
  if (!step.is_command) {
    std::uint32_t& own = wait_chains_[thread];
    chain = own = own != 0 ? own : new_chain(true);
  } else if (step.is_in_order) {
    chain = step.previous ? moments_[*step.previous].tick.chain : new_chain(true);
  }
  latest_ = step.slot;
  moments_[latest_] = advance(causes_, chain);
  if (!step.is_command) return_to(thread);
  return moments_[latest_];
}

Moment Ordering::after(std::span<const Moment* const> causes) {
  return advance(causes, 0);
}

void Ordering::prolong(const Moment& end) {
  Moment& start = moments_[latest_];
  const std::array<const Moment*, 2> causes{&end, &start};
  start = advance(causes, chains_[start.tick.chain].is_reserved ? start.tick.chain : 0);
}

void Ordering::return_to(std::uint32_t thread) {
  threads_[thread] = moments_[latest_];
  seen_.add(moments_[latest_]);
}

bool Ordering::is_open_end(Tick tick) const {
  return !chains_[tick.chain].is_reserved && chains_[tick.chain].last == tick.number;
}

std::uint32_t Ordering::new_chain(bool is_reserved) {
  chains_.push_back({.is_reserved = is_reserved});
  return chains_.size() - 1;
}

Moment Ordering::advance(std::span<const Moment* const> causes, std::uint32_t chain) {
  const Moment* latest = nullptr;
  for (const Moment* cause : causes) {
    if (chain == 0 && is_open_end(cause->tick)) chain = cause->tick.chain;
    if (latest == nullptr || cause->tick.number > latest->tick.number) latest = cause;
  }
  Moment next;
  if (latest != nullptr) {
    // In its own past, so that all the steps that follow it share one clock.
    if (latest->tick.chain != chain) latest->past.add(latest->tick);
    next.past = latest->past;
  }
  const Moment* merged = latest;
  for (const Moment* cause : causes) {
    const Tick tick = cause->tick;
    if (tick.chain != chain && is_open_end(tick) &&
        !std::exchange(chains_[tick.chain].is_spare, true)) {
      spares_.push_back(tick.chain);
    }
    if (latest->covers(tick)) continue;
    if (!cause->past.is_copy_of(merged->past)) next.past.add(cause->past);
    if (tick.chain != chain) next.past.add(tick);
    merged = cause;
  }

  if (chain == 0 && !spares_.empty()) {
    Chain& spare = chains_[spares_.back()];
    if (next.past.covers({spares_.back(), spare.last})) chain = spares_.back();
    spare.is_spare = false;
    spares_.pop_back();
  }
  if (chain == 0) chain = new_chain(false);
  if (steps_ == INT32_MAX)
    throw Unsupported("the trace has more than {} commands and waits", steps_);
  next.tick = {chain, chains_[chain].last = ++steps_};
  return next;
}

}  // namespace urr::analysis
