#include "capture/layer/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "support/system.hpp"
#include "trace/hash.hpp"

namespace urr::capture {
namespace {

std::string beginning_of(const char* path) {
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  std::array<char, 256> text{};
  return {text.data(),
          text.data() + std::max<ssize_t>(0, read(file.get(), text.data(), text.size()))};
}

std::uint64_t boot_of_clock() {
  std::string text = beginning_of("/proc/sys/kernel/random/boot_id");
  if (text.empty()) return 0;
  // A container may have the machine's clock shifted.
  text += beginning_of("/proc/self/timens_offsets");
  return trace::hash(text.data(), text.size()).low;
}

}  // namespace

ProcessPlace find_process_place() {
  ProcessPlace place{.rank = own_rank(), .boot = boot_of_clock()};
  timespec date{};
  clock_gettime(CLOCK_REALTIME, &date);
  place.start = now();
  place.start_date = date.tv_sec;
  place.start_nanoseconds = date.tv_nsec;
  return place;
}

bool has_outside_writers() {
  static const bool answer = [] {
    const Rank rank = own_rank();
    return rank.is_one_of_several() &&
           (rank.passes_messages || dlsym(RTLD_DEFAULT, "MPI_Init") != nullptr);
  }();
  return answer;
}

}  // namespace urr::capture
