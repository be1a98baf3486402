#pragma once

#include <deque>

#include "reproduce/state.hpp"

namespace urr::reproduce {

/// A set of call numbers.
class Calls {
 public:
  bool contains(CallId call) const { return number(call) < flags_.size() && flags_[number(call)]; }
  /// Returns whether it is new.
  bool add(CallId call) {
    if (number(call) >= flags_.size()) flags_.resize(number(call) + 1);
    const bool is_new = !flags_[number(call)];
    flags_[number(call)] = true;
    return is_new;
  }
  CallId last() const { return CallId{flags_.empty() ? 0 : flags_.size() - 1}; }

 private:
  std::vector<bool> flags_;
};

/// Follows which calls make, set up and end each object, so that keeping one call keeps the calls
/// that it cannot do without. Memory contents and the order of commands are not its concern.
class Objects {
 public:
  Objects(State& state, Calls& kept) : state_(&state), kept_(&kept) {}

  /// Both must see each call that did not fail: the first before the state does.
  void look_at(const trace::Call& call);
  void add(const trace::Call& call, bool keeps);
  void keep(const Memory& memory, CallId user);
  /// Keeps the last release of each kept object, in place of all its retains and releases.
  void keep_releases();

  /// The allocations whose addresses a program has been given, other than as kernel arguments.
  std::set<const Memory*>& known_to(CallId program) { return known_to_[program]; }
  /// The downloads that kept buffers take their first contents from.
  std::vector<CallId> awaited_downloads;

 private:
  struct Object;
  /// A call, and the objects that it names.
  struct Step {
    CallId call{};
    std::vector<Object*> uses;
  };
  struct Object {
    CallId made_by{};
    /// For a kernel.
    CallId program{};
    bool is_kept = false;
    std::int64_t references = 1;
    CallId last_use{};
    CallId released_by{};
    /// What made and changed it, and has not been kept yet.
    std::vector<Step> steps;
    std::vector<CallId> downloads;
    /// For a kernel: the latest call for each argument and each execution property.
    std::map<std::pair<bool, std::uint64_t>, Step> settings;
  };

  Object* find(schema::HandleType type, Handle handle);
  Object* find(const schema::Record& call, schema::Field field);
  void add_uses(const schema::Record& record);
  void count_references(const trace::Call& call);
  void make(const trace::Call& call, bool keeps);
  void change(const trace::Call& call);
  void keep(const Step& step);
  void keep(Object& object, CallId user);

  State* state_;
  Calls* kept_;
  std::deque<Object> objects_;
  std::array<std::unordered_map<Handle, Object*>, schema::handle_type_count> by_handle_;
  std::unordered_map<const Memory*, Object*> by_memory_;
  std::unordered_map<CallId, std::set<const Memory*>> known_to_;
  /// Of the call being added.
  Step step_;
  std::set<const Memory*> pointed_to_;
};

}  // namespace urr::reproduce
