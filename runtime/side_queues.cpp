#include "runtime/side_queues.hpp"

#include <algorithm>

#include "runtime/hash_kernel.hpp"
#include "support/error.hpp"
#include "support/fast_paths.hpp"
#include "support/system.hpp"

namespace urr::runtime {
namespace {

/// On a CPU device, reading back half of this takes as long as hashing it.
constexpr std::uint64_t least_to_hash = 2 << 20;
/// Reading this much back takes about as long as building the kernel.
constexpr std::uint64_t demand_worth_a_build = 512 << 20;

}  // namespace

UsmKind usm_kind(Function function) {
  switch (function) {
    case Function::urUSMHostAlloc:
    case Function::urEnqueueUSMHostAllocExp: return UsmKind::host;
    case Function::urUSMSharedAlloc:
    case Function::urEnqueueUSMSharedAllocExp: return UsmKind::shared;
    default: return UsmKind::device;
  }
}

Handle SideQueues::queue(Place place) {
  const std::lock_guard lock(mutex_);
  Handle& handle = queues_[place];
  if (handle == 0) {
    runtime_->call(Function::urQueueCreate, {{Field::hContext, place.context},
                                             {Field::hDevice, place.device},
                                             {Field::phQueue, &handle}});
  }
  if (handle != 0) runtime_->call(Function::urQueueRetain, {{Field::hQueue, handle}});
  return handle;
}

Result SideQueues::finish(Result enqueued, Handle queue) {
  const Result finished = runtime_->call(Function::urQueueFinish, {{Field::hQueue, queue}});
  runtime_->call(Function::urQueueRelease, {{Field::hQueue, queue}});
  return enqueued != ur::result::success ? enqueued : finished;
}

void SideQueues::release(Handle context) {
  const std::lock_guard hashing_lock(hashing_mutex_);
  std::erase_if(hashing_, [&](const auto& item) { return item.first.context == context; });
  const std::lock_guard lock(mutex_);
  std::erase_if(queues_, [&](const auto& item) {
    if (item.first.context != context) return false;
    if (item.second != 0) runtime_->call(Function::urQueueRelease, {{Field::hQueue, item.second}});
    return true;
  });
}

Result SideQueues::fill(Place place, Address address, std::uint64_t size, std::byte value) {
  const Handle side = queue(place);
  if (side == 0) return ur::result::error_invalid_queue;
  return finish(runtime_->call(Function::urEnqueueUSMFill, {{Field::hQueue, side},
                                                            {Field::pMem, address},
                                                            {Field::patternSize, 1},
                                                            {Field::pPattern, &value},
                                                            {Field::size, size}}),
                side);
}

Result SideQueues::copy(Place place, Address to, Address from, std::uint64_t size) {
  const Handle side = queue(place);
  if (side == 0) return ur::result::error_invalid_queue;
  return finish(
      runtime_->call(
          Function::urEnqueueUSMMemcpy,
          {{Field::hQueue, side}, {Field::pDst, to}, {Field::pSrc, from}, {Field::size, size}}),
      side);
}

Result SideQueues::fill(Place place, Handle mem, const MemoryShape& shape, std::byte value) {
  if (shape.is_image) {
    const std::vector<std::byte> pixels(shape.bytes(), value);
    return write(place, mem, shape, {0, pixels.size()}, pixels.data());
  }
  const Handle side = queue(place);
  if (side == 0) return ur::result::error_invalid_queue;
  return finish(runtime_->call(Function::urEnqueueMemBufferFill, {{Field::hQueue, side},
                                                                  {Field::hBuffer, mem},
                                                                  {Field::pPattern, &value},
                                                                  {Field::patternSize, 1},
                                                                  {Field::size, shape.bytes()}}),
                side);
}

Result SideQueues::read(Place place, Handle mem, const MemoryShape& shape, Range range,
                        std::byte* to) {
  if (!shape.is_image) {
    return transfer(Function::urEnqueueMemBufferRead, place, mem, shape, range, to);
  }
  std::vector<std::byte> pixels(shape.bytes());
  const Result result =
      transfer(Function::urEnqueueMemImageRead, place, mem, shape, {}, pixels.data());
  std::copy_n(pixels.begin() + range.begin, range.size(), to);
  return result;
}

Result SideQueues::write(Place place, Handle mem, const MemoryShape& shape, Range range,
                         const std::byte* from) {
  if (!shape.is_image) {
    return transfer(Function::urEnqueueMemBufferWrite, place, mem, shape, range, from);
  }
  std::vector<std::byte> pixels(shape.bytes());
  if (range.size() != pixels.size()) read(place, mem, shape, {0, pixels.size()}, pixels.data());
  std::copy_n(from, range.size(), pixels.begin() + range.begin);
  return transfer(Function::urEnqueueMemImageWrite, place, mem, shape, {}, pixels.data());
}

std::vector<Digest> SideQueues::hash(Place place, Handle mem, Range range) {
  if (range.size() < chunk::size || range.begin % sizeof(std::uint32_t) != 0 ||
      !takes_fast_path(FastPath::device_hash, range.size() >= least_to_hash)) {
    return {};
  }
  const std::lock_guard lock(hashing_mutex_);
  Hashing& hashing = hashing_[place];
  hashing.demand += range.size();
  if (hashing.has_failed ||
      !takes_fast_path(FastPath::device_hash, hashing.demand >= demand_worth_a_build)) {
    return {};
  }
  try {
    if (!hashing.kernel) {
      const Handle side = queue(place);
      if (side == 0) return {};
      const std::shared_ptr<void> held(nullptr, [&](void*) { finish(ur::result::success, side); });
      hashing.kernel = std::make_shared<HashKernel>(*runtime_, place, side);
    }
    return hashing.kernel->hash(mem, range.begin, range.size() / chunk::size);
  } catch (const Error& error) {
    hashing = {.has_failed = true};
    if (fast_path_use(FastPath::device_hash) == FastPathUse::all) {
      tell(format("device memory is read back, and not hashed where it lies: {}", error.what()));
    }
    return {};
  }
}

bool SideQueues::has_hash_kernel(Place place) {
  const std::lock_guard lock(hashing_mutex_);
  const auto found = hashing_.find(place);
  return found != hashing_.end() && found->second.kernel != nullptr;
}

Result SideQueues::transfer(Function function, Place place, Handle mem, const MemoryShape& shape,
                            Range range, const std::byte* host) {
  const Handle side = queue(place);
  if (side == 0) return ur::result::error_invalid_queue;
  Frame frame{};
  const Native arguments(runtime_->release(), function, frame);
  arguments.set({{Field::hQueue, side},
                 {Field::hBuffer, mem},
                 {Field::hImage, mem},
                 {Field::offset, range.begin},
                 {Field::size, range.size()},
                 {Field::pDst, host},
                 {Field::pSrc, host}});
  if (shape.is_image) {
    arguments.child(Field::region)
        .set({{Field::width, shape.pixels[0]},
              {Field::height, shape.pixels[1]},
              {Field::depth, shape.pixels[2]}});
  }
  return finish(runtime_->call(function, frame), side);
}

}  // namespace urr::runtime
