// Cases whose shape the tests of culprits and tolerances rely on.
#include <bit>
#include <cmath>
#include <string>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

constexpr unsigned char numbers_spirv[] = {
#include "numbers.spv.inc"
};

struct Numbers : Session {
  Numbers() { check(urProgramBuild(context, numbers, nullptr)); }

  /// Makes device memory, and launches a kernel that writes it.
  template <typename... Arguments>
  Usm make(const std::string& name, std::size_t words, const Arguments&... arguments) const {
    Usm out = allocate(UR_USM_TYPE_DEVICE, words);
    const Kernel kernel = make_kernel(name.c_str(), numbers);
    set_arguments(kernel, out, arguments...);
    launch(queue, kernel, count);
    return out;
  }

  Program numbers = make_program(numbers_spirv);
};

/// Each has memory of its own, and only the last result is read.
URR_CASE(chain_of_twelve_kernels, special) {
  const Numbers session;
  std::vector<Usm> stages;
  stages.push_back(session.allocate(UR_USM_TYPE_DEVICE, count));
  fill(session.queue, stages.back(), 1);
  Word expected = 1;
  for (Word stage = 1; stage <= 12; ++stage) {
    stages.push_back(session.make("stage" + std::to_string(stage), count, stages.back()));
    expected = expected * 3 + stage;
  }
  expect_all(session.read(stages.back()), expected);
}

/// The launches write f32, f64, f16, {f32, i32}, and floats as integers.
URR_CASE(numbers_of_each_type, special) {
  const Numbers session;
  const Usm floats = session.make("ramp", count);
  const Usm doubles = session.make("widen", 2 * count, floats);
  const Usm halves = session.make("narrow", count / 2, floats);
  const Usm items = session.make("label", 2 * count, floats);
  const Usm packed = session.make("pack", count);
  expect(std::bit_cast<float>(session.read(floats)[1]) == 2.5F);
  for (const Usm* other : {&doubles, &halves, &items, &packed})
    expect(session.read(*other)[3] != 0);
}

URR_CASE(large_and_small_members, special) {
  const Numbers session;
  expect(std::bit_cast<float>(session.read(session.make("place", 3 * std::size_t{count}))[5]) == 1);
}

/// One allocation holds integers from the host, and then a kernel's floats.
URR_CASE(integers_below_floats, special) {
  const Numbers session;
  const Usm arena = session.allocate(UR_USM_TYPE_DEVICE, 2 * std::size_t{count});
  fill(session.queue, arena, 42);
  const Kernel ramp = session.make_kernel("ramp", session.numbers);
  set_arguments(ramp, &arena[count]);
  launch(session.queue, ramp, count);
  expect_value(session.read(arena)[0], 42);
}

/// The floats reach the host through another allocation, and in rows of 16.
URR_CASE(floats_copied_in_rows, special) {
  const Numbers session;
  const Usm floats = session.make("ramp", count);
  const Usm other = session.allocate(UR_USM_TYPE_DEVICE, count);
  constexpr std::size_t row = 8 * sizeof(Word);
  check(urEnqueueUSMMemcpy2D(session.queue, true, other.data(), row, floats.data(), row, row,
                             count / 8, 0, nullptr, nullptr));
  expect(std::bit_cast<float>(session.read(other)[1]) == 2.5F);
}

/// The third launch takes the root of a negative number, and the fourth passes the NaN on.
URR_CASE(root_of_a_negative_number, special) {
  const Numbers session;
  const Usm floats = session.make("ramp", count);
  const Usm first = session.make("root", count, floats, 0.F);
  const Usm second = session.make("root", count, first, 1.3F);
  const Usm third = session.make("root", count, second, 0.F);
  expect(std::isnan(std::bit_cast<float>(session.read(third)[0])));
}

/// Which work-item gets which ticket is up to the device. The second result has no atomics.
URR_CASE(tickets_from_a_counter, special) {
  const Numbers session;
  const Usm counter = session.allocate(UR_USM_TYPE_DEVICE, 1);
  fill(session.queue, counter, 0);
  const Usm tickets = session.make("take_ticket", count, counter);
  const Usm packed = session.make("pack", count);
  expect(session.read(tickets)[0] < count && session.read(packed)[0] != 0);
}

URR_CASE(floats_added_atomically, special) {
  const Numbers session;
  expect(std::bit_cast<float>(session.read(session.make("add_up", count))[0]) >= 1.5F);
}

}  // namespace
}  // namespace urr::programs
