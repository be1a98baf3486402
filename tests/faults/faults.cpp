#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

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

void finish(const Call& call) {
  call.runtime.call(Function::urQueueFinish, {{Field::hQueue, call.arguments.get(Field::hQueue)}});
}

/// Changes a number in USM, once the call's queue is idle.
template <typename T, typename Change>
void change_usm(const Call& call, Address address, const Change& change) {
  T value{};
  const auto copy = [&](Address to, Address from) {
    call.runtime.call(Function::urEnqueueUSMMemcpy,
                      {{Field::hQueue, call.arguments.get(Field::hQueue)},
                       {Field::blocking, true},
                       {Field::pDst, to},
                       {Field::pSrc, from},
                       {Field::size, sizeof value}});
  };
  finish(call);
  copy(address_of(&value), address);
  value = change(value);
  copy(address, address_of(&value));
}

std::byte flipped(std::byte value) {
  return value ^ std::byte{1};
}

/// Moves each by an ulp, and scales one.
template <int PerMille>
std::array<float, 96> rounded(std::array<float, 96> values) {
  for (float& value : values) value = std::nextafter(value, INFINITY);
  values[11] *= PerMille / 1000.F;
  return values;
}

/// After a launch, changes a number at an offset from the kernel's pointer argument of that index.
template <typename T>
Fault change_argument(std::uint32_t index, std::uint64_t offset, T (*change)(T)) {
  const auto pointers = std::make_shared<std::map<Handle, Address>>();
  return {.applies_to = is_launch,
          .after =
              [=](Call& call) {
                change_usm<T>(call, pointers->at(call.arguments.get(Field::hKernel)) + offset,
                              change);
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

/// A driver's LLVM may have a handler that returns, for a real fault to come again.
void crash(Call& /*call*/) {
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

void write_past_first_row(Call& call) {
  change_usm<std::byte>(call, call.arguments.get(Field::pDst) + call.arguments.get(Field::width),
                        flipped);
}

std::byte* answer_of(const Call& call) {
  return pointer_to(call.arguments.get(Field::pPropValue));
}

/// The first command whose end is asked for seems to have taken 100 s longer.
Fault late_first_launch() {
  return {.applies_to =
              [seen = std::make_shared<bool>()](const Call& call) {
                return call.function == Function::urEventGetProfilingInfo &&
                       call.arguments.get(Field::propName) == ur::profiling_info::command_end &&
                       !std::exchange(*seen, true);
              },
          .after =
              [](Call& call) {
                store(answer_of(call), load<std::uint64_t>(answer_of(call)) + 100'000'000'000);
              }};
}

}  // namespace

Result only_keep_order(Call& call) {
  const Native& given = call.arguments;
  return call.runtime.call(Function::urEnqueueEventsWait,
                           {{Field::hQueue, given.get(Field::hQueue)},
                            {Field::numEventsInWaitList, given.get(Field::numEventsInWaitList)},
                            {Field::phEventWaitList, given.get(Field::phEventWaitList)},
                            {Field::phEvent, given.get(Field::phEvent)}});
}

void halve_range(Call& call) {
  static std::size_t half = 0;
  half = call.arguments.pointee(Field::pGlobalWorkSize) / 2;
  call.arguments.set({{Field::pGlobalWorkSize, &half}, {Field::pLocalWorkSize, 0}});
}

std::optional<Fault> make_fault(std::string_view name) {
  constexpr Result unsupported = ur::result::error_unsupported_feature;
  const std::map<std::string_view, Fault> faults{
      {"skip-launch", {.applies_to = is_launch, .replace = only_keep_order}},
      {"half-launch", {.applies_to = is_launch, .before = halve_range}},
      {"corrupt-output", change_argument(0, 41, flipped)},
      // The lowest bit of a number of any size, and then of the word after it.
      {"nudge-output", change_argument(0, 40, flipped)},
      {"nudge-next-output", change_argument(0, 44, flipped)},
      {"scale-output", change_argument<float>(0, 40, [](float value) { return value * 1.01F; })},
      {"nudge-before-output", change_argument(0, -4, flipped)},
      {"wrong-and-noisy-output",
       change_argument<float>(
           0, 40, [](float) { return 7 + static_cast<float>(getpid() % 1000) * 1e-6F; })},
      {"round-outputs", change_argument(0, 0, rounded<1000>)},
      {"round-outputs-and-scale-one", change_argument(0, 0, rounded<1010>)},
      {"nan-output", change_argument<float>(0, 40, [](float) { return NAN; })},
      {"random-output", change_argument<int>(0, 40, [](int) { return 1000 + getpid(); })},
      {"late-first-launch", late_first_launch()},
      {"later-features", later_features()},
      {"corrupt-input", change_argument(1, 0, flipped)},
      {"corrupt-download",
       {.applies_to = calls_to(Function::urEnqueueMemBufferRead), .after = corrupt_download}},

      {"corrupt-padding",
       {.applies_to = calls_to(Function::urEnqueueUSMMemcpy2D), .after = write_past_first_row}},
      {"crash", {.applies_to = is_launch, .before = crash}},
      {"hang", {.applies_to = is_launch, .before = [](Call&) { sleep(3600); }}},
      {"lose-device",
       {.applies_to = is_launch, .replace = fail_with(ur::result::error_device_lost)}},
      {"no-memory",
       {.applies_to = calls_to(Function::urUSMDeviceAlloc),
        .replace = fail_with(ur::result::error_out_of_device_memory)}},
      {"no-compiler",
       {.applies_to = calls_to(Function::urProgramBuild),
        .replace = fail_with(ur::result::error_compiler_not_available)}},
      {"no-command-buffers",
       {.applies_to = calls_to(Function::urCommandBufferCreateExp),
        .replace = fail_with(unsupported)}},
      {"no-2d-copies",
       {.applies_to = calls_to(Function::urEnqueueUSMMemcpy2D), .replace = fail_with(unsupported)}},
      {"no-variable-reads",
       {.applies_to = calls_to(Function::urEnqueueDeviceGlobalVariableRead),
        .replace = fail_with(unsupported)}},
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
  return found != faults.end() ? std::optional(found->second) : make_hashing_fault(name);
}

}  // namespace urr::faults
