// The memory that each command of a trace reads and writes.
#pragma once

#include <deque>
#include <set>

#include "analysis/launches.hpp"
#include "schema/geometry.hpp"
#include "support/address_index.hpp"

namespace urr::analysis {

/// An allocation, a buffer with its sub-buffers, an image or a device global. One more stands for
/// all other memory of the process: its offsets are addresses.
struct Memory {
  enum class Kind : std::uint8_t {
    ordinary,
    device_usm,
    host_usm,
    shared_usm,
    buffer,
    image,
    device_global
  };

  Kind kind = Kind::ordinary;
  /// Its address has been in a kernel's argument or in recorded memory.
  bool has_escaped = false;
  /// Its place in Accesses::memories().
  std::uint32_t index = 0;
  /// The N of "usm#N" or "mem#N".
  std::uint64_t number = 0;
  /// Of USM, and of a device global whose address the program asked for.
  Address address = 0;
  Handle handle = 0;
  /// Of a device global, it is `unbounded` until the program asks for it.
  std::uint64_t size = 0;
  /// Of a pitched allocation or an image.
  std::uint64_t pitch = 0;
  CallId created{};
  CallId freed{};
  schema::Function created_by{};
  std::string variable;

  static constexpr std::uint64_t unbounded = std::uint64_t{1} << 62;

  bool is_usm() const { return kind >= Kind::device_usm && kind <= Kind::shared_usm; }
  bool is_live() const { return freed == CallId::none; }
  /// As "urr dump" has it: "usm#3", "mem#1".
  std::string name() const;
};

struct Access {
  enum class Route : std::uint8_t {
    /// A side of a copy, a fill or a map. Only then is `box` exact and the access certain.
    operand,
    /// A kernel's pointer, buffer or image argument.
    argument,
    /// A pointer in a by-value argument.
    inside_argument,
    /// A variable of the kernel's program.
    device_global,
  };

  const Memory* memory = nullptr;
  /// Offsets in it, with an image's rows packed. A kernel has all that its pointer or sub-buffer
  /// can reach, which in ordinary memory is unknown and left empty.
  schema::Box box;
  /// The offset that a kernel's pointer or sub-buffer starts at.
  std::uint64_t pointer = 0;
  /// The buffer, sub-buffer or image that the call names.
  Handle mem = 0;
  /// Freed memory that the pointer or handle belonged to. `memory` is then the ordinary one,
  /// which may have taken its place.
  const Memory* freed = nullptr;
  Route route{};
  /// For a kernel both are upper bounds.
  bool reads = false;
  bool writes = false;
  /// The operand does not lie within its allocation, sub-buffer or image.
  bool is_out_of_range = false;
  std::uint32_t argument = 0;
  /// Where the pointer stands in a by-value argument.
  std::uint32_t place = 0;

  bool is_known() const { return route == Route::operand; }
  /// From the box's first byte to its last.
  Range hull() const;
};

/// A command, or one of the commands in a command buffer as it runs.
struct Operation {
  /// The command itself, or the call that appended it.
  CallId call{};
  schema::Function function{};
  Handle device = 0;
  /// Null unless it is a kernel. Its facts say whether it may go beyond `accesses`.
  const Launch* launch = nullptr;
  std::vector<Access> accesses;
  /// In a command buffer: the places of the operations that it waits for.
  std::vector<std::uint32_t> after;
  /// It is a native command or the like, and may touch anything.
  bool is_opaque = false;
};

/// Must see each call in order.
class Accesses {
 public:
  explicit Accesses(trace::Reader& reader);

  /// One operation for a command, one for each entry for the run of a command buffer, and none
  /// for other calls and failed ones. Valid until the next call. Throws Damaged.
  std::span<const Operation> add(const trace::Call& call);
  /// What a command, or a call that appends one, was asked to do, even if it failed.
  const Operation& attempted(const trace::Call& call);

  /// Looks for pointers in recorded memory, if any kernel may follow them. Only followed() and
  /// Memory::has_escaped need it. Throws Damaged.
  void add(const fb::Note& note);
  /// What a kernel may reach through pointers in memory, from its arguments on: the first `limit`.
  /// Pointers that a kernel without SPIR-V stored are not among them, but lead to escaped memory.
  std::vector<const Memory*> followed(const Operation& operation, std::size_t limit = -1);

  /// The memory, live or freed, that an address points into or just past; or null.
  const Memory* find(Address address) { return at(address); }
  /// The memory of a buffer, a sub-buffer or an image, and the part that the handle covers.
  std::pair<const Memory*, Range> find_mem(Handle mem) const;
  /// Each device has its own copy of a program's variable.
  const Memory& device_global(CallId program, Handle device, std::string_view name) {
    return variable(program, device, name);
  }
  /// All so far, in the order of their making. They never move.
  const std::deque<Memory>& memories() const { return memories_; }

 private:
  struct Mem {
    Memory* memory = nullptr;
    Range part;
    schema::MemoryShape shape;
    Handle parent = 0;
    std::int64_t references = 1;
    struct Map {
      Address address;
      Range range;
      bool is_writable;
    };
    std::vector<Map> maps;
  };
  struct Entry {
    CallId call;
    schema::OwnedRecord record;
    std::optional<Launch> launch;
    std::vector<std::uint32_t> after;
  };
  struct CommandBuffer {
    bool in_order = false;
    std::vector<Entry> entries;
    std::unordered_map<std::uint64_t, std::uint32_t> by_sync_point;
    std::unordered_map<Handle, std::uint32_t> by_command;
  };

  void follow_objects(const trace::Call& call);
  Memory& make(Memory::Kind kind, CallId call);
  void add_allocation(const trace::Call& call);
  void add_mem(const trace::Call& call);
  void release_mem(Handle handle, CallId call);
  void append(const trace::Call& call);
  Memory& variable(CallId program, Handle device, std::string_view name);
  Memory* at(Address address);

  void describe(Operation& operation, CallId call, const schema::Record& record,
                const Launch* launch, Handle device);
  void add_kernel(Operation& operation);
  void add_pointer(Operation& operation, Address pointer, Access access);
  void add_operand(Operation& operation, const schema::Record& record, bool is_target);
  void add_mapping(Operation& operation, const schema::Record& record);
  Access& add_mem_access(Operation& operation, Handle handle, const schema::Box& box);

  void spread_pointers(const Operation& operation, const schema::Record& record);
  void scan(Bytes bytes, std::size_t first, std::set<Address>& found);

  trace::Reader* reader_;
  Launches launches_;
  std::deque<Memory> memories_;
  std::uint64_t allocation_count_ = 0;
  std::uint64_t mem_count_ = 0;
  AddressIndex<Memory*> addresses_;
  std::unordered_map<Handle, Mem> mems_;
  std::map<std::pair<CallId, Handle>, std::map<std::string, Memory*, std::less<>>> variables_;
  std::unordered_map<Handle, Handle> devices_;
  std::unordered_map<Handle, CommandBuffer> command_buffers_;
  std::vector<Operation> operations_{1};
  /// The addresses that each memory may hold, and those in the input of each thread's next call.
  std::unordered_map<const Memory*, std::set<Address>> pointers_;
  std::unordered_map<std::uint32_t, std::set<Address>> inputs_;
};

}  // namespace urr::analysis
