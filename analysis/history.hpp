// The earlier uses of one memory that a later command might race with.
#pragma once

#include <functional>

#include "analysis/ordering.hpp"
#include "analysis/regions.hpp"

namespace urr::analysis {

struct Actor {
  CallId call{};
  /// For a command in a command buffer, the call that appended it.
  CallId appended_by{};
  /// Null unless it is a kernel.
  const KernelCode* code = nullptr;
  std::uint32_t thread = 0;
  /// The N of "queue#N", or zero.
  std::uint32_t queue = 0;
  schema::Function function{};
};

struct Use {
  Region region;
  Actor actor;
  Tick tick;
};

/// A use is forgotten once a later one stands for it, or the program has seen it finish. Only the
/// uses that are neither known to be in order nor apart cost time.
class History {
 public:
  /// Takes an earlier use whose bytes may overlap, and which does not happen before. Returns true
  /// if that pair only repeats a finding, as a use that does so often is forgotten too.
  using Visit = std::function<bool(const Use&)>;

  /// Leaves out the pairs of two reads, or of two atomics unless `atomics_too`. `causes` are the
  /// moments that `now` follows directly.
  void compare(const Region& region, const Actor& actor, const Moment& now,
               std::span<const Moment* const> causes, bool atomics_too, const Visit& visit);
  /// Of the uses that some thread has seen finish, the latest `kept` stay.
  void add(const Use& use, const Moment& now, const Ordering& ordering, std::size_t kept);

 private:
  class Log {
   public:
    void compare(const Region& region, const Actor& actor, const Moment& now,
                 std::span<const Moment* const> causes, const Visit& visit);
    void add(const Use& use, const Moment& now, const Ordering& ordering, std::size_t kept);

   private:
    struct Entry : Use {
      /// Zero once it is forgotten.
      std::uint8_t lives;
    };
    /// The first `count` entries happen before that step.
    struct Prefix {
      Tick tick;
      std::size_t count = 0;
    };
    /// A hash table of the first entries. Each size class cuts memory into cells of its
    /// size, and an entry is filed under the cell in which it starts.
    struct Index {
      struct Link {
        /// Places in the log count from 1 here.
        std::uint32_t next;
        std::uint32_t key;
      };
      std::vector<std::uint32_t> heads;
      std::vector<Link> links;
      /// The size classes in use, each with the hull of its entries.
      std::map<int, Range> classes;
      /// The entries visited since the log was last gone through.
      std::size_t visits = 0;
    };

    std::size_t settled_before(const Moment& moment) const;
    void settle(Prefix& prefix, const Moment& moment);
    void extend_index();
    /// Does nothing, and returns false, if that would take more than so many look-ups.
    template <typename Each>
    bool search(Range range, std::size_t limit, const Each& each);
    void compact(const Ordering& ordering, std::size_t kept);

    std::vector<Entry> entries_;
    Range hull_{~std::uint64_t{0}, 0};
    /// One for the command that came last, and one for a cause that others may share with it.
    Prefix own_;
    Prefix shared_;
    std::size_t compact_at_ = 8;
    std::unique_ptr<Index> index_;
  };

  Log reads_;
  Log atomics_;
  Log writes_;
};

}  // namespace urr::analysis
