#include "analysis/regions.hpp"

#include <numeric>

#include "spirv/footprint.hpp"
#include "trace/hash.hpp"

namespace urr::analysis {
namespace {

using Fit = Region::Fit;
using Mode = spirv::Use::Mode;
using spirv::Lattice;

/// After so many rows that miss each other, two regions are taken to overlap.
constexpr int most_rows_compared = 1 << 20;

Region spanning(const Memory* memory, Range range, Fit fit) {
  return {.memory = memory,
          .box = {.start = range.begin, .width = range.size()},
          .end = range.end,
          .pointer = range.begin,
          .fit = fit};
}

/// The set must lie within the memory.
Region region_over(const Memory* memory, const Lattice& bytes, Fit fit) {
  Region region = spanning(memory, Range(bytes.low, bytes.high + 1), fit);
  const unsigned first = bytes.rank != 0 && bytes.axes[0].stride == 1 ? 1 : 0;
  if (bytes.rank - first > 2) {
    region.fit = std::max(fit, Fit::bounded);
  } else if (bytes.rank > first) {
    region.box.width = first == 1 ? bytes.axes[0].count : 1;
    region.box.height = bytes.axes[first].count;
    region.box.row_pitch = bytes.axes[first].stride;
    if (bytes.rank > first + 1) {
      region.box.depth = bytes.axes[first + 1].count;
      region.box.slice_pitch = bytes.axes[first + 1].stride;
    }
  }
  return region;
}

std::uint64_t period_of(const schema::Box& box) {
  return std::gcd(box.height > 1 ? box.row_pitch : 0, box.depth > 1 ? box.slice_pitch : 0);
}

}  // namespace

std::uint64_t Region::next_byte(std::uint64_t offset) const {
  if (offset <= box.start || offset >= end) return offset >= end ? end : box.start;
  const std::uint64_t slice = box.depth > 1 ? (offset - box.start) / box.slice_pitch : 0;
  const std::uint64_t slice_start = box.start + slice * box.slice_pitch;
  const std::uint64_t row = box.height > 1 ? (offset - slice_start) / box.row_pitch : 0;
  const std::uint64_t row_start = slice_start + row * box.row_pitch;
  if (row < box.height && offset - row_start < box.width) return offset;
  return std::min(row + 1 < box.height ? row_start + box.row_pitch : slice_start + box.slice_pitch,
                  end);
}

std::optional<Range> first_overlap(const Region& left, const Region& right) {
  const Range common = left.hull().clipped(right.hull());
  if (common.empty()) return std::nullopt;
  if (left.is_dense() && right.is_dense()) return common;
  // Columns of one matrix differ by their place in a row, however many rows there are.
  const std::uint64_t period = std::gcd(period_of(left.box), period_of(right.box));
  const std::uint64_t ahead =
      (right.box.start % period + period - left.box.start % period) % period;
  if (ahead >= left.box.width && period - ahead >= right.box.width) return std::nullopt;

  std::uint64_t offset = common.begin;
  for (int rows = 0; rows < most_rows_compared; ++rows) {
    const std::uint64_t candidate = left.next_byte(offset);
    offset = right.next_byte(candidate);
    if (std::max(offset, candidate) >= common.end) return std::nullopt;
    if (offset == candidate) break;
  }
  Range run{offset, common.end};
  for (const Region* region : {&left, &right}) {
    const schema::Box& box = region->box;
    const std::uint64_t in_slice = (offset - box.start) % (box.depth > 1 ? box.slice_pitch : ~0ULL);
    const std::uint64_t column = in_slice % (box.height > 1 ? box.row_pitch : ~0ULL);
    run.end = std::min(run.end, offset + box.width - std::min(column, box.width - 1));
  }
  return run;
}

/// Each kernel's formulas, found at its first launch, and its latest touches.
class Regions::Kernels {
 public:
  struct Entry {
    struct Result {
      std::optional<std::uint64_t> key;
      bool is_known = false;
      std::vector<spirv::Touch> touches;
    };
    std::optional<spirv::Footprint> footprint;
    std::array<Result, 64> results;
  };

  Entry& entry_of(const KernelCode& code) {
    const auto [at, is_new] = entries_.try_emplace(&code);
    if (!is_new || !code.spirv) return at->second;
    // Launches found the module valid. Kernels tend to come module by module.
    if (std::exchange(parsed_from_, code.spirv.get()) != code.spirv.get())
      parsed_.emplace(*code.spirv);
    if (auto formulas = spirv::find_formulas(*parsed_, code.facts)) {
      at->second.footprint.emplace(std::move(*formulas));
    }
    return at->second;
  }

 private:
  std::unordered_map<const KernelCode*, Entry> entries_;
  const std::vector<std::byte>* parsed_from_ = nullptr;
  std::optional<spirv::Module> parsed_;
};

Regions::Regions(Accesses& accesses)
    : accesses_(&accesses), kernels_(std::make_unique<Kernels>()) {}
Regions::~Regions() = default;

void Regions::find(const Operation& operation) {
  regions.clear();
  strays.clear();
  follows_too_many = false;
  if (operation.launch != nullptr) return add_launch(operation);
  for (const Access& access : operation.accesses) add_operand(access);
}

void Regions::add_operand(const Access& access) {
  const Range hull = access.hull();
  if (access.is_out_of_range || (access.freed != nullptr && (!hull.empty() || access.mem != 0))) {
    strays.emplace_back(&access, hull.begin, hull.end, access.writes, true);
  }
  const Range inside = hull.clipped({0, access.memory->size});
  if (inside.empty()) return;
  const schema::Box& box = access.box;
  if ((box.height == 1 && box.depth == 1) || inside != hull) {
    regions.push_back(spanning(access.memory, inside, Fit::exact));
  } else {
    const Lattice bytes = Lattice::strided(box.start, 1, box.width) +
                          Lattice::strided(0, box.row_pitch, box.height) +
                          Lattice::strided(0, box.slice_pitch, box.depth);
    const auto part = bytes.clipped(inside.begin, inside.end - 1);
    if (!part) return;
    regions.push_back(
        region_over(access.memory, *part, part->is_exact ? Fit::exact : Fit::bounded));
  }
  regions.back().writes = access.writes;
}

std::uint64_t Regions::hash_of_all(const Launch& launch) const {
  std::uint64_t hash = trace::hash(launch.offset.data(), sizeof launch.offset).low;
  for (const Bytes bytes : arguments_) hash = trace::hash(bytes.data(), bytes.size(), hash).low;
  return hash;
}

void Regions::add_launch(const Operation& operation) {
  const Launch& launch = *operation.launch;
  const spirv::Kernel& facts = launch.code->facts;
  arguments_.clear();
  for (const Argument& argument : launch.arguments) {
    arguments_.push_back(argument.kind == Argument::Kind::value
                             ? Bytes(argument.value)
                             : std::as_bytes(std::span(&argument.word, 1)));
  }
  const bool is_traced = add_touches(operation);
  if (is_traced && !facts.may_follow_pointers) return;

  const std::uint64_t steering = hash_of_all(launch);
  const auto add = [&](const Memory* memory, Range range, bool writes) -> Region& {
    Region& region = regions.emplace_back(spanning(memory, range, Fit::open));
    region.steering = steering;
    region.writes = region.is_write_assumed = writes;
    region.is_shifted = region.is_conditional = region.is_use_assumed = true;
    return region;
  };
  for (const Access& access : operation.accesses) {
    if (is_traced) break;
    const bool is_argument = access.route == Access::Route::argument;
    if (access.freed != nullptr) strays.emplace_back(&access, 0, 0, access.writes, false);
    if (access.hull().empty()) continue;
    Region& region = add(access.memory, access.hull(), access.writes);
    region.pointer = access.pointer;
    region.is_use_assumed = !is_argument;
    if (access.route != Access::Route::device_global) region.argument = access.argument;
    // Where the flow of pointers was traced to its end, it met a store through this one.
    if (is_argument && !facts.may_follow_pointers && !facts.has_atomics) {
      region.is_write_assumed = false;
    }
  }
  const std::vector<const Memory*> followed = accesses_->followed(operation, most_followed + 1);
  follows_too_many = followed.size() > most_followed;
  for (const Memory* memory : followed) {
    add(memory, {0, memory->size}, facts.may_write_through_followed_pointers);
  }
}

bool Regions::add_touches(const Operation& operation) {
  const Launch& launch = *operation.launch;
  Kernels::Entry& entry = kernels_->entry_of(*launch.code);
  if (!entry.footprint) return false;
  spirv::Footprint& footprint = *entry.footprint;
  const spirv::LaunchValues values{arguments_, launch.offset, launch.size, launch.group_size};
  const std::uint64_t key = footprint.key_of(values);
  auto& result = entry.results[key % entry.results.size()];
  if (std::exchange(result.key, key) != key) {
    result.is_known = footprint.evaluate(values, result.touches);
  }
  if (!result.is_known) return false;

  for (const spirv::Touch& touch : result.touches) {
    const spirv::Base& base = footprint.formulas().bases[touch.base];
    const bool writes = touch.mode >= Mode::write;
    // The host's name for a variable is its symbol, behind a prefix if that is not unique.
    const auto access = std::ranges::find_if(operation.accesses, [&](const Access& candidate) {
      if (candidate.route == Access::Route::device_global) {
        return !base.variable.empty() && candidate.memory->variable.ends_with(base.variable);
      }
      return base.variable.empty() && candidate.argument == base.argument &&
             candidate.place == base.offset;
    });
    const bool is_listed = access != operation.accesses.end();
    if (is_listed && access->freed != nullptr) strays.emplace_back(&*access, 0, 0, writes, true);
    if (is_listed ? access->hull().empty() : base.variable.empty()) continue;
    const Memory* memory =
        is_listed ? access->memory
                  : &accesses_->device_global(launch.program, operation.device, base.variable);
    const Range bounds = is_listed ? access->hull() : Range{0, memory->size};
    const std::uint64_t pointer = is_listed ? access->pointer : 0;

    Lattice bytes = touch.bytes + Lattice::only(pointer);
    Fit fit = bytes.is_exact ? Fit::exact : Fit::bounded;
    if (!bytes.lies_in(bounds.begin, bounds.end - 1)) {
      if (bytes.is_exact && is_listed) {
        strays.emplace_back(&*access, bytes.low, bytes.high + 1, writes, true);
      }
      const auto part = bytes.clipped(bounds.begin, bounds.end - 1);
      if (!part) continue;
      const bool overshoots = (bytes.high - bytes.low) / 2 <= part->high - part->low;
      fit = part->is_exact ? Fit::exact : overshoots ? Fit::bounded : Fit::open;
      bytes = *part;
    }
    Region& region = regions.emplace_back(region_over(memory, bytes, fit));
    region.pointer = std::max(region.pointer, pointer);
    if (region.fit != Fit::exact) region.steering = footprint.hash_of(values, touch.inputs);
    if (base.variable.empty()) region.argument = base.argument;
    region.writes = writes;
    region.is_write_assumed = touch.mode == Mode::perhaps_write;
    region.is_atomic = touch.mode == Mode::atomic_read || touch.mode == Mode::atomic_write;
    region.is_shifted = touch.is_shifted;
    region.is_conditional = touch.is_conditional;
    region.rests_on_pointers = touch.rests_on_pointers;
    region.is_claimed = touch.is_claimed;
    region.spins = footprint.formulas().spins;
  }
  return true;
}

}  // namespace urr::analysis
