// Cases whose shape the tests of the recorder and of verdicts rely on.
#include <unistd.h>

#include <algorithm>
#include <random>

#include "tests/programs/bare/session.hpp"

namespace urr::programs {
namespace {

constexpr std::size_t count = 256;

/// Launches iota, add, twice, add and twice, and reads only the end result.
URR_CASE(chain_on_device_memory, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  session.run("iota", count, data, 0);
  for (int round = 0; round < 2; ++round) {
    session.run("add", count, data, 1);
    session.run("twice", count, data);
  }
  expect_each(session.read(data), [](Word i) { return 4 * i + 6; });
}

/// Some seconds of short kernels, and then an upload of many pages, with no wait between them.
URR_CASE(upload_behind_backlog, special) {
  static constexpr unsigned char spirv[] = {
#include "churning.spv.inc"
  };
  const Session session;
  const Program program = session.make_program(spirv);
  check(urProgramBuild(session.context, program, nullptr));
  const Kernel churn = session.make_kernel("churn", program);
  const Words words = counting(1 << 16);
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, words.size());
  const Usm rounds = session.allocate(UR_USM_TYPE_DEVICE, 1);
  session.run("iota", 1, rounds, 256);
  set_arguments(churn, data, rounds);
  for (int round = 0; round < 80; ++round) launch(session.queue, churn, 1);
  copy(session.queue, data.data(), words.data(), words.size());
  expect_each(session.read(data), [](Word i) { return i; });
}

URR_CASE(same_values_written_again, match) {
  const Session session;
  for (const auto type : {UR_USM_TYPE_DEVICE, UR_USM_TYPE_SHARED}) {
    const Usm data = session.allocate(type, count);
    for (int round = 0; round < 2; ++round) session.run("iota", count, data, 5);
    expect_each(session.read(data), [](Word i) { return i + 5; });
  }
}

URR_CASE(blend_on_shared_memory, match) {
  const Session session;
  const Usm out = session.allocate(UR_USM_TYPE_SHARED, count);
  const Usm in = session.allocate(UR_USM_TYPE_SHARED, count);
  std::ranges::fill(out, 1);
  std::ranges::fill(in, 2);
  session.run("blend", count, out, in, 3);
  session.finish();
  expect_all(out, 36);
}

/// The second half is never written, yet read back.
URR_CASE(half_written_download, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 2 * count);
  session.run("iota", count, data, 0x01010101);
  const Words found = session.read(data);
  expect_each(std::span(found).first(count), [](Word i) { return i + 0x01010101; });
}

URR_CASE(padded_download, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  session.run("iota", count, data, 0);
  Words found(16 * 20, 9);
  check(urEnqueueUSMMemcpy2D(session.queue, true, found.data(), 20 * sizeof(Word), data.data(),
                             16 * sizeof(Word), 16 * sizeof(Word), 16, 0, nullptr, nullptr));
  expect_each(found, [](Word i) { return i % 20 < 16 ? i / 20 * 16 + i % 20 : 9; });
}

/// Uploads the same 20 MiB of noise four times, which takes several notes each time.
URR_CASE(same_noise_uploaded_again, match) {
  const Session session;
  Words noise(5 << 20);
  std::ranges::generate(noise, std::mt19937(getpid()));
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, noise.size());
  for (int round = 0; round < 4; ++round)
    copy(session.queue, data.data(), noise.data(), noise.size());
  session.run("iota", 1, data, ~noise[0]);
  noise[0] = ~noise[0];
  expect(session.read(data) == noise);
}

/// Enough launches without a wait that the recorder must collect them by itself.
URR_CASE(thousands_of_launches_without_a_wait, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 1);
  const Kernel add = session.make_kernel("add");
  set_arguments(add, data, 1);
  fill(session.queue, data, 0);
  for (int round = 0; round < 20000; ++round) launch(session.queue, add, 1);
  expect_value(session.read(data)[0], 20000);
}

URR_CASE(nothing_read_back, special) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  session.run("iota", count, data, 0);
  session.finish();
}

}  // namespace
}  // namespace urr::programs
