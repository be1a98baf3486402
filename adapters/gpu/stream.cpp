#include "adapters/gpu/stream.hpp"

#include <atomic>
#include <cstring>

#include "adapters/gpu/module.hpp"

namespace urr::adapters::gpu {
namespace {

struct AdviceFlag {
  ur_usm_advice_flag_t flag;
  Advice advice;
  bool set;
  bool for_host;
};

constexpr std::array<AdviceFlag, 10> advice_flags{{
    {UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, Advice::read_mostly, true, false},
    {UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY, Advice::read_mostly, false, false},
    {UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION, Advice::preferred_location, true, false},
    {UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST, Advice::preferred_location, true, true},
    {UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION, Advice::preferred_location, false, false},
    {UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST, Advice::preferred_location, false, true},
    {UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE, Advice::accessed_by, true, false},
    {UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE, Advice::accessed_by, false, false},
    {UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST, Advice::accessed_by, true, true},
    {UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST, Advice::accessed_by, false, true},
}};

/// A stream, and how far it is known to have got. Asking the driver about an event costs a third
/// of a launch, so an answer about the stream, or about one event, serves for all events before.
class Progress {
 public:
  explicit Progress(Driver& driver) : driver_(driver), stream_(driver.create_stream(false)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { driver_.release_stream(stream_); }

  StreamHandle stream() const { return stream_; }
  /// Numbers an event that has just been recorded.
  std::uint64_t count_event() { return ++recorded_; }
  std::uint64_t last_event() const { return recorded_; }

  bool is_known_past(std::uint64_t event) const { return event <= passed_; }
  void note_past(std::uint64_t event) {
    std::uint64_t known = passed_;
    while (known < event && !passed_.compare_exchange_weak(known, event)) {
    }
  }
  /// False means that only the event itself can tell.
  bool has_passed(std::uint64_t event) {
    constexpr std::uint64_t worth_asking = 8;
    if (is_known_past(event)) return true;
    const std::uint64_t last = recorded_;
    if (last - event < worth_asking || !driver_.is_idle(stream_)) return false;
    note_past(last);
    return true;
  }

 private:
  Driver& driver_;
  StreamHandle stream_;
  std::atomic<std::uint64_t> recorded_ = 0;
  std::atomic<std::uint64_t> passed_ = 0;
};

class Signal : public backend::Signal {
 public:
  Signal(Device& device, std::shared_ptr<Progress> progress, bool timed)
      : device_(device),
        progress_(std::move(progress)),
        timed_(timed),
        end_(device.take_event(timed)) {
    if (timed) submitted_ = host_time();
  }
  ~Signal() override {
    if (start_) device_.return_event(start_, true);
    device_.return_event(end_, timed_);
  }

  void record_start(StreamHandle stream) {
    start_ = device_.take_event(true);
    device_.driver().record(stream, start_);
  }
  void record_end(StreamHandle stream) {
    device_.driver().record(stream, end_);
    number_ = progress_->count_event();
  }
  EventHandle end() const { return end_; }

  ur_event_status_t status() override {
    if (progress_->is_known_past(number_)) return UR_EVENT_STATUS_COMPLETE;
    const ur_event_status_t status = device_.driver().status(end_);
    if (status == UR_EVENT_STATUS_COMPLETE) progress_->note_past(number_);
    return status;
  }

  void wait() override {
    if (progress_->has_passed(number_)) return;
    device_.driver().wait(end_);
    progress_->note_past(number_);
  }

  // Kept, since asking again after the clock's anchor has moved would round differently.
  backend::Times times() override {
    const std::lock_guard lock(mutex_);
    if (!times_) times_ = device_.times(submitted_, start_ ? start_ : end_, end_);
    return *times_;
  }

 private:
  Device& device_;
  std::shared_ptr<Progress> progress_;
  std::uint64_t number_ = 0;
  bool timed_;
  EventHandle start_ = nullptr;
  EventHandle end_;
  std::uint64_t submitted_ = 0;
  std::mutex mutex_;
  std::optional<backend::Times> times_;
};

class Stream : public backend::Stream {
 public:
  Stream(Device& device, bool timed) : device_(device), driver_(device.driver()), timed_(timed) {
    driver_.activate();
    progress_ = std::make_shared<Progress>(driver_);
    stream_ = progress_->stream();
  }

  backend::SignalPtr submit(const backend::Command& command,
                            std::span<backend::Signal* const> waits, bool signal) override {
    driver_.activate();
    for (auto* wait : waits) driver_.enqueue_wait(stream_, static_cast<Signal*>(wait)->end());
    const auto result = signal ? std::make_shared<Signal>(device_, progress_, timed_) : nullptr;
    if (signal && timed_ && !std::holds_alternative<backend::Marker>(command)) {
      result->record_start(stream_);
    }
    std::visit([this](const auto& each) { this->run(each); }, command);
    if (signal) result->record_end(stream_);
    return result;
  }

  void finish() override {
    const std::uint64_t last = progress_->last_event();
    driver_.finish(stream_);
    progress_->note_past(last);
  }

 private:
  static void run(const backend::Marker& /*marker*/) {}
  static void run(const backend::ImageCopy& /*copy*/) {
    fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no images");
  }

  void run(const backend::Launch& launch) { launch_kernel(stream_, launch, scratch_); }

  void run(const backend::Copy& copy) {
    if (copy.rows > 1 && driver_.copy_rows(stream_, copy)) return;
    for (std::size_t row = 0; row < copy.rows; ++row) {
      driver_.copy(stream_, copy.to + row * copy.to_pitch, copy.from + row * copy.from_pitch,
                   copy.width);
    }
  }

  void run(const backend::Fill& fill) {
    const std::size_t size = fill.pattern.size();
    std::uint32_t value = 0;
    std::memcpy(&value, fill.pattern.data(), size);
    if (fill.rows > 1 && driver_.fill_rows(stream_, fill, value)) return;
    for (std::size_t row = 0; row < fill.rows; ++row) {
      driver_.fill(stream_, fill.to + row * fill.pitch, value, size, fill.width / size);
    }
  }

  void run(const backend::Hint& hint) {
    if (hint.prefetch) driver_.prefetch(stream_, hint);
    for (const auto& [flag, advice, set, for_host] : advice_flags) {
      if (hint.advice & flag) driver_.advise(hint, advice, set, for_host);
    }
  }

  Device& device_;
  Driver& driver_;
  bool timed_;
  std::shared_ptr<Progress> progress_;
  StreamHandle stream_ = nullptr;
  LaunchScratch scratch_;
};

}  // namespace

std::unique_ptr<backend::Stream> make_stream(Device& device, bool timed) {
  return std::make_unique<Stream>(device, timed);
}

}  // namespace urr::adapters::gpu
