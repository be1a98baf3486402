#include "support/system.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <ctime>

#include "support/error.hpp"
#include "support/terminal.hpp"
#include "support/text.hpp"

namespace urr {

Descriptor::~Descriptor() {
  if (value_ >= 0) close(value_);
}

Mapping::Mapping(std::size_t size, int flags, int descriptor) {
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (data == MAP_FAILED) throw Unsupported("cannot map {}: {}", byte_count(size), last_error());
  bytes_ = {static_cast<std::byte*>(data), size};
}

Mapping Mapping::anonymous(std::size_t size) {
  return {size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1};
}

Mapping Mapping::shared(std::size_t size, int descriptor) {
  return {size, MAP_SHARED | MAP_POPULATE | (descriptor < 0 ? MAP_ANONYMOUS : 0), descriptor};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

std::uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

bool is_readable(Address address, std::uint64_t size) {
  if (address + size < address) return false;
  constexpr int populate_read = 22;  // MADV_POPULATE_READ, from Linux 5.14
  static const bool can_populate = madvise(nullptr, 0, populate_read) == 0;
  const Address first = round_down(address, page_size);
  const std::uint64_t length = address + size - first;
  if (can_populate && madvise(pointer_to(first), length, populate_read) == 0) return true;
  if (msync(pointer_to(first), length, MS_ASYNC) != 0) return false;
  // Memory that a driver maps cannot be populated. A system call tells it from a guard page.
  int ends[2];
  if (!can_populate || size == 0 || pipe(ends) != 0) return true;
  const Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  return write(writer.get(), pointer_to(address), 1) == 1 &&
         write(writer.get(), pointer_to(address + size - 1), 1) == 1;
}

bool is_readable(const Ranges& ranges) {
  const auto can_read = [](Range range) { return is_readable(range.begin, range.size()); };
  return can_read(ranges.hull()) || std::ranges::all_of(ranges, can_read);
}

void fill_lazily(std::span<std::byte> bytes, std::byte value) {
  if (bytes.size() > 16 * page_size) is_readable(address_of(bytes.data()), bytes.size());
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), page_size));
    if (part[0] != value || std::memcmp(part.data(), part.data() + 1, part.size() - 1) != 0) {
      std::ranges::fill(part, value);
    }
    bytes = bytes.subspan(part.size());
  }
}

bool write_all(int descriptor, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(written);
  }
  return true;
}

void tell(std::string_view message) {
  clear_status();
  const std::string line = format("urr: {}\n", printable(message));
  write_all(STDERR_FILENO, std::as_bytes(std::span(line)));
}

std::string last_error() {
  const char* text = strerrordesc_np(errno);
  return text != nullptr ? text : "unknown error";
}

std::string describe_end(int wait_status) {
  if (WIFEXITED(wait_status)) return format("exited with status {}", WEXITSTATUS(wait_status));
  const char* name = sigabbrev_np(WTERMSIG(wait_status));
  return name != nullptr ? format("was killed by SIG{}", name)
                         : format("was killed by signal {}", WTERMSIG(wait_status));
}

std::string installed_file(std::string_view relative) {
  std::string path(PATH_MAX, '\0');
  path.resize(std::max<ssize_t>(0, readlink("/proc/self/exe", path.data(), path.size())));
  for (int level = 0; level < 2; ++level) path.resize(std::min(path.size(), path.rfind('/')));
  return format("{}/{}", path, relative);
}

}  // namespace urr
