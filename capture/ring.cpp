#include "capture/ring.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "support/error.hpp"

namespace urr::capture {

struct RingHeader {
  Settings settings;
  /// Robust, and held by the reader for as long as it reads.
  pthread_mutex_t reader_alive;
  std::atomic<bool> called_exit;
  alignas(64) std::atomic<std::uint64_t> written;
  alignas(64) std::atomic<std::uint64_t> consumed;
  /// Futex words, which are 1 while that side sleeps.
  std::atomic<std::uint32_t> reader_sleeps;
  std::atomic<std::uint32_t> writer_sleeps;

  std::byte* bytes() { return reinterpret_cast<std::byte*>(this) + page_size; }
};

namespace {

constexpr std::size_t capacity = 8 << 20;
/// Waking the reader costs the program a system call, so it is left asleep for this much.
constexpr std::size_t wake_interval = capacity / 8;

template <typename Condition>
void sleep_unless(std::atomic<std::uint32_t>& word, std::chrono::milliseconds limit,
                  const Condition& condition) {
  word = 1;
  const timespec time{limit.count() / 1000, limit.count() % 1000 * 1'000'000};
  if (!condition()) syscall(SYS_futex, &word, FUTEX_WAIT, 1, &time, nullptr, 0);
  word = 0;
}

void wake(std::atomic<std::uint32_t>& word) {
  if (word.exchange(0) != 0) syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

/// Unlike a file in /dev/shm, this needs no room there and cannot be left behind.
Descriptor create_file() {
  Descriptor file(memfd_create("urr-ring", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), page_size + capacity) != 0) {
    throw Error("cannot create shared memory: {}", last_error());
  }
  return file;
}

}  // namespace

RingReader::RingReader(const Settings& settings)
    : file_(create_file()),
      memory_(Mapping::shared(page_size + capacity, file_.get())),
      header_(new (memory_.data()) RingHeader{.settings = settings}) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&header_->reader_alive, &attributes);
  pthread_mutexattr_destroy(&attributes);
  pthread_mutex_lock(&header_->reader_alive);
}

RingReader::~RingReader() {
  pthread_mutex_unlock(&header_->reader_alive);
  wake(header_->writer_sleeps);
}

std::size_t RingReader::read(std::span<std::byte> into) {
  const std::uint64_t consumed = header_->consumed.load(std::memory_order_relaxed);
  const std::size_t count = std::min({header_->written.load(std::memory_order_acquire) - consumed,
                                      capacity - consumed % capacity, into.size()});
  if (count == 0) return 0;
  std::memcpy(into.data(), header_->bytes() + consumed % capacity, count);
  header_->consumed = consumed + count;
  wake(header_->writer_sleeps);
  return count;
}

void RingReader::wait(std::chrono::milliseconds limit) {
  sleep_unless(header_->reader_sleeps, limit,
               [&] { return header_->written - header_->consumed >= wake_interval; });
}

bool RingReader::writer_called_exit() const {
  return header_->called_exit;
}

RingWriter::RingWriter(const Descriptor& file)
    : memory_(Mapping::shared(page_size + capacity, file.get())),
      header_(reinterpret_cast<RingHeader*>(memory_.data())) {}

const Settings& RingWriter::settings() const {
  return header_->settings;
}

void RingWriter::note_exit() {
  header_->called_exit = true;
}

void RingWriter::publish() {
  header_->written.store(written_, std::memory_order_release);
  if (written_ - last_wake_ < wake_interval) return;
  last_wake_ = written_;
  wake(header_->reader_sleeps);
}

bool RingWriter::wait_for_room() {
  publish();
  const auto has_room = [&] { return written_ - (consumed_ = header_->consumed) < capacity; };
  while (!has_room()) {
    if (pthread_mutex_trylock(&header_->reader_alive) != EBUSY) return false;
    wake(header_->reader_sleeps);
    sleep_unless(header_->writer_sleeps, std::chrono::milliseconds(100), has_room);
  }
  return true;
}

bool RingWriter::write(std::initializer_list<Bytes> parts) {
  for (Bytes part : parts) {
    while (!part.empty()) {
      abandoned_ = abandoned_ || (written_ - consumed_ == capacity && !wait_for_room());
      if (abandoned_) return false;
      const std::size_t count = std::min(
          {part.size(), capacity - (written_ - consumed_), capacity - written_ % capacity});
      std::memcpy(header_->bytes() + written_ % capacity, part.data(), count);
      written_ += count;
      part = part.subspan(count);
    }
  }
  publish();
  // The reader's core had these lines last, and the next lock would wait for each store to them.
  for (prefetched_ = std::max(prefetched_, written_); prefetched_ < written_ + 1024;
       prefetched_ += 64) {
    asm volatile("prefetchw %0" : : "m"(header_->bytes()[prefetched_ % capacity]));
  }
  return true;
}

}  // namespace urr::capture
