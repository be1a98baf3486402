// Whether one command happens before another, in constant time and with memory only for the steps
// that can still be depended on. Steps are laid out on chains, each of which is in order, and each
// step has a vector clock over the chains. Clocks are trees that share their equal parts.
#pragma once

#include <utility>

#include "analysis/dependencies.hpp"

namespace urr::analysis {

/// A step's chain, and its number among all steps. Tick{} precedes everything.
struct Tick {
  std::uint32_t chain = 0;
  std::int32_t number = 0;
};

struct Moment;

/// The latest step of each chain that has happened. A copy is cheap.
class Clock {
 public:
  Clock() = default;
  Clock(const Clock& other) : root_(hold(other.root_)), height_(other.height_) {}
  Clock(Clock&& other) noexcept
      : root_(std::exchange(other.root_, nullptr)), height_(other.height_) {}
  Clock& operator=(Clock other) noexcept {
    std::swap(root_, other.root_);
    std::swap(height_, other.height_);
    return *this;
  }
  ~Clock() { release(root_, height_); }

  bool covers(Tick tick) const;
  void add(Tick tick);
  void add(const Clock& other);
  /// The step, and all before it.
  void add(const Moment& moment);
  bool is_copy_of(const Clock& other) const { return root_ == other.root_; }

 private:
  struct Node;
  static Node* hold(Node* node);
  static void release(Node* node, unsigned height);
  static Node* merged(Node* left, Node* right, unsigned height);
  void grow();

  Node* root_ = nullptr;
  unsigned height_ = 0;
};

struct Moment {
  Tick tick;
  /// May or may not hold the step itself.
  mutable Clock past;

  /// Whether that step is this one or happens before it.
  bool covers(Tick other) const {
    return other.chain == tick.chain ? other.number <= tick.number : past.covers(other);
  }
};

class Ordering {
 public:
  /// Must see each step in order. The moment is valid until the next.
  const Moment& add(const Step& step, std::uint32_t thread);
  /// What that step depended on directly.
  std::span<const Moment* const> causes() const { return causes_; }
  /// A step of the caller's own, such as a command inside a command buffer.
  Moment after(std::span<const Moment* const> causes);
  /// Makes the latest step end at that moment, as a command buffer does after its commands.
  void prolong(const Moment& end);
  /// Ends the latest step, which is a blocking command. A wait needs no such call.
  void return_to(std::uint32_t thread);

  /// All that a thread knows to have finished.
  const Moment& known_to(std::uint32_t thread) { return threads_[thread]; }
  /// Whether any thread knows that it has finished.
  bool was_seen(Tick tick) const { return seen_.covers(tick); }
  const Moment& moment_of(std::uint32_t slot) const { return moments_[slot]; }

 private:
  struct Chain {
    std::int32_t last = 0;
    /// It belongs to an in-order queue, or to a thread's waits.
    bool is_reserved = false;
    bool is_spare = false;
  };

  /// Continues that chain, or if it is zero whichever it can.
  Moment advance(std::span<const Moment* const> causes, std::uint32_t chain);
  bool is_open_end(Tick tick) const;
  std::uint32_t new_chain(bool is_reserved);

  std::vector<Chain> chains_{{.is_reserved = true}};
  /// Chains whose end something has followed, and which what comes next may well continue.
  std::vector<std::uint32_t> spares_;
  std::int32_t steps_ = 0;
  std::vector<Moment> moments_;
  std::vector<const Moment*> causes_;
  std::unordered_map<std::uint32_t, Moment> threads_;
  std::unordered_map<std::uint32_t, std::uint32_t> wait_chains_;
  Clock seen_;
  std::uint32_t latest_ = 0;
};

}  // namespace urr::analysis
