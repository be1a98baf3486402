#include "adapters/cuda/addresses.hpp"

#include <algorithm>

namespace urr::adapters::cuda {
namespace {

// The driver keeps a requested address only if it and the size are multiples of this.
constexpr std::uint64_t unit = 32 << 20;

bool is_plausible(AddressRange range) {
  constexpr std::uint64_t address_limit = std::uint64_t{1} << 47;
  constexpr std::uint64_t size_limit = std::uint64_t{1} << 42;
  return range.size != 0 && range.size < size_limit && range.address >= unit &&
         range.address < address_limit - range.size;
}

}  // namespace

Addresses& Addresses::instance() {
  static auto* addresses = new Addresses;
  return *addresses;
}

void Addresses::reserve_units(std::uint64_t first, std::uint64_t count) {
  CUdeviceptr start = 0;
  if (cu().cuMemAddressReserve(&start, count * unit, 0, first * unit, 0) != CUDA_SUCCESS) return;
  // The driver also reports success when it has moved the range.
  if (start != first * unit) {
    cu().cuMemAddressFree(start, count * unit);
    return;
  }
  for (std::uint64_t i = 0; i < count; ++i) reserved_units_.insert(first + i);
}

bool Addresses::reserve_locked(AddressRange range) {
  if (!is_plausible(range)) return false;
  const std::uint64_t end = (range.address + range.size - 1) / unit + 1;
  for (std::uint64_t at = range.address / unit; at < end; ++at) {
    if (reserved_units_.contains(at)) continue;
    const auto next = reserved_units_.upper_bound(at);
    reserve_units(at, std::min(end, next == reserved_units_.end() ? end : *next) - at);
    if (!reserved_units_.contains(at)) return false;
  }
  return true;
}

std::vector<bool> Addresses::reserve(std::span<const AddressRange> ranges) {
  const std::lock_guard lock(mutex_);
  std::vector<bool> reserved(ranges.size());
  for (std::size_t i = 0; i < ranges.size(); ++i) reserved[i] = reserve_locked(ranges[i]);
  return reserved;
}

bool Addresses::map_block(AddressRange pages, const CUmemAllocationProp& properties) {
  CUmemGenericAllocationHandle memory = 0;
  if (cu().cuMemCreate(&memory, pages.size, &properties, 0) != CUDA_SUCCESS) return false;
  const bool mapped = cu().cuMemMap(pages.address, pages.size, 0, memory, 0) == CUDA_SUCCESS;
  // The mapping keeps the memory alive.
  cu().cuMemRelease(memory);
  if (mapped) blocks_[pages.address] = {pages.size, properties.location};
  return mapped;
}

bool Addresses::place(AddressRange range, CUmemLocation home,
                      std::span<const CUmemLocation> users) {
  const std::lock_guard lock(mutex_);
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = home};
  std::size_t page = 0;
  if (!reserve_locked(range) ||
      cu().cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) !=
          CUDA_SUCCESS) {
    return false;
  }
  // Another context's memory, or memory whose asynchronous free has yet to happen, may lie here.
  if (const auto after = placed_.lower_bound(range.address + range.size);
      after != placed_.begin()) {
    const auto& [start, other] = *std::prev(after);
    if (start + other.size > range.address) return false;
  }

  std::vector<CUmemAccessDesc> access(users.size());
  for (std::size_t i = 0; i < users.size(); ++i)
    access[i] = {users[i], CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

  // The first and the last page are blocks of their own, since neighbours may share them.
  const std::uint64_t first = range.address / page * page;
  const std::uint64_t last = (range.address + range.size - 1) / page * page;
  std::vector<std::uint64_t> starts;
  for (std::uint64_t at = first; at <= last;) {
    const std::uint64_t size = at == first || at == last ? page : last - at;
    const auto found = blocks_.find(at);
    const bool usable = found == blocks_.end() ? map_block({at, size}, properties)
                                               : found->second.home.type == home.type &&
                                                     found->second.home.id == home.id;
    if (usable) {
      ++blocks_[at].allocations;
      starts.push_back(at);
    }
    if (!usable || cu().cuMemSetAccess(at, size, access.data(), access.size()) != CUDA_SUCCESS) {
      release_blocks(starts);
      return false;
    }
    at += size;
  }
  placed_[range.address] = {range.size, std::move(starts)};
  return true;
}

bool Addresses::is_placed(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  return placed_.contains(address);
}

void Addresses::remove(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  release_blocks(placed_.extract(address).mapped().blocks);
}

void Addresses::release_blocks(std::span<const std::uint64_t> starts) {
  for (const std::uint64_t start : starts) {
    Block& block = blocks_.at(start);
    if (--block.allocations != 0) continue;
    cu().cuMemUnmap(start, block.size);
    blocks_.erase(start);
  }
}

}  // namespace urr::adapters::cuda

std::vector<bool> urr::adapters::backend::reserve_addresses(std::span<const AddressRange> ranges) {
  return cuda::Addresses::instance().reserve(ranges);
}
