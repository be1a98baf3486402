// The bytes that a command touches, as closely as its call and its kernel's SPIR-V tell.
#pragma once

#include "analysis/accesses.hpp"

namespace urr::analysis {

struct Region {
  enum class Fit : std::uint8_t {
    /// It touches every byte of the box.
    exact,
    /// It touches no byte outside.
    bounded,
    /// As bounded, but nothing except the memory's own ends bounds it.
    open,
  };

  const Memory* memory = nullptr;
  /// Rows and slices ascend without overlapping.
  schema::Box box;
  std::uint64_t end = 0;
  /// Where an open region presumably starts.
  std::uint64_t pointer = 0;
  /// Unless it is exact: a hash of the arguments that decide where it falls.
  std::uint64_t steering = 0;
  /// The kernel's argument, or -1.
  std::int32_t argument = -1;
  Fit fit = Fit::exact;
  bool writes : 1 = false;
  /// Nothing shows that it writes; it only cannot be ruled out.
  bool is_write_assumed : 1 = false;
  /// Nothing shows that it touches this memory at all.
  bool is_use_assumed : 1 = false;
  bool is_atomic : 1 = false;
  /// See spirv::Touch.
  bool is_shifted : 1 = false;
  bool is_claimed : 1 = false;
  bool is_conditional : 1 = false;
  bool rests_on_pointers : 1 = false;
  /// Its kernel waits for another party's write.
  bool spins : 1 = false;

  Range hull() const { return {box.start, end}; }
  bool is_dense() const { return box.width == end - box.start; }
  /// The first of its bytes from this offset on, or `end`.
  std::uint64_t next_byte(std::uint64_t offset) const;
};

/// The first run of bytes that lies in both, or nothing.
std::optional<Range> first_overlap(const Region& left, const Region& right);

class Regions {
 public:
  /// An access that leaves its memory, or that uses freed memory.
  struct Stray {
    const Access* access;
    /// Relative to the memory's start, for one that leaves it.
    std::int64_t first;
    std::int64_t end;
    bool writes;
    /// False if the kernel may not use this pointer at all.
    bool is_used;
  };
  /// A kernel that follows pointers is checked on no more allocations than this.
  static constexpr std::size_t most_followed = 256;

  explicit Regions(Accesses& accesses);
  ~Regions();

  /// Replaces the results below.
  void find(const Operation& operation);

  std::vector<Region> regions;
  std::vector<Stray> strays;
  bool follows_too_many = false;

 private:
  class Kernels;
  void add_operand(const Access& access);
  void add_launch(const Operation& operation);
  bool add_touches(const Operation& operation);
  std::uint64_t hash_of_all(const Launch& launch) const;

  Accesses* accesses_;
  std::unique_ptr<Kernels> kernels_;
  std::vector<Bytes> arguments_;
};

}  // namespace urr::analysis
