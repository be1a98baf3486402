#include "spirv/module.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "spirv/kernels.hpp"

namespace urr::spirv {
namespace {

constexpr std::size_t header_words = 5;
constexpr unsigned deepest_type = 255;

[[noreturn]] void reject(const std::string& cause) {
  throw InvalidModule("invalid SPIR-V module: " + cause);
}

std::int64_t round_up(std::int64_t size, std::int64_t alignment) {
  return std::min((size + alignment - 1) / alignment * alignment, size_limit);
}

std::int64_t times(std::int64_t size, std::int64_t count) {
  return std::min(size * std::clamp<std::int64_t>(count, 0, size_limit), size_limit);
}

bool declares_type(Op op) {
  return (op >= Op::type_void && op <= Op::type_forward_pointer) ||
         op == Op::type_untyped_pointer || op == Op::type_cooperative_matrix ||
         op == Op::type_joint_matrix;
}

}  // namespace

std::uint32_t Instruction::operator[](std::size_t index) const {
  if (index >= operands.size()) {
    reject("an instruction with opcode " + std::to_string(static_cast<int>(op)) + " is too short");
  }
  return operands[index];
}

std::span<const std::uint32_t> Instruction::from(std::size_t index) const {
  return operands.subspan(std::min(index, operands.size()));
}

std::string Instruction::string_at(std::size_t index) const {
  std::string text;
  for (;; ++index) {
    for (unsigned shift = 0; shift < 32; shift += 8) {
      const auto letter = static_cast<char>((*this)[index] >> shift);
      if (letter == '\0') return text;
      text += letter;
    }
  }
}

Module::Module(std::span<const std::byte> bytes) {
  if (!is_spirv(bytes)) reject("it does not start with a SPIR-V header");
  if (bytes.size() % 4 != 0) reject("its size is no multiple of 4");
  words_.resize(bytes.size() / 4);
  std::memcpy(words_.data(), bytes.data(), bytes.size());
  if (words_[0] != magic_number) {
    for (auto& word : words_) word = __builtin_bswap32(word);
  }

  for (auto rest = std::span(words_).subspan(header_words); !rest.empty();) {
    const std::size_t length = rest[0] >> 16;
    if (length == 0 || length > rest.size()) {
      reject("the instruction at word " + std::to_string(words_.size() - rest.size()) +
             " has an impossible length");
    }
    read({.op = static_cast<Op>(rest[0] & 0xffff), .operands = rest.subspan(1, length - 1)});
    rest = rest.subspan(length);
  }
  if (open_function_ != nullptr) reject("it ends inside a function");
  if (!has_memory_model_) reject("it has no memory model");
}

void Module::read(Instruction instruction) {
  switch (instruction.op) {
    case Op::memory_model: has_memory_model_ = true; return;
    case Op::ext_inst_import: names_[instruction[0]] = instruction.string_at(1); return;
    case Op::entry_point:
      entry_points_.push_back({instruction[1], instruction.string_at(2)});
      return;
    case Op::execution_mode:
    case Op::execution_mode_id:
      modes_[{instruction[0], static_cast<Mode>(instruction[1])}] = instruction;
      return;
    case Op::decorate:
    case Op::group_decorate: read_decoration(instruction); return;
    case Op::type_struct_continued: add_members(last_struct_, instruction.operands); return;
    case Op::function_end: open_function_ = nullptr; return;
    case Op::label:
      if (open_function_ != nullptr) open_function_->branches.emplace_back();
      break;
    case Op::branch:
    case Op::branch_conditional:
    case Op::switch_on:
      if (open_function_ != nullptr && !open_function_->branches.empty()) {
        open_function_->branches.back() = instruction;
      }
      return;
    // These move no data, and hold literals that could be taken for ids.
    case Op::line:
    case Op::loop_control:
    case Op::loop_merge:
    case Op::selection_merge:
    case Op::lifetime_start:
    case Op::lifetime_stop: return;
    default: break;
  }
  if (declares_type(instruction.op)) {
    read_type(instruction);
    return;
  }
  // Only a result type can come first and name a type. So an extension's instructions are read
  // without knowing its grammar.
  if (instruction.operands.size() >= 2 && is_type(instruction[0])) {
    instruction = {instruction.op, instruction[0], instruction[1], instruction.from(2)};
    read_value(instruction);
  }
  if (open_function_ != nullptr && instruction.op != Op::function &&
      instruction.op != Op::function_parameter) {
    open_function_->body.push_back(instruction);
  }
}

void Module::read_decoration(const Instruction& instruction) {
  const Id target = instruction[0];
  if (instruction.op == Op::group_decorate) {
    for (const Id member : instruction.from(1)) {
      if (packed_.contains(target)) packed_.insert(member);
      if (read_only_.contains(target)) read_only_.insert(member);
    }
    return;
  }
  // HostAccessINTEL, in its draft and as published, names a variable for the host.
  if (instruction[1] == 6147 || instruction[1] == 6188) names_[target] = instruction.string_at(3);
  switch (static_cast<Decoration>(instruction[1])) {
    case Decoration::c_packed: packed_.insert(target); break;
    case Decoration::constant:
    case Decoration::built_in: read_only_.insert(target); break;
    case Decoration::linkage_attributes: names_.emplace(target, instruction.string_at(2)); break;
  }
}

void Module::read_type(const Instruction& instruction) {
  const Id id = instruction[0];
  if (instruction.op == Op::type_pointer && is_type(id) && type(id).op == Op::type_pointer) {
    definitions_[id].as_type->element = instruction[2];  // It was declared forward.
    return;
  }

  // What is not listed below is opaque, and is passed like a pointer.
  Type made{.op = instruction.op, .size = 8, .alignment = 8};
  switch (instruction.op) {
    case Op::type_void:
    case Op::type_bool: made.size = made.alignment = 1; break;
    case Op::type_int:
    case Op::type_float:
      made.size = made.alignment = std::bit_ceil(std::clamp(instruction[1], 8U, 1U << 16)) / 8;
      break;
    case Op::type_vector:
    case Op::type_array: {
      const Type& element = type(instruction[1]);
      made.element = instruction[1];
      made.holds_pointer = element.holds_pointer;
      made.depth = element.depth + 1;
      if (instruction.op == Op::type_vector) {
        made.size = times(element.size, instruction[2] == 3 ? 4 : instruction[2]);
        made.alignment = std::max<std::int64_t>(made.size, 1);
      } else {
        made.size = times(element.size, integer(instruction[2]).value_or(size_limit));
        made.alignment = element.alignment;
      }
      break;
    }
    case Op::type_struct: made = {.op = Op::type_struct}; break;
    case Op::type_pointer: made.element = instruction[2]; [[fallthrough]];
    case Op::type_forward_pointer:
    case Op::type_untyped_pointer:
      made.op = Op::type_pointer;
      made.storage = static_cast<Storage>(instruction[1]);
      made.holds_pointer = true;
      break;
    default: break;
  }
  if (made.depth > deepest_type) reject("its types nest too deeply");
  define(id).as_type = &types_.emplace_back(std::move(made));
  last_struct_ = instruction.op == Op::type_struct ? id : 0;
  if (last_struct_ != 0) add_members(id, instruction.from(1));
}

void Module::add_members(Id id, std::span<const Id> members) {
  if (!is_type(id)) reject("members follow no struct");
  Type& record = *definitions_[id].as_type;
  std::int64_t end = 0;
  if (!record.members.empty()) {
    end = record.members.back().offset + type(record.members.back().type).size;
  }
  for (const Id member_id : members) {
    const Type& member = type(member_id);
    if (member_id == id || member.depth >= deepest_type) reject("its types nest too deeply");
    const std::int64_t alignment = packed_.contains(id) ? 1 : member.alignment;
    record.members.push_back({member_id, round_up(end, alignment)});
    end = record.members.back().offset + member.size;
    record.alignment = std::max(record.alignment, alignment);
    record.holds_pointer |= member.holds_pointer;
    record.depth = std::max(record.depth, member.depth + 1);
  }
  record.size = round_up(end, record.alignment);
}

void Module::read_value(const Instruction& instruction) {
  Definition& definition = define(instruction.result);
  if (instruction.op == Op::function) {
    if (open_function_ != nullptr) reject("a function starts inside another");
    definition.as_function = open_function_ = &functions_.emplace_back();
    return;
  }
  definition.instruction = instruction;
  if (open_function_ == nullptr) return;
  definition.scope = open_function_;
  definition.slot = open_function_->value_count++;
  if (instruction.op == Op::function_parameter) {
    open_function_->parameters.push_back(instruction.result);
  }
}

Definition& Module::define(Id id) {
  // Stripping leaves gaps between ids, but a table far larger than the module serves no compiler.
  if (id == 0 || id > 2 * words_.size() + 65536) {
    reject("id " + std::to_string(id) + " is out of range");
  }
  if (id >= definitions_.size()) definitions_.resize(id + 1);
  Definition& definition = definitions_[id];
  if (definition.instruction.result != 0 || definition.as_type != nullptr ||
      definition.as_function != nullptr) {
    reject("id " + std::to_string(id) + " is defined twice");
  }
  return definition;
}

bool Module::is_type(Id id) const {
  return id < definitions_.size() && definitions_[id].as_type != nullptr;
}

const Instruction* Module::mode(Id function, Mode which) const {
  const auto found = modes_.find({function, which});
  return found == modes_.end() ? nullptr : &found->second;
}

const Definition* Module::find_value(Id id) const {
  if (id >= definitions_.size() || definitions_[id].instruction.result == 0) return nullptr;
  return &definitions_[id];
}

const Definition& Module::value(Id id) const {
  const Definition* found = find_value(id);
  if (found == nullptr) reject("id " + std::to_string(id) + " is not a value");
  return *found;
}

const Type& Module::type(Id id) const {
  if (!is_type(id)) reject("id " + std::to_string(id) + " is not a type");
  return *definitions_[id].as_type;
}

const Function& Module::function(Id id) const {
  if (id >= definitions_.size() || definitions_[id].as_function == nullptr) {
    reject("id " + std::to_string(id) + " is not a function");
  }
  return *definitions_[id].as_function;
}

std::optional<std::int64_t> Module::integer(Id id) const {
  const Instruction& made = value(id).instruction;
  if (made.op == Op::constant_null) return 0;
  if (made.op != Op::constant) return std::nullopt;
  switch (type(made.type).size) {
    case 1: return static_cast<std::int8_t>(made[0]);
    case 2: return static_cast<std::int16_t>(made[0]);
    case 4: return static_cast<std::int32_t>(made[0]);
    case 8: return static_cast<std::int64_t>(std::uint64_t{made[1]} << 32 | made[0]);
    default: return std::nullopt;
  }
}

std::string_view Module::name(Id id) const {
  const auto found = names_.find(id);
  return found == names_.end() ? std::string_view() : found->second;
}

}  // namespace urr::spirv
