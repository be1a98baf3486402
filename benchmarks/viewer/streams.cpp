// The program whose traces run.py opens: streams CALLS
// Each of four threads uploads on one queue, runs two kernels on another and downloads on a third.
#include <array>
#include <cstdio>
#include <string>
#include <thread>

#include "tests/programs/bare/session.hpp"

namespace {

using namespace urr::programs;

constexpr std::size_t threads = 4;
constexpr std::size_t words = 16;
/// Four commands, three arguments, three releases and one wait.
constexpr std::size_t calls_in_a_round = 11;

bool stream(const Session& session, std::size_t rounds) {
  const Queue up = session.make_queue();
  const Queue compute = session.make_queue();
  const Queue down = session.make_queue();
  const Kernel add = session.make_kernel("add");
  const Kernel twice = session.make_kernel("twice");
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, words);
  const Words input(words, 1);
  Words output(words);
  for (Word round = 0; round < rounds; ++round) {
    std::array<Event, 3> done;
    copy(up, data.data(), input.data(), words, {}, done[0].out());
    set_arguments(add, data, round);
    launch(compute, add, words, {done[0]});
    set_arguments(twice, data);
    launch(compute, twice, words, {}, done[1].out());
    copy(down, output.data(), data.data(), words, {done[1]}, done[2].out());
    check(urEventWait(1, done[2].list()));
    if (output.back() != 2 * (1 + round)) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: streams CALLS\n");
    return 2;
  }
  const std::size_t rounds = std::stoull(argv[1]) / (threads * calls_in_a_round) + 1;
  const Session session;
  std::array<bool, threads> is_right{};
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (bool& result : is_right) workers.emplace_back([&] { result = stream(session, rounds); });
  }
  return is_right == std::array{true, true, true, true} ? 0 : 1;
}
