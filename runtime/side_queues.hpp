#pragma once

#include <map>
#include <mutex>

#include "runtime/runtime.hpp"
#include "schema/geometry.hpp"

namespace urr::runtime {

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
};

}  // namespace urr::runtime
