// A SPIR-V module, split into instructions and indexed by id. Every accessor checks its
// argument and throws InvalidModule, so a reader needs no checks of its own to be safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "spirv/constants.hpp"

namespace urr::spirv {

using Id = std::uint32_t;

/// Sizes and offsets saturate here, so that no sum of them overflows.
inline constexpr std::int64_t size_limit = std::int64_t{1} << 31;

struct Instruction {
  Op op = Op::nop;
  /// Both are zero where the instruction yields no value.
  Id type = 0;
  Id result = 0;
  /// The words after the result.
  std::span<const std::uint32_t> operands;

  std::uint32_t operator[](std::size_t index) const;
  std::span<const std::uint32_t> from(std::size_t index) const;
  std::string string_at(std::size_t index) const;
};

/// Laid out by OpenCL C's rules.
struct Type {
  struct Member {
    Id type;
    std::int64_t offset;
  };

  Op op = Op::type_void;
  std::int64_t size = 0;
  std::int64_t alignment = 1;
  /// Of a pointer, an array or a vector.
  Id element = 0;
  Storage storage = Storage::function;
  std::vector<Member> members;
  bool holds_pointer = false;
  unsigned depth = 0;

  bool is_image() const { return op == Op::type_image || op == Op::type_sampled_image; }
};

struct Function {
  std::vector<Id> parameters;
  /// Empty for an imported function.
  std::vector<Instruction> body;
  /// For each label in the body, the branch that ends its block, or a nop.
  std::vector<Instruction> branches;
  std::uint32_t value_count = 0;
};

struct Definition {
  Instruction instruction;
  /// The function whose value this is, and its number there. Null at module scope.
  const Function* scope = nullptr;
  std::uint32_t slot = 0;
  /// Set where the id names a type or a function.
  Type* as_type = nullptr;
  const Function* as_function = nullptr;
};

struct EntryPoint {
  Id function;
  std::string name;
};

class Module {
 public:
  explicit Module(std::span<const std::byte> bytes);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::size_t word_count() const { return words_.size(); }
  const std::vector<EntryPoint>& entry_points() const { return entry_points_; }
  /// The instruction that sets an execution mode of a function, or null.
  const Instruction* mode(Id function, Mode which) const;

  /// Null for a number that is not the id of a value.
  const Definition* find_value(Id id) const;
  const Definition& value(Id id) const;
  const Type& type(Id id) const;
  const Type& type_of(Id id) const { return type(value(id).instruction.type); }
  const Function& function(Id id) const;
  /// The value of an integer constant that no specialisation can change.
  std::optional<std::int64_t> integer(Id id) const;
  /// Whether a variable is decorated as a built-in or a constant.
  bool is_read_only(Id id) const { return read_only_.contains(id); }
  /// The linkage name of a function, or the name of an instruction set. Empty if there is none.
  std::string_view name(Id id) const;

 private:
  void read(Instruction instruction);
  void read_decoration(const Instruction& instruction);
  void read_type(const Instruction& instruction);
  void add_members(Id id, std::span<const Id> members);
  void read_value(const Instruction& instruction);
  Definition& define(Id id);
  bool is_type(Id id) const;

  std::vector<std::uint32_t> words_;
  std::vector<Definition> definitions_;
  std::deque<Type> types_;
  std::deque<Function> functions_;
  std::vector<EntryPoint> entry_points_;
  std::map<std::pair<Id, Mode>, Instruction> modes_;
  std::map<Id, std::string> names_;
  std::set<Id> packed_;
  std::set<Id> read_only_;
  Function* open_function_ = nullptr;
  Id last_struct_ = 0;
  bool has_memory_model_ = false;
};

}  // namespace urr::spirv
