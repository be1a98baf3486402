#include "capture/ring.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>

#include "support/error.hpp"

namespace urr::capture {

struct RingHeader {
  Settings settings;
  /// Robust, and held by the reader for as long as it reads.
  pthread_mutex_t reader_alive;
  std::atomic<bool> is_closed;
  std::atomic<Farewell> farewell;
  alignas(64) std::atomic<std::uint64_t> written;
  /// Less than that while a writer waits for room in the middle of a message.
  std::atomic<std::uint64_t> written_whole;
  alignas(64) std::atomic<std::uint64_t> consumed;
  /// Futex words, which are 1 while that side sleeps.
  std::atomic<std::uint32_t> reader_sleeps;
  std::atomic<std::uint32_t> writer_sleeps;

  std::byte* bytes() { return reinterpret_cast<std::byte*>(this) + page_size; }
};

namespace {

/// Waking the reader costs the program a system call, so it is left asleep for a part of the ring.
constexpr std::size_t wakes_in_a_round = 8;
/// The writer asks after the reader's health once in so many messages.
constexpr std::uint32_t health_interval = 64;

constexpr std::size_t largest_capacity = 8 << 20;

/// The slots follow the ring, and only one of the full size has any.
constexpr std::size_t slot_count(std::size_t capacity) {
  return capacity == largest_capacity ? 256 : 0;
}

constexpr std::size_t file_size(std::size_t capacity) {
  return page_size + capacity + slot_count(capacity) * sizeof(EntrySlot);
}

std::span<EntrySlot> slots_after(RingHeader& header, std::size_t capacity) {
  return {reinterpret_cast<EntrySlot*>(header.bytes() + capacity), slot_count(capacity)};
}

/// A power of two. The ring is a file, so "ulimit -f" limits it too.
std::size_t choose_capacity() {
  std::size_t capacity = largest_capacity;
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0) return capacity;
  while (capacity > page_size && file_size(capacity) > limit.rlim_cur) capacity /= 2;
  return capacity;
}

std::size_t size_of(const Descriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) throw Error("cannot use shared memory: {}", last_error());
  return status.st_size;
}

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
Descriptor create_file(std::size_t capacity) {
  Descriptor file(memfd_create("urr-ring", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), file_size(capacity)) != 0) {
    throw Error("cannot create shared memory: {}", last_error());
  }
  return file;
}

}  // namespace

RingReader::RingReader(const Settings& settings)
    : capacity_(choose_capacity()),
      file_(create_file(capacity_)),
      memory_(Mapping::shared(file_size(capacity_), file_.get())),
      header_(new (memory_.data()) RingHeader{.settings = settings}),
      slots_(slots_after(*header_, capacity_)) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&header_->reader_alive, &attributes);
  pthread_mutexattr_destroy(&attributes);
  pthread_mutex_lock(&header_->reader_alive);
}

RingReader::~RingReader() {
  close();
  pthread_mutex_unlock(&header_->reader_alive);
  // A process that lives on, or a child that it forked, still maps the pages.
  madvise(header_->bytes(), memory_.size() - page_size, MADV_REMOVE);
}

void RingReader::close() {
  header_->is_closed = true;
  wake(header_->writer_sleeps);
}

std::size_t RingReader::read(std::span<std::byte> into) {
  const std::uint64_t unread = header_->written.load(std::memory_order_acquire) - consumed_;
  const std::size_t place = consumed_ & (capacity_ - 1);
  const std::size_t count = std::min({unread, capacity_ - place, into.size()});
  has_caught_up_ = count == unread;
  if (count == 0) return 0;
  std::memcpy(into.data(), header_->bytes() + place, count);
  header_->consumed = consumed_ += count;
  wake(header_->writer_sleeps);
  return count;
}

void RingReader::wait(std::chrono::milliseconds limit) {
  sleep_unless(header_->reader_sleeps, limit, [&] {
    return header_->written - header_->consumed >= capacity_ / wakes_in_a_round;
  });
}

Farewell RingReader::farewell() const {
  return header_->farewell;
}

RingWriter::RingWriter(const Descriptor& file)
    : memory_(Mapping::shared(size_of(file), file.get())),
      header_(reinterpret_cast<RingHeader*>(memory_.data())),
      capacity_(std::bit_floor(memory_.size() - page_size)),
      slots_(slots_after(*header_, capacity_)) {}

std::uint64_t RingWriter::position() const {
  return header_->written_whole.load(std::memory_order_relaxed);
}

const Settings& RingWriter::settings() const {
  return header_->settings;
}

void RingWriter::say(Farewell farewell) {
  header_->farewell = farewell;
}

bool RingWriter::reader_has_died() const {
  const int state = pthread_mutex_trylock(&header_->reader_alive);
  // Unlocked like this, a dead reader's mutex gives every later attempt an error.
  if (state == 0 || state == EOWNERDEAD) pthread_mutex_unlock(&header_->reader_alive);
  return state != EBUSY && !header_->is_closed;
}

bool RingWriter::has_reader() const {
  return !header_->is_closed && !reader_has_died();
}

void RingWriter::publish() {
  header_->written.store(written_, std::memory_order_release);
  if (written_ - last_wake_ < capacity_ / wakes_in_a_round) return;
  last_wake_ = written_;
  wake(header_->reader_sleeps);
}

bool RingWriter::wait_for_room() {
  publish();
  const auto has_room = [&] { return written_ - (consumed_ = header_->consumed) < capacity_; };
  while (!has_room()) {
    if (!has_reader()) return false;
    wake(header_->reader_sleeps);
    sleep_unless(header_->writer_sleeps, std::chrono::milliseconds(100), has_room);
  }
  return true;
}

bool RingWriter::is_abandoned() {
  if (header_->is_closed || (++writes_ % health_interval == 0 && !has_reader())) abandoned_ = true;
  return abandoned_;
}

bool RingWriter::write(std::initializer_list<Bytes> parts) {
  if (is_abandoned()) return false;
  for (Bytes part : parts) {
    while (!part.empty()) {
      abandoned_ = abandoned_ || (written_ - consumed_ == capacity_ && !wait_for_room());
      if (abandoned_) return false;
      const std::size_t count = std::min({part.size(), capacity_ - (written_ - consumed_),
                                          capacity_ - (written_ & (capacity_ - 1))});
      std::memcpy(header_->bytes() + (written_ & (capacity_ - 1)), part.data(), count);
      written_ += count;
      part = part.subspan(count);
    }
  }
  publish();
  header_->written_whole.store(written_, std::memory_order_relaxed);
  return true;
}

bool RingWriter::write(const Message& message, Bytes body) {
  const std::size_t place = written_ & (capacity_ - 1);
  const std::size_t size = sizeof message + round_up(body.size(), 8);
  if (size > capacity_ - place || size > capacity_ - (written_ - consumed_)) {
    constexpr std::array<std::byte, 8> padding{};
    return write(
        {std::as_bytes(std::span(&message, 1)), body, Bytes(padding).first(-body.size() % 8)});
  }
  if (is_abandoned()) return false;
  store(header_->bytes() + place, message);
  if (!body.empty())
    std::memcpy(header_->bytes() + place + sizeof message, body.data(), body.size());
  written_ += size;
  publish();
  header_->written_whole.store(written_, std::memory_order_relaxed);
  // The reader's core had these lines last, and the next lock would wait for each store to them.
  for (prefetched_ = std::max(prefetched_, written_); prefetched_ < written_ + 1024;
       prefetched_ += 64) {
    asm volatile("prefetchw %0" : : "m"(header_->bytes()[prefetched_ & (capacity_ - 1)]));
  }
  return true;
}

}  // namespace urr::capture
