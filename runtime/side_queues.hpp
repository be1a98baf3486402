#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runtime/chunk_hash.hpp"
#include "runtime/runtime.hpp"
#include "schema/geometry.hpp"

namespace urr::runtime {

class HashKernel;

enum class UsmKind : std::uint8_t { device, host, shared };

/// The kind that an allocating function gives.
UsmKind usm_kind(Function function);

struct Place {
  Handle context = 0;
  Handle device = 0;

  auto operator<=>(const Place&) const = default;
};

/// Reaches device memory through queues of urr's own, so that the program's queues hold only the
/// program's commands. Every operation blocks, and returns the runtime's result. Thread-safe.
class SideQueues {
 public:
  explicit SideQueues(const Runtime& runtime) : runtime_(&runtime) {}

  Result fill(Place place, Address address, std::uint64_t size, std::byte value);
  Result copy(Place place, Address to, Address from, std::uint64_t size);

  Result fill(Place place, Handle mem, const MemoryShape& shape, std::byte value);
  /// The range must lie inside. An image is taken as packed rows.
  Result read(Place place, Handle mem, const MemoryShape& shape, Range range, std::byte* to);
  Result write(Place place, Handle mem, const MemoryShape& shape, Range range,
               const std::byte* from);

  /// The digests of the whole chunks from the range's start on: in device USM if `mem` is zero, and
  /// else in that buffer. There are none where the device cannot hash, or reading back is cheaper.
  /// The device may be faulty, so compare them only with digests that the host computed. No kernel
  /// may be waiting for the host, since this one could be queued behind it.
  std::vector<Digest> hash(Place place, Handle mem, Range range);
  /// Whether hash() will not have to build its kernel first.
  bool has_hash_kernel(Place place);

  /// A queue keeps its context alive, so this must precede the context's release.
  void release(Handle context);

 private:
  /// Each queue() takes a reference, which finish() gives back.
  Handle queue(Place place);
  Result finish(Result enqueued, Handle queue);
  Result transfer(Function function, Place place, Handle mem, const MemoryShape& shape, Range range,
                  const std::byte* host);

  const Runtime* runtime_;
  std::mutex mutex_;
  std::map<Place, Handle> queues_;

  struct Hashing {
    /// The bytes that were asked for so far.
    std::uint64_t demand = 0;
    bool has_failed = false;
    std::shared_ptr<HashKernel> kernel;
  };
  /// Taken before the other.
  std::mutex hashing_mutex_;
  std::map<Place, Hashing> hashing_;
};

}  // namespace urr::runtime
