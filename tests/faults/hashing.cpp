// Faults in memory that is large enough to be hashed on the device, and in that hashing itself.
#include <algorithm>
#include <map>
#include <memory>

#include "runtime/chunk_hash.hpp"
#include "support/format.hpp"
#include "support/system.hpp"
#include "tests/faults/fault.hpp"

namespace urr::faults {
namespace {

constexpr std::uint64_t chunk_size = runtime::chunk::size;
/// Of urr's hash kernel, before it is trusted.
constexpr int test_launches = 2;

bool is_hashing(const Call& call) {
  if (info(call.function).role != Role::launch) return false;
  return call.runtime
      .query_text(Function::urKernelGetInfo, {{Field::hKernel, call.arguments.get(Field::hKernel)},
                                              {Field::propName, ur::kernel_info::function_name}})
      .starts_with("urr_hash_");
}

/// Spares the first launches.
auto is_hashing_after(int launches) {
  return [launches, seen = std::make_shared<int>()](const Call& call) {
    return is_hashing(call) && ++*seen > launches;
  };
}

struct Memory {
  Handle mem = 0;
  Address usm = 0;
};

/// Changes the chunks 3 and 4 of a kernel's first argument, after a launch.
Fault change_chunks(void (*change)(std::span<std::byte>)) {
  const auto arguments = std::make_shared<std::map<Handle, Memory>>();
  const auto after = [=](Call& call) {
    const Memory memory = arguments->at(call.arguments.get(Field::hKernel));
    const Handle queue = call.arguments.get(Field::hQueue);
    constexpr std::uint64_t offset = 3 * chunk_size;
    std::vector<std::byte> bytes(2 * chunk_size);
    const auto move = [&](Function on_buffer, Address to, Address from) {
      call.runtime.call(Function::urQueueFinish, {{Field::hQueue, queue}});
      call.runtime.call(memory.mem != 0 ? on_buffer : Function::urEnqueueUSMMemcpy,
                        {{Field::hQueue, queue},
                         {Field::hBuffer, memory.mem},
                         {Field::offset, offset},
                         {Field::size, bytes.size()},
                         {Field::pDst, to},
                         {Field::pSrc, from}});
      call.runtime.call(Function::urQueueFinish, {{Field::hQueue, queue}});
    };
    move(Function::urEnqueueMemBufferRead, address_of(bytes.data()), memory.usm + offset);
    change(bytes);
    move(Function::urEnqueueMemBufferWrite, memory.usm + offset, address_of(bytes.data()));
  };
  const auto watch = [=](const Call& call) {
    const Native& given = call.arguments;
    if (info(call.function).role != Role::set_argument || given.get(Field::argIndex) != 0) return;
    (*arguments)[given.get(Field::hKernel)] = {given.get(Field::hArgValue),
                                               given.get(Field::pArgValue)};
  };
  return {.applies_to = is_launch, .after = after, .watch = watch};
}

/// The hash kernel's launches cover only the first chunk.
void shorten(Call& call) {
  call.arguments.set({Field::pGlobalWorkSize, call.arguments.get(Field::pLocalWorkSize)});
}

/// Tells the size of every read of a buffer, and of every copy to memory that is not USM.
void log_read(const Call& call) {
  const Native& given = call.arguments;
  bool reads = call.function == Function::urEnqueueMemBufferRead;
  if (call.function == Function::urEnqueueUSMMemcpy) {
    const auto context = call.runtime.query<Handle>(
        Function::urQueueGetInfo,
        {{Field::hQueue, given.get(Field::hQueue)}, {Field::propName, ur::queue_info::context}});
    reads = call.runtime.query<std::uint32_t>(Function::urUSMGetMemAllocInfo,
                                              {{Field::hContext, context.value_or(0)},
                                               {Field::pMem, given.get(Field::pDst)},
                                               {Field::propName, ur::usm_alloc_info::type}}) !=
            ur::usm_type::device;
  }
  if (reads) tell(format("read back {}", given.get(Field::size)));
}

}  // namespace

bool is_launch(const Call& call) {
  return info(call.function).role == Role::launch && !is_hashing(call);
}

std::optional<Fault> make_hashing_fault(std::string_view name) {
  const auto fail = [](Call&) -> Result { return ur::result::error_out_of_resources; };
  const std::map<std::string_view, Fault> faults{
      {"flip-far-bit",
       change_chunks([](std::span<std::byte> two) { two[70'001] ^= std::byte{4}; })},
      {"swap-chunks", change_chunks([](std::span<std::byte> two) {
         std::ranges::swap_ranges(two.first(chunk_size), two.last(chunk_size));
       })},
      {"hash-never-runs", {.applies_to = is_hashing, .replace = only_keep_order}},
      // These come once it has passed its test, and has left results that were right at the time.
      {"hash-stalls",
       {.applies_to = is_hashing_after(test_launches + 2), .replace = only_keep_order}},
      {"hash-stops-short", {.applies_to = is_hashing_after(test_launches + 2), .before = shorten}},
      {"hash-fails", {.applies_to = is_hashing_after(test_launches + 2), .replace = fail}},
      {"log-reads", {.applies_to = [](const Call&) { return false; }, .watch = log_read}},
  };
  const auto found = faults.find(name);
  return found != faults.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace urr::faults
