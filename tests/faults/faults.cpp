#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>

#include "tests/faults/fault.hpp"

namespace urr::faults {
namespace {

auto calls_to(Function function) {
  return [function](const Call& call) { return call.function == function; };
}

auto asks_device_for(std::uint32_t property) {
  return [property](const Call& call) {
    return call.function == Function::urDeviceGetInfo &&
           call.arguments.get(Field::propName) == property &&
           call.arguments.get(Field::pPropValue) != 0;
  };
}

auto fail_with(Result result) {
  return [result](Call&) { return result; };
}

bool is_launch(const Call& call) {
  return info(call.function).role == Role::launch;
}

Result only_keep_order(Call& call) {
  const Native& given = call.arguments;
  return call.runtime.call(Function::urEnqueueEventsWait,
                           {{Field::hQueue, given.get(Field::hQueue)},
                            {Field::numEventsInWaitList, given.get(Field::numEventsInWaitList)},
                            {Field::phEventWaitList, given.get(Field::phEventWaitList)},
                            {Field::phEvent, given.get(Field::phEvent)}});
}

void finish(const Call& call) {
  call.runtime.call(Function::urQueueFinish, {{Field::hQueue, call.arguments.get(Field::hQueue)}});
}

void flip_usm_byte(const Call& call, Address address) {
  std::byte value{};
  const auto copy = [&](Address to, Address from) {
    call.runtime.call(Function::urEnqueueUSMMemcpy,
                      {{Field::hQueue, call.arguments.get(Field::hQueue)},
                       {Field::blocking, true},
                       {Field::pDst, to},
                       {Field::pSrc, from},
                       {Field::size, 1}});
  };
  finish(call);
  copy(address_of(&value), address);
  value ^= std::byte{1};
  copy(address, address_of(&value));
}

/// After a launch, changes a byte at an offset from the kernel's pointer argument of that index.
Fault corrupt_argument(std::uint32_t index, std::uint64_t offset) {
  const auto pointers = std::make_shared<std::map<Handle, Address>>();
  return {.applies_to = is_launch,
          .after =
              [=](Call& call) {
                flip_usm_byte(call, pointers->at(call.arguments.get(Field::hKernel)) + offset);
              },
          .watch =
              [=](const Call& call) {
                const Native& given = call.arguments;
                if (call.function == Function::urKernelSetArgPointer &&
                    given.get(Field::argIndex) == index) {
                  (*pointers)[given.get(Field::hKernel)] = given.get(Field::pArgValue);
                }
              }};
}

void corrupt_download(Call& call) {
  finish(call);
  pointer_to(call.arguments.get(Field::pDst))[5] ^= std::byte{0x80};
}

/// No fault: it adds a rectangle that was read without padding to the file that URR_TEST_SAVED
/// names.
void save_download(Call& call) {
  finish(call);
  const Native region = call.arguments.child(Field::region);
  const auto size = region.get(Field::width) * region.get(Field::height) * region.get(Field::depth);
  const char* path = std::getenv("URR_TEST_SAVED");
  std::ofstream(path != nullptr ? path : "saved", std::ios::binary | std::ios::app)
      .write(pointer_to<char>(call.arguments.get(Field::pDst)), static_cast<std::streamsize>(size));
}

void write_past_first_row(Call& call) {
  flip_usm_byte(call, call.arguments.get(Field::pDst) + call.arguments.get(Field::width));
}

std::byte* answer_of(const Call& call) {
  return pointer_to(call.arguments.get(Field::pPropValue));
}

}  // namespace

std::optional<Fault> make_fault(std::string_view name) {
  constexpr Result unsupported = ur::result::error_unsupported_feature;
  const std::map<std::string_view, Fault> faults{
      {"skip-launch", {.applies_to = is_launch, .replace = only_keep_order}},
      {"corrupt-output", corrupt_argument(0, 41)},
      {"corrupt-input", corrupt_argument(1, 0)},
      {"corrupt-download",
       {.applies_to = calls_to(Function::urEnqueueMemBufferRead), .after = corrupt_download}},
      {"save-downloads",
       {.applies_to = calls_to(Function::urEnqueueMemBufferReadRect), .after = save_download}},
      {"corrupt-padding",
       {.applies_to = calls_to(Function::urEnqueueUSMMemcpy2D), .after = write_past_first_row}},
      {"crash", {.applies_to = is_launch, .before = [](Call&) { std::raise(SIGSEGV); }}},
      {"hang", {.applies_to = is_launch, .before = [](Call&) { sleep(3600); }}},
      {"lose-device",
       {.applies_to = is_launch, .replace = fail_with(ur::result::error_device_lost)}},
      {"no-memory",
       {.applies_to = calls_to(Function::urUSMDeviceAlloc),
        .replace = fail_with(ur::result::error_out_of_device_memory)}},
      {"no-command-buffers",
       {.applies_to = calls_to(Function::urCommandBufferCreateExp),
        .replace = fail_with(unsupported)}},
      {"no-2d-copies",
       {.applies_to = calls_to(Function::urEnqueueUSMMemcpy2D), .replace = fail_with(unsupported)}},
      {"no-sub-devices",
       {.applies_to = calls_to(Function::urDevicePartition), .replace = fail_with(unsupported)}},
      {"other-device",
       {.applies_to = asks_device_for(ur::device_info::name),
        .after = [](Call& call) { *answer_of(call) = std::byte{'?'}; }}},
      {"no-concurrent-access",
       {.applies_to = asks_device_for(ur::device_info::usm_single_shared_support),
        .after =
            [](Call& call) {
              store(answer_of(call), ur::device_usm_access_capability_flag::access);
            }}},
  };
  const auto found = faults.find(name);
  return found != faults.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace urr::faults
