// check_benchmark [COMMANDS [SHAPE]]: times "urr check" against reading the same trace, on made-up
// traces of shapes that are hard for it, and at a quarter of their length. Exits 1 on a miss.
#include <sys/mman.h>

#include <ctime>
#include <random>

#include "analysis/check.hpp"
#include "support/format.hpp"
#include "tests/check/author.hpp"
#include "trace/cursor.hpp"

namespace urr::tests {
namespace {

constexpr double most_times_reading = 10;
/// Of the time for each command, from a quarter of the length to all of it.
constexpr double most_growth = 1.75;
constexpr int rounds = 5;

// None of these waits unless it says so, so that no use can be forgotten for having finished.

void in_order(Author& run, std::size_t commands) {
  const Handle queue = run.queue(true);
  const std::array data{run.allocate(4096), run.allocate(4096)};
  for (std::size_t step = 0; step < commands; ++step) {
    run.release(run.launch(queue, "triple", 1024, {data[step % 2], data[1 - step % 2]}));
  }
}

void waits(Author& run, std::size_t commands) {
  const Handle queue = run.queue(false);
  const Address data = run.allocate(4096);
  for (std::size_t step = 0; step < commands; ++step) {
    const Handle done = run.launch(queue, "add", 1024, {data, step});
    run.wait({done});
    run.release(done);
  }
}

void unordered_slices(Author& run, std::size_t commands) {
  const Handle queue = run.queue(false);
  const Address data = run.allocate(64 * commands);
  for (std::size_t step = 0; step < commands; ++step) {
    run.release(run.launch(queue, "add_from", 16, {data, 16 * (step * 7919 % commands)}));
  }
}

void barriers(Author& run, std::size_t commands) {
  const Handle queue = run.queue(false);
  const std::array data{run.allocate(64'000), run.allocate(64'000)};
  for (std::size_t step = 0; step < commands; ++step) {
    // Each reads all that the round before wrote, and then writes its own part.
    const std::size_t side = step / 1000 % 2;
    if (step % 1000 == 0) run.release(run.barrier(queue));
    run.release(run.launch(queue, "gather", 16, {data[side] + step % 1000 * 64, data[1 - side]}));
  }
}

/// Each command follows one on a queue chosen at random, so every queue comes to depend on all.
template <int Count>
void many_queues(Author& run, std::size_t commands) {
  std::vector<Handle> queues;
  std::vector<Address> data;
  for (int index = 0; index < Count; ++index) {
    queues.push_back(run.queue(true));
    data.push_back(run.allocate(4096));
  }
  std::vector<Events> last(data.size());
  std::minstd_rand random;
  for (std::size_t step = 0; step < commands; ++step) {
    const std::size_t index = random() % data.size();
    const Handle done =
        run.launch(queues[random() % queues.size()], "add", 1024, {data[index], 1}, last[index]);
    for (const Handle event : std::exchange(last[index], {done})) run.release(event);
  }
}

void many_allocations(Author& run, std::size_t commands) {
  const Handle queue = run.queue(false);
  const Address table = run.allocate(64);
  for (std::size_t step = 0; step < commands; ++step) {
    const Address own = run.allocate(64);
    run.call(Function::urEventRelease,
             {{Field::hEvent, run.launch(queue, "triple", 16, {own, table})}});
  }
}

void copies(Author& run, std::size_t commands) {
  const std::array queues{run.queue(true), run.queue(true)};
  const Address data = run.allocate(64 * commands);
  for (std::size_t step = 0; step < commands; step += 2) {
    const Address host = 0x5500'0000'0000 + 64 * step;
    const Handle uploaded = run.copy(queues[0], data + 64 * step, host, 64);
    run.release(run.copy(queues[1], host, data + 64 * step, 64, {uploaded}));
    run.release(uploaded);
  }
}

void all_racing(Author& run, std::size_t commands) {
  const Handle queue = run.queue(false);
  const Address data = run.allocate(4096);
  for (std::size_t step = 0; step < commands; ++step) {
    run.release(run.launch(queue, "add", 1024, {data, 1}));
  }
}

struct Shape {
  std::string_view name;
  void (*write)(Author&, std::size_t);
  bool has_races = false;
};

template <typename Work>
double cpu_seconds(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

/// The medians of reading and of checking.
std::pair<double, double> measure(const Shape& shape, std::size_t commands) {
  const Descriptor file(memfd_create("trace", 0));
  const std::string path = format("/proc/self/fd/{}", file.get());
  Author run(path);
  shape.write(run, commands);
  run.end();
  std::array<double, rounds> reading{};
  std::array<double, rounds> checking{};
  for (int round = 0; round < rounds; ++round) {
    trace::Reader reader(path);
    reading[round] = cpu_seconds([&] {
      for (trace::Cursor cursor(reader); cursor.next();) {
      }
    });
    checking[round] = cpu_seconds([&] {
      if (analysis::check(reader).has_errors() != shape.has_races) {
        throw Error("{} got the wrong verdict", shape.name);
      }
    });
  }
  std::ranges::sort(reading);
  std::ranges::sort(checking);
  return {reading[rounds / 2], checking[rounds / 2]};
}

int run_benchmark(std::size_t commands, std::string_view only) {
  constexpr std::array shapes = {Shape{"in_order", in_order},
                                 Shape{"waits", waits},
                                 Shape{"unordered_slices", unordered_slices},
                                 Shape{"barriers", barriers},
                                 Shape{"100_queues", many_queues<100>},
                                 Shape{"1000_queues", many_queues<1000>},
                                 Shape{"many_allocations", many_allocations},
                                 Shape{"copies", copies},
                                 Shape{"all_racing", all_racing, true}};
  bool has_missed = false;
  std::printf("%-18s %9s %9s %7s %7s\n", "shape", "read, s", "check, s", "ratio", "growth");
  for (const Shape& shape : shapes) {
    if (!only.empty() && only != shape.name) continue;
    const double quarter = measure(shape, commands / 4).second;
    const auto [reading, checking] = measure(shape, commands);
    const double growth = checking / (4 * quarter);
    const bool misses = checking >= most_times_reading * reading || growth > most_growth;
    has_missed = has_missed || misses;
    std::printf("%-18s %9.2f %9.2f %7.1f %7.2f%s\n", std::string(shape.name).c_str(), reading,
                checking, checking / reading, growth, misses ? "  MISSED" : "");
    std::fflush(stdout);
  }
  return has_missed ? 1 : 0;
}

}  // namespace
}  // namespace urr::tests

int main(int argc, char** argv) try {
  return urr::tests::run_benchmark(argc > 1 ? std::stoul(argv[1]) : 1'000'000,
                                   argc > 2 ? argv[2] : "");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
