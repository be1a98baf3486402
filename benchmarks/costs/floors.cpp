// What recording is measured against. Each prints the seconds that its loop took.
//   floors scans COUNT MIB        COUNT times, one write to the memory and two PAGEMAP_SCANs of it
//   floors writes COUNT MIB FILE  COUNT times, writes that much new incompressible data
#include <fcntl.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "benchmarks/costs/noise.hpp"
#include "support/error.hpp"
#include "support/page_tracker.hpp"

namespace {

using namespace urr;

template <typename Round>
void time_rounds(std::uint64_t count, const Round& round) {
  const std::uint64_t start = now();
  for (std::uint64_t index = 1; index <= count; ++index) round(index);
  std::printf("seconds %.6f\n", static_cast<double>(now() - start) / 1e9);
}

void scans(std::uint64_t count, std::size_t bytes) {
  const Mapping memory = Mapping::anonymous(bytes);
  std::memset(memory.data(), 1, bytes);
  const Range pages{address_of(memory.data()), address_of(memory.data()) + bytes};
  const auto tracker = PageTracker::create();
  if (!tracker || !tracker->watch(pages)) throw Error("this system has no PAGEMAP_SCAN");
  time_rounds(count, [&](std::uint64_t round) {
    memory.data()[round * 2654435761U % bytes] = std::byte{2};
    if (!tracker->take_written(pages) || !tracker->take_written(pages)) throw Error("scan failed");
  });
}

void writes(std::uint64_t count, std::size_t bytes, const char* path) {
  std::vector<std::uint64_t> words = noise(bytes);
  const Descriptor file(open(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  time_rounds(count, [&](std::uint64_t) {
    renew(words);
    if (!write_all(file.get(), std::as_bytes(std::span(words)))) throw Error("{}", last_error());
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string name = argc > 1 ? argv[1] : "";
  if (name == "scans" && argc == 4) {
    scans(std::stoul(argv[2]), std::stoul(argv[3]) << 20);
  } else if (name == "writes" && argc == 5) {
    writes(std::stoul(argv[2]), std::stoul(argv[3]) << 20, argv[4]);
  } else {
    throw Error("usage: floors scans COUNT MIB, or floors writes COUNT MIB FILE");
  }
  return 0;
} catch (const std::exception& error) {
  tell(error.what());
  return 2;
}
