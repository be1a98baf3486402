// The program's live objects, each with the calls that would make it again.
#pragma once

#include <set>

#include "capture/layer/call.hpp"
#include "capture/layer/memory.hpp"

namespace urr::capture {

struct Object;
using ObjectPointer = std::shared_ptr<Object>;

/// What the hooks of one call would have written to the trace.
struct Withheld {
  std::vector<OwnedRecord> notes;
  std::vector<std::byte> payload;
};

/// A call that is kept.
struct Step {
  /// Its place among all steps, and its number in the whole run.
  std::uint64_t order = 0;
  CallId original{};
  OwnedRecord call;
  Withheld withheld;
  /// Objects stay in the ledger for as long as a step needs them, released or not.
  std::vector<ObjectPointer> needs;
};

/// What outlasts a launch in a program itself.
struct Variables {
  /// By name. Without SPIR-V, only those that the host has named are known.
  std::map<std::string, std::uint64_t> sizes;
  bool are_all_known = false;
  /// Where they may have been written.
  std::set<runtime::Place> places;
  /// Why the window lacks some of their values, if it does.
  std::string lost_because;
  /// The names that the window has values for, if it has not looked at all.
  std::optional<std::set<std::string>> only_saved;
};

struct Object {
  /// A kernel's argument as it stands.
  struct Argument {
    std::vector<std::byte> call;
    CallId original{};
    /// A buffer, an image or a sampler, which the kernel does not keep alive.
    std::optional<std::weak_ptr<Object>> object;
  };

  HandleType type{};
  Handle handle = 0;
  /// The program's own, and the functions by which it counts them.
  int references = 1;
  Function retains{};
  Function releases{};
  std::uint64_t released_at = 0;

  /// The first made it.
  std::vector<Step> steps;
  /// Each of these gives way to the next with its key.
  std::map<std::string, Step> settings;
  std::map<std::uint64_t, Argument> arguments;
  std::vector<Step> maps;
  Variables variables;
  /// The layer's reference to a buffer that a command buffer uses, which keeps it readable.
  std::shared_ptr<void> pin;

  bool is_pinned() const { return pin.use_count() != 0; }
  Record creation() const { return steps.front().call.get(); }
  /// The first of a type that its creation needs, or null.
  Object* made_from(HandleType wanted) const;
};

/// The caller holds the session's lock. Its size follows what is alive, not the run's length.
class Ledger {
 public:
  struct Usm {
    Step step;
    AllocationPointer allocation;
    /// USM ends with its context.
    std::weak_ptr<Object> context;
  };

  Ledger(const runtime::Runtime& runtime, Memory& memory) : runtime_(&runtime), memory_(&memory) {}

  /// For a retain or a release, before it is made: another thread may be given the handle next.
  void count(Function function, const Native& given);
  /// For any other call, once it has succeeded.
  void add(const Call& call, CallId original, Withheld withheld);
  /// The programs of a kernel or a command buffer, or the program itself.
  std::vector<Object*> programs_of(HandleType type, Handle handle) const;

  /// All that the program holds, and all that those need, oldest first.
  std::vector<Object*> objects() const;
  std::vector<const Usm*> allocations() const;
  /// What belongs to no object.
  const std::map<std::string, Step>& settings() const { return settings_; }
  void clear();

 private:
  using Key = std::pair<HandleType, Handle>;

  ObjectPointer find(HandleType type, Handle handle) const;
  void add_needs(const Record& record, std::vector<ObjectPointer>& needs) const;
  Step make_step(Bytes call, CallId original, Withheld withheld = {});
  ObjectPointer owner_of(const Record& call) const;
  void add_object(const Call& call, const FieldInfo& output, Step step);
  void add_to_graph(Object& graph, Step step);
  void add_command(const Call& call, CallId original);
  void add_allocation(Step step);
  void set_argument(const Call& call, CallId original);
  void name_variable(const Call& call);

  const runtime::Runtime* runtime_;
  Memory* memory_;
  std::uint64_t order_ = 0;
  std::map<Key, ObjectPointer> held_;
  /// A query may hand one of these to the program again.
  std::map<Key, std::weak_ptr<Object>> released_;
  std::size_t prune_at_ = 0;
  std::map<Address, Usm> allocations_;
  std::map<std::string, Step> settings_;
};

}  // namespace urr::capture
