// The memory that a kernel sees, as the flow analysis models it. It notes each access to global
// memory in the kernel's description, and remembers what private and local objects may hold.
#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "spirv/kernels.hpp"
#include "spirv/origins.hpp"

namespace urr::spirv {

/// Thrown to give up on a kernel.
struct Undecidable {};

/// Bounds the work, and tells when the analysis has settled.
struct Progress {
  std::uint64_t step_limit = 0;
  std::uint64_t steps = 0;
  bool changed = false;

  void spend(std::uint64_t count) {
    steps += count;
    if (steps > step_limit) throw Undecidable{};
  }
  bool add(Origins& set, const Origin& origin) {
    spend(1 + set.size() / 4);
    return set.add(origin);
  }
};

struct Access {
  Origins pointer;
  /// The size limit stands for an unknown extent, on both sides of the pointer.
  std::int64_t size = size_limit;
  std::int64_t alignment = 1;
};

class Memory {
 public:
  Memory(Kernel& kernel, Progress& progress) : kernel_(kernel), progress_(progress) {}

  /// Returns a pointer to a new private or local object.
  Origin allocate();
  /// Says that these bytes of the object may hold a value, which starts at the first of them.
  void put(std::uint32_t object, Offsets bytes, Origin origin);

  Origins load(const Access& from);
  void store(const Access& to, const Origins& value);
  void copy(const Access& to, const Access& from);

  /// Draws the conclusions that need every access to be known.
  void finish();

 private:
  struct Cell {
    Offsets bytes;
    Origin origin;
  };

  /// What an access may read, with the bytes counted from its start.
  std::vector<Cell> read(const Access& from);
  void write(const Access& to, const std::vector<Cell>& cells);
  void note_access(const Origin& pointer, bool writes);
  void publish(const Origin& origin);

  Kernel& kernel_;
  Progress& progress_;
  std::vector<std::vector<Cell>> objects_;
  /// The parameters whose value may have been stored in global memory.
  std::set<std::uint32_t> published_;
  bool published_object_ = false;
  /// Pairs of a parameter and an offset in it.
  std::set<std::pair<std::uint32_t, std::uint32_t>> used_pointers_;
};

}  // namespace urr::spirv
