#pragma once

#include <functional>

#include "trace/cursor.hpp"

namespace urr::timeline {

/// The verified records of one batch. A note is an entry with a buffer, but no arguments.
class Batch {
 public:
  explicit Batch(trace::Reader& reader) : cursor_(reader) {}

  /// Where the batch is damaged, the records end.
  void load(std::size_t index);

  std::size_t index() const { return index_; }
  const std::vector<trace::Call>& records() const { return records_; }
  const std::string& damage() const { return cursor_.damage(); }

 private:
  trace::Cursor cursor_;
  std::size_t index_ = ~std::size_t{0};
  std::vector<trace::Call> records_;
};

/// The batch that holds a call.
std::size_t batch_of(const trace::Reader& reader, CallId call);

/// Unpacks and verifies batches on other threads, and passes them on in order, on this one, from
/// `first` until the visitor returns false. Throws trace::Damaged after passing on what is sound.
void read_batches(trace::Reader& reader, std::size_t first,
                  const std::function<bool(const Batch&)>& visitor);

}  // namespace urr::timeline
