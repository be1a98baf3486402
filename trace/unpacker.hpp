#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "trace/reader.hpp"

namespace urr::trace {

/// Reads payloads on all cores. A frame that a payload takes whole is checked and unpacked where it
/// is wanted, with no copy. Its threads start at the first job, and do not survive a fork.
/// They are not Workers, whose loops end before the caller goes on: here jobs run ahead of it.
class Unpacker {
 public:
  /// One payload on its way. It and its target must live until wait() or finish() has returned, or
  /// the Unpacker has gone.
  class Job {
    friend class Unpacker;
    std::size_t parts_left_ = 0;
    std::string damage_;
  };

  explicit Unpacker(Reader& reader) : reader_(&reader) {}

  /// As Reader::read, and for the same thread. It goes ahead of all jobs.
  void read(schema::Extents extents, std::span<std::byte> into);

  /// These three are thread-safe. Jobs run in the order in which they start.
  void start(Job& job, schema::Extents extents, std::span<std::byte> into) {
    enqueue(job, extents, into, false);
  }
  void wait(const Job& job);
  /// Waits, and throws Damaged unless the payload is whole.
  void finish(const Job& job);

 private:
  struct Part {
    Job* job;
    /// Within the frame.
    std::uint64_t offset;
    std::span<std::byte> into;
  };
  struct Task {
    const fb::FrameEntry* frame;
    std::vector<Part> parts;
  };
  /// What one thread keeps between tasks.
  struct Desk {
    FrameFile file;
    std::vector<std::byte> raw;
    const fb::FrameEntry* unpacked = nullptr;
  };

  std::vector<Task> tasks_of(Job& job, schema::Extents extents, std::span<std::byte> into) const;
  void enqueue(Job& job, schema::Extents extents, std::span<std::byte> into, bool is_urgent);
  void start_workers();
  void work(const std::stop_token& stop);
  void run_next(Desk& desk, std::unique_lock<std::mutex>& lock);
  void run(const Task& task, Desk& desk) const;

  Reader* reader_;
  std::mutex mutex_;
  std::condition_variable_any has_tasks_;
  std::condition_variable has_finished_;
  std::deque<Task> tasks_;
  std::vector<std::jthread> workers_;
};

}  // namespace urr::trace
