#include "trace/unpacker.hpp"

#include <cstring>

#include "support/fast_paths.hpp"
#include "support/workers.hpp"
#include "trace/extents.hpp"

namespace urr::trace {
namespace {

/// Less lies in a frame or two, which the Reader may have at hand.
constexpr std::size_t smallest_shared_read = 2 << 20;
/// Each holds a frame or two, and memory has no bandwidth for more.
constexpr unsigned most_workers = 32;

}  // namespace

void Unpacker::read(schema::Extents extents, std::span<std::byte> into) {
  if (!takes_fast_path(FastPath::threads, into.size() >= smallest_shared_read)) {
    return reader_->read(extents, into);
  }
  Job job;
  enqueue(job, extents, into, true);
  finish(job);
}

std::vector<Unpacker::Task> Unpacker::tasks_of(Job& job, schema::Extents extents,
                                               std::span<std::byte> into) const {
  std::map<const fb::FrameEntry*, std::vector<Part>> by_frame;
  spread(extents, into, [&](std::uint64_t start, std::span<std::byte> room) {
    const fb::FrameEntry& frame = reader_->data_frame_at(start);
    const std::uint64_t offset = start - frame.first();
    const std::uint64_t count = std::min<std::uint64_t>(frame.raw_size() - offset, room.size());
    by_frame[&frame].push_back({&job, offset, room.first(count)});
    return count;
  });
  std::vector<Task> tasks;
  tasks.reserve(by_frame.size());
  for (auto& [frame, parts] : by_frame) tasks.push_back({frame, std::move(parts)});
  return tasks;
}

void Unpacker::enqueue(Job& job, schema::Extents extents, std::span<std::byte> into,
                       bool is_urgent) try {
  std::vector<Task> tasks = tasks_of(job, extents, into);
  const std::lock_guard lock(mutex_);
  if (workers_.empty() && takes_fast_path(FastPath::threads)) start_workers();
  for (Task& task : tasks) {
    job.parts_left_ += task.parts.size();
    if (is_urgent) {
      tasks_.push_front(std::move(task));
    } else if (!tasks_.empty() && tasks_.back().frame == task.frame &&
               tasks_.back().parts.front().into.size() + task.parts.front().into.size() <=
                   task.frame->raw_size()) {
      // One payload ends in the frame in which the next begins.
      std::ranges::copy(task.parts, std::back_inserter(tasks_.back().parts));
      continue;
    } else {
      tasks_.push_back(std::move(task));
    }
    has_tasks_.notify_one();
  }
} catch (const Damaged& error) {
  job.damage_ = error.what();
}

void Unpacker::wait(const Job& job) {
  std::unique_lock lock(mutex_);
  if (workers_.empty()) {
    Desk desk{reader_->open_frames()};
    while (job.parts_left_ != 0 && !tasks_.empty()) run_next(desk, lock);
  }
  has_finished_.wait(lock, [&] { return job.parts_left_ == 0; });
}

void Unpacker::finish(const Job& job) {
  wait(job);
  if (!job.damage_.empty()) throw Damaged("{}", job.damage_);
}

void Unpacker::start_workers() try {
  while (workers_.size() < std::min(usable_cores(), most_workers)) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
} catch (const std::system_error&) {
  // Fewer will do, and without any, wait() does the work.
  return;
}

void Unpacker::work(const std::stop_token& stop) {
  Desk desk{reader_->open_frames()};
  std::unique_lock lock(mutex_);
  while (has_tasks_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
    run_next(desk, lock);
  }
}

void Unpacker::run_next(Desk& desk, std::unique_lock<std::mutex>& lock) {
  const Task task = std::move(tasks_.front());
  tasks_.pop_front();
  lock.unlock();
  std::string damage;
  try {
    run(task, desk);
  } catch (const std::exception& error) {
    damage = error.what();
  }
  lock.lock();
  for (const Part& part : task.parts) {
    if (part.job->damage_.empty()) part.job->damage_ = damage;
    if (--part.job->parts_left_ == 0) has_finished_.notify_all();
  }
}

void Unpacker::run(const Task& task, Desk& desk) const {
  const fb::FrameEntry& frame = *task.frame;
  std::span<std::byte> raw = task.parts.front().into;
  if (raw.size() == frame.raw_size()) {
    reader_->unpack_data(desk.file, frame, raw);
  } else {
    if (std::exchange(desk.unpacked, nullptr) != &frame) {
      desk.raw.resize(frame.raw_size());
      reader_->unpack_data(desk.file, frame, desk.raw);
    }
    desk.unpacked = &frame;
    raw = desk.raw;
  }
  for (const Part& part : task.parts) {
    if (part.into.data() == raw.data()) continue;
    std::memcpy(part.into.data(), raw.data() + part.offset, part.into.size());
  }
}

}  // namespace urr::trace
