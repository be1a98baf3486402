// The addresses that a kernel reads and writes, as formulas over its arguments and work-item ids.
// Calls are inlined and private variables resolved, so the formulas are alike at any -O level.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spirv/kernels.hpp"
#include "spirv/module.hpp"

namespace urr::spirv {

/// A term's place in Formulas::terms. Zero is the constant 0, which is also false.
using TermId = std::uint32_t;

enum class BuiltIn : std::uint8_t {
  global_id,
  local_id,
  group_id,
  global_size,
  group_size,
  group_count,
  global_offset,
  global_linear_id,
  local_linear_id,
  other,
};

/// Integers are right only modulo their type's size, until `as_signed` or `as_unsigned` says how
/// they are read. A pointer is its offset from its base.
struct Term {
  enum class Kind : std::uint8_t {
    constant,
    /// Formulas::inputs[value].
    input,
    /// `value` is 4 * BuiltIn + axis, and axis 3 stands for the whole vector.
    built_in,
    /// A pointer to the start of its base or of its private object.
    start,
    add,
    multiply,
    /// Of a by b. If `value` is 1, they round down, and else towards zero.
    divide,
    remainder,
    power_of_two,
    bitwise_or,
    minimum,
    maximum,
    /// The low `value` bits of a.
    as_signed,
    as_unsigned,
    less,
    less_unsigned,
    equal,
    negation,
    both,
    either,
    /// The branches taken so far, a, and then one more, b.
    path,
    /// True only if a is. Nothing follows from its being false.
    implies,
    /// a if c, else b.
    select,
    /// a at first, and then what b was in the round before, if the loop went round by path c.
    carried,
    /// a, a + b, a + 2b and so on, for as long as the next one meets condition c.
    counter,
    /// Some function of a and b, which may be pointers.
    unknown,
    /// A number that was read from memory, at an address that depends on a and b.
    loaded,
  };
  enum Trait : std::uint8_t {
    /// It is more than a function of the arguments.
    varies = 1,
    /// It depends on what an atomic or volatile access to global memory gave.
    polled = 2,
    /// It depends on a compare-and-swap that expects a computed value, as in an atomic update.
    swapped = 4,
  };

  Kind kind = Kind::constant;
  std::uint8_t traits = 0;
  TermId a = 0;
  TermId b = 0;
  TermId c = 0;
  std::int64_t value = 0;
  /// The private object that it points into, from 1.
  std::uint32_t object = 0;
  /// Bit N is set if it may point into base N, or may depend on an input whose place is N mod 64.
  std::uint64_t bases = 0;
  std::uint64_t inputs = 0;
};

/// Bytes of an argument.
struct Input {
  std::uint32_t argument = 0;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  bool is_pointer = false;
};

/// A pointer or image that is an argument or lies in one, or a variable of the module.
struct Base {
  std::uint32_t argument = 0;
  std::uint32_t offset = 0;
  std::string variable;
};

struct Use {
  enum class Mode : std::uint8_t { read, atomic_read, write, atomic_write, perhaps_write };

  TermId path = 0;
  TermId address = 0;
  TermId size = 0;
  Mode mode{};

  auto operator<=>(const Use&) const = default;
};

struct Formulas {
  std::vector<Term> terms;
  std::vector<Input> inputs;
  std::vector<Base> bases;
  /// Of global memory, but not through pointers that were loaded from there. Sorted.
  std::vector<Use> uses;
  /// The inputs that it does anything with, as in Term::inputs. Padding is in none of them.
  std::uint64_t inputs_used = 0;
  /// It has a loop that ends only when another party writes.
  bool spins = false;
};

/// Nothing for code that is too long or that it cannot see through. Safe on any module.
std::optional<Formulas> find_formulas(const Module& module, const Kernel& kernel);

}  // namespace urr::spirv
