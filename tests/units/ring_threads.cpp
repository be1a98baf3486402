// Many threads write to one ring under a lock, as the layer's do, while another reads. It is built
// with ThreadSanitizer. With any argument the writers leave out the lock, which must be reported.
#include <sys/mman.h>

#include <cstdio>
#include <mutex>
#include <thread>

#include "capture/ring.hpp"
#include "capture/spin_lock.hpp"

// ThreadSanitizer tells memory apart by its address, so both ends must get the same mapping.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" void* __real_mmap(void*, std::size_t, int, int, int, off_t);
extern "C" void* __wrap_mmap(void* hint, std::size_t size, int protection, int flags, int file,
                             off_t offset) {
  if (file < 0) return __real_mmap(hint, size, protection, flags, file, offset);
  static void* const ring = __real_mmap(hint, size, protection, flags, file, offset);
  return ring;
}
extern "C" int __wrap_munmap(void* /*start*/, std::size_t /*size*/) {
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

using namespace urr;

constexpr std::uint32_t thread_count = 16;
/// In all they go round the ring several times.
constexpr std::uint32_t messages_each = 600;

struct Header {
  std::uint32_t thread;
  std::uint32_t number;
};

std::vector<std::byte> body_of(Header header) {
  const std::size_t size = (header.number * 7919 + header.thread * 131) % 8191;
  std::vector body(size, static_cast<std::byte>(header.thread + header.number));
  return body;
}

void read_all(capture::RingReader& reader, std::span<std::byte> rest) {
  while (!(rest = rest.subspan(reader.read(rest))).empty())
    reader.wait(std::chrono::milliseconds(1));
}

bool receive(capture::RingReader& reader) {
  std::vector<std::uint32_t> next(thread_count);
  for (std::uint32_t count = 0; count < thread_count * messages_each; ++count) {
    Header header{};
    read_all(reader, std::as_writable_bytes(std::span(&header, 1)));
    if (header.thread >= thread_count || header.number != next[header.thread]++) return false;
    const std::vector<std::byte> expected = body_of(header);
    std::vector<std::byte> body(expected.size());
    read_all(reader, body);
    if (!body.empty() && __builtin_memcmp(body.data(), expected.data(), body.size()) != 0)
      return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** /*argv*/) {
  capture::RingReader reader(capture::Settings{});
  capture::RingWriter writer(reader.descriptor());
  capture::SpinLock mutex;
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (std::uint32_t thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      for (Header header{thread, 0}; header.number < messages_each; ++header.number) {
        const std::vector<std::byte> body = body_of(header);
        const auto lock =
            argc == 1 ? std::unique_lock(mutex) : std::unique_lock<capture::SpinLock>();
        writer.write({std::as_bytes(std::span(&header, 1)), body});
      }
    });
  }
  if (receive(reader)) return 0;
  std::puts("a message was lost, torn or out of order");
  std::fflush(stdout);
  std::_Exit(1);
}
