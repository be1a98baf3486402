// What the GPU benchmark times beside benchmarks/costs/workloads: gpu_workloads NAME COUNT MIB
// Each prints the seconds that its loop took, and exits 1 if the result is wrong.
#include <zstd.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <map>
#include <random>
#include <thread>

#include "tests/programs/bare/session.hpp"

namespace urr::programs {
namespace {

/// One round comes first, untimed. Each must have ended when it returns.
template <typename Round>
void time_rounds(Word count, const Round& round) {
  round(0);
  const auto start = std::chrono::steady_clock::now();
  for (Word index = 1; index <= count; ++index) round(index);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("seconds %.6f\n", taken.count());
}

/// Readings of a 12-bit instrument, which zstd shrinks to a little over half.
Words readings(std::size_t words) {
  Words floats(words);
  std::mt19937 random(words);
  for (Word& word : floats) word = std::bit_cast<Word>(static_cast<float>(random() % 4096) / 16);
  return floats;
}

void upload(const Session& session, const Usm& to, const Word* from) {
  copy(session.queue, to.data(), from, to.size());
  session.finish();
}

void pinned_uploads(Word count, std::size_t words) {
  const Session session;
  const Usm host = session.allocate(UR_USM_TYPE_HOST, words);
  const Usm device = session.allocate(UR_USM_TYPE_DEVICE, words);
  std::ranges::copy(counting(words), host.begin());
  time_rounds(count, [&](Word) { upload(session, device, host.data()); });
  expect_all(session.read(device.last(1)), words - 1);
}

/// Every page is new each time.
void float_uploads(Word count, std::size_t words) {
  const Session session;
  const Usm device = session.allocate(UR_USM_TYPE_DEVICE, words);
  Words floats = readings(words);
  time_rounds(count, [&](Word round) {
    if (round == 0) {
      fill(session.queue, device, 0);
      return session.finish();
    }
    for (std::size_t at = 0; at < words; at += 1024) ++floats[at];
    upload(session, device, floats.data());
  });
  expect_all(session.read(device.first(1)), floats[0]);
}

/// What zstd alone takes for the same floats, on all cores and with no device.
void float_unpacking(Word count, std::size_t words) {
  constexpr std::size_t frame_words = 1 << 18;
  const Words floats = readings(words);
  std::vector<std::vector<char>> frames;
  for (std::size_t at = 0; at + frame_words <= words; at += frame_words) {
    auto& frame = frames.emplace_back(ZSTD_compressBound(4 * frame_words));
    frame.resize(ZSTD_compress(frame.data(), frame.size(), &floats[at], 4 * frame_words, 1));
  }
  std::atomic<bool> has_failed = false;
  time_rounds(1, [&](Word round) {
    const std::size_t total = frames.size() * (round == 0 ? 1 : count);
    std::atomic<std::size_t> next = 0;
    const auto unpack = [&] {
      const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                         ZSTD_freeDCtx);
      Words out(frame_words);
      for (std::size_t index = next++; index < total; index = next++) {
        const std::vector<char>& frame = frames[index % frames.size()];
        if (ZSTD_decompressDCtx(context.get(), out.data(), 4 * frame_words, frame.data(),
                                frame.size()) != 4 * frame_words) {
          has_failed = true;
        }
      }
    };
    std::vector<std::jthread> threads(std::thread::hardware_concurrency());
    for (std::jthread& thread : threads) thread = std::jthread(unpack);
  });
  if (has_failed) throw std::runtime_error("a frame did not unpack");
}

/// Each launch is given all of the memory, and changes one of so many parts.
template <std::size_t Parts>
void changes(Word count, std::size_t words) {
  const Session session;
  const Usm memory = session.allocate(UR_USM_TYPE_DEVICE, words);
  session.run("iota", words, memory, Word{0});
  const std::size_t size = words / Parts;
  const Kernel add = session.make_kernel("add");
  set_arguments(add, memory, Word{1});
  time_rounds(count, [&](Word round) {
    const std::size_t start = round % Parts * size;
    check(urEnqueueKernelLaunch(session.queue, add, 1, &start, &size, nullptr, 0, nullptr, 0,
                                nullptr, nullptr));
    session.finish();
  });
  expect_all(session.read(memory.first(1)), count / Parts + 1);
}

}  // namespace
}  // namespace urr::programs

int main(int argc, char** argv) try {
  using namespace urr::programs;
  const std::map<std::string, void (*)(Word, std::size_t)> workloads{
      {"pinned-uploads", pinned_uploads},
      {"float-uploads", float_uploads},
      {"float-unpacking", float_unpacking},
      {"patches", changes<256>},
      {"rewrites", changes<1>}};
  const auto chosen = workloads.find(argc == 4 ? argv[1] : "");
  if (chosen == workloads.end()) {
    std::fputs("usage: gpu_workloads NAME COUNT MIB, with one of these names:\n", stderr);
    for (const auto& [name, workload] : workloads) std::fprintf(stderr, "  %s\n", name.c_str());
    return 2;
  }
  chosen->second(std::stoul(argv[2]), (std::stoul(argv[3]) << 20) / sizeof(Word));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_workloads: %s\n", error.what());
  return 1;
}
