#pragma once

#include <memory>

#include "runtime/chunk_hash.hpp"
#include "runtime/side_queues.hpp"

namespace urr::runtime {

/// chunk_hash.cl, built for one device. Not thread-safe.
class HashKernel {
 public:
  /// Holds its own reference to the queue, which must be in order. Throws Error unless the kernel
  /// builds, and gives the host's digests in a test.
  HashKernel(const Runtime& runtime, Place place, Handle queue);

  /// The digests of chunks that lie end to end. `start` is an offset into the buffer `mem`, or an
  /// address in USM if that is zero, and a multiple of 4. Throws Error.
  std::vector<Digest> hash(Handle mem, Address start, std::size_t chunks);

 private:
  /// Releases an object when it goes.
  using Owner = std::shared_ptr<void>;

  void call(Function function, Arguments arguments) const;
  Handle own(Function release, Field field, Handle handle);
  Handle build(Place place);
  Handle make_buffer(Handle context, std::size_t size);
  void write(Handle mem, Bytes bytes) const;
  void launch(Handle mem, Address start, std::size_t chunks) const;
  void test(Handle context);

  const Runtime* runtime_;
  std::vector<Owner> owners_;
  Handle queue_ = 0;
  Handle kernel_ = 0;
  std::size_t group_size_ = 0;
  Handle key_ = 0;
  Handle results_ = 0;
  /// No two launches have the same, so the results of one are worthless for another.
  std::uint64_t salt_ = 0;
};

}  // namespace urr::runtime
