// The bytes that one launch of a kernel reads and writes.
#pragma once

#include "spirv/formulas.hpp"
#include "spirv/lattice.hpp"

namespace urr::spirv {

struct LaunchValues {
  /// A pointer or an image has its 8 bytes, too.
  std::span<const std::span<const std::byte>> arguments;
  std::array<std::uint64_t, 3> offset{};
  std::array<std::uint64_t, 3> size{};
  /// Zeros where the runtime chose it.
  std::array<std::uint64_t, 3> group_size{};
};

struct Touch {
  /// Its place in Formulas::bases.
  std::uint32_t base = 0;
  Use::Mode mode{};
  /// Offsets from the base. They cover all that the launch touches in this way.
  Lattice bytes;
  /// The inputs that decide where it falls, as in Term::inputs.
  std::uint64_t inputs = 0;
  /// The address depends on a number among the arguments, or on a global offset, that is not zero.
  bool is_shifted = false;
  /// The address depends on what an atomic operation gave, as a place in a shared list does.
  bool is_claimed = false;
  /// A branch that was not understood, such as one on data, may keep every work-item from it.
  bool is_conditional = false;
  /// A comparison of pointers, such as a test for aliasing, was taken to allow it.
  bool rests_on_pointers = false;
};

/// Evaluates a kernel's formulas over all work-items at once, so the size of a launch costs
/// nothing.
class Footprint {
 public:
  explicit Footprint(Formulas formulas);

  const Formulas& formulas() const { return formulas_; }
  /// Leaves out reads of the very bytes that are written. False if that took too many steps.
  bool evaluate(const LaunchValues& launch, std::vector<Touch>& touches);
  /// Equal for launches that have the same touches.
  std::uint64_t key_of(const LaunchValues& launch) const;
  /// Equal for launches that agree in these inputs, pointers included, and in the global offset.
  std::uint64_t hash_of(const LaunchValues& launch, std::uint64_t inputs) const;

 private:
  class Evaluation;
  struct Known {
    std::uint64_t epoch = 0;
    /// From 1, where a branch has narrowed the value.
    std::uint32_t binding = 0;
    Lattice value;
  };

  Formulas formulas_;
  /// The inputs that are numbers and that some use depends on.
  std::vector<Input> numbers_;
  std::vector<Known> known_;
  std::uint64_t epoch_ = 0;
};

}  // namespace urr::spirv
