// Memory at chosen addresses, through the driver's virtual memory management.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "adapters/cuda/api.hpp"

namespace urr::adapters::cuda {

/// There is one, as there is one address space. Reserved addresses are never given back.
class Addresses {
 public:
  static Addresses& instance();

  std::vector<bool> reserve(std::span<const AddressRange> ranges);

  /// Backs a range with memory at `home`, for `users` to read and write. Returns false if the
  /// driver cannot, or if the range shares a page with memory that is elsewhere.
  bool place(AddressRange range, CUmemLocation home, std::span<const CUmemLocation> users);
  bool is_placed(std::uint64_t address);
  void remove(std::uint64_t address);

 private:
  /// Whole pages. Small allocations share a block of one page.
  struct Block {
    std::uint64_t size;
    CUmemLocation home;
    std::size_t allocations = 0;
  };

  struct Placed {
    std::uint64_t size;
    std::vector<std::uint64_t> blocks;
  };

  void reserve_units(std::uint64_t first, std::uint64_t count);
  bool reserve_locked(AddressRange range);
  bool map_block(AddressRange pages, const CUmemAllocationProp& properties);
  void release_blocks(std::span<const std::uint64_t> starts);

  std::mutex mutex_;
  std::set<std::uint64_t> reserved_units_;
  std::map<std::uint64_t, Block> blocks_;
  std::map<std::uint64_t, Placed> placed_;
};

}  // namespace urr::adapters::cuda
