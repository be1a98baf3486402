// Which item of one run is which of another, and whether their bytes agree but for addresses.
#pragma once

#include "analysis/outline.hpp"
#include "support/shadow.hpp"

namespace urr::analysis {

/// What a piece of memory held, as far as it was recorded.
class Contents {
 public:
  /// Throws Unsupported if it is larger than the machine's memory.
  Contents(const Outline& run, const Allocation& allocation);

  /// Throws Damaged.
  void apply(const Block& block);
  Bytes bytes() { return {bytes_.data(), size_}; }

 private:
  trace::Reader* reader_;
  std::uint64_t size_;
  SparseBytes bytes_;
};

class Pairing {
 public:
  /// Where the runs have threads, this pairs all that it can by what the items are and hold.
  /// Otherwise the caller pairs them, in order.
  Pairing(const Outline& first, const Outline& second);

  bool has_threads() const { return runs_[0]->has_threads || runs_[1]->has_threads; }
  void join(ItemId first, ItemId second);
  /// The other run's item for one of this side, or no_item.
  ItemId partner(int side, ItemId item) const {
    return item < partners_[side].size() ? partners_[side][item] : no_item;
  }
  /// With threads, objects that were made alike count as the same.
  bool correspond(ItemId first, ItemId second) const;

  struct Mismatch {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };
  /// Where two pieces of data come from.
  struct Source {
    /// The items at which they were recorded.
    std::array<ItemId, 2> times{};
    /// Of both, in their memory or argument.
    std::uint64_t offset = 0;
    bool is_argument = false;
    /// The kernel's parameter, if its SPIR-V is known.
    const spirv::Parameter* parameter = nullptr;
  };
  /// The first byte that differs for another reason than an address, and how many do.
  std::optional<Mismatch> compare(Bytes first, Bytes second, const Source& source);
  /// The words that differed, but that looked like addresses of ordinary memory in both runs.
  std::uint64_t guessed_words = 0;

 private:
  bool point_alike(Address first, Address second, std::array<ItemId, 2> times) const;
  bool look_like_addresses(Address first, Address second, const Source& source,
                           std::size_t at) const;
  void pair_by_contents();

  std::array<const Outline*, 2> runs_;
  std::array<std::vector<ItemId>, 2> partners_;
  /// With threads: a hash of each item's call and arguments.
  std::array<std::vector<std::uint64_t>, 2> shapes_;
};

}  // namespace urr::analysis
