// How fast a trace can be read. It prints "seconds S count N".
//
//   reading calls TRACE     unpacks and verifies every record, on one thread; counts the calls
//   reading data TRACE      checks and unpacks every data frame once, on all cores, each thread
//                           into a buffer of its own; counts the unpacked bytes
//   reading staged TRACE    the same, but the threads share 64 MiB, as uploads must
#include <atomic>
#include <cstdio>
#include <latch>
#include <thread>

#include "support/workers.hpp"
#include "trace/cursor.hpp"

namespace {

using namespace urr;

void report(std::uint64_t start, std::uint64_t count) {
  const double seconds = static_cast<double>(now() - start) / 1e9;
  std::puts(format("seconds {:.6f} count {}", seconds, count).c_str());
}

void read_calls(const std::string& path) {
  const std::uint64_t start = now();
  trace::Reader reader(path, trace::Checking::index);
  std::uint64_t calls = 0;
  trace::Cursor cursor(reader);
  while (cursor.next()) calls += cursor.call() != nullptr ? 1 : 0;
  if (calls != reader.summary().calls()) throw Error("{} is damaged: {}", path, cursor.damage());
  report(start, calls);
}

void read_data(const std::string& path, std::uint64_t shared_room) {
  const trace::Reader reader(path, trace::Checking::all);
  if (!reader.is_complete()) throw Error("{} is not whole: {}", path, reader.incompleteness());
  std::vector<const fb::FrameEntry*> frames;
  std::uint64_t largest = 0;
  for (std::uint64_t at = 0; at < reader.data_size(); at += frames.back()->raw_size()) {
    frames.push_back(&reader.data_frame_at(at));
    largest = std::max<std::uint64_t>(largest, frames.back()->raw_size());
  }
  const std::size_t cores = usable_cores();
  std::atomic<std::size_t> next = 0;
  std::latch is_ready(static_cast<std::ptrdiff_t>(cores) + 1);
  std::vector<std::jthread> threads;
  while (threads.size() < cores) {
    threads.emplace_back([&] {
      trace::FrameFile file = reader.open_frames();
      std::vector<std::byte> room(std::max(largest, shared_room / cores));
      is_ready.arrive_and_wait();
      std::size_t used = 0;
      for (std::size_t index = next++; index < frames.size(); index = next++) {
        const std::size_t size = frames[index]->raw_size();
        if (used + size > room.size()) used = 0;
        reader.unpack_data(file, *frames[index], std::span(room).subspan(used, size));
        used += size;
      }
    });
  }
  is_ready.arrive_and_wait();
  const std::uint64_t start = now();
  threads.clear();
  report(start, reader.data_size());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  if (mode == "calls") {
    read_calls(argv[2]);
  } else if (mode == "data" || mode == "staged") {
    read_data(argv[2], mode == "staged" ? 64 << 20 : 0);
  } else {
    throw Error("usage: reading calls|data|staged TRACE");
  }
  return 0;
} catch (const std::exception& error) {
  tell(error.what());
  return 2;
}
