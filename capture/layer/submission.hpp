#pragma once

#include "capture/layer/session.hpp"

namespace urr::capture {

/// The hooks around a call that puts a command on a queue: the constructor runs before the call,
/// and finish() after it.
class Submission {
 public:
  Submission(Session& session, Call& call);
  void finish();

 private:
  bool may_be_a_flag() const;
  void gather();
  void gather_kernels();
  void add_transfer(const Record& transfer);
  void prepare_unmap();
  void note_mapping(CallId id);
  CallId track(Handle event);
  void await(const CommandKey& key, Handle event);
  void outlive_misuse(Handle event);

  Session* session_;
  Call* call_;
  QueuePointer queue_;
  Access access_;
  std::shared_ptr<const Access> shared_access_;
  std::shared_ptr<Hold> hold_;
  std::uint64_t written_by_host_code_ = 0;
  bool records_data_ = true;
  bool is_blocking_ = false;
  bool is_awaited_ = false;
  std::unique_lock<std::mutex> turn_;
  std::optional<Window> window_;
  std::unique_lock<std::mutex> submitting_;
};

}  // namespace urr::capture
