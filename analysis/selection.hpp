// The range and filter syntax that dump, extract and export share.
#pragma once

#include <string>
#include <vector>

#include "trace/reader.hpp"

namespace urr::analysis {

/// The options as the user gave them. A call must pass every kind of filter that is given, and
/// one value of each kind. A RANGE is a list such as "7,10-20,50-", where "-20" starts at 1.
struct Filters {
  /// RANGEs of call numbers.
  std::vector<std::string> calls;
  /// Parts of demangled names, which ^ and $ tie to the start and the end, or whole mangled names.
  /// They pass the calls that name such a kernel, and the runs of command buffers that hold one.
  std::vector<std::string> kernels;
  /// Parts of function names, with ^ and $ as above.
  std::vector<std::string> functions;
  /// RANGEs of thread numbers.
  std::vector<std::string> threads;
  /// RANGEs, or "last", that count from 1 among the launches which the other filters pass. A run
  /// of a command buffer with kernels is one launch.
  std::vector<std::string> launches;

  bool empty() const {
    return calls.empty() && kernels.empty() && functions.empty() && threads.empty() &&
           launches.empty();
  }
  /// As on the command line: "--kernel blur --launch 3".
  std::string text() const;
};

/// The calls of one trace that pass the filters.
class Selection {
 public:
  /// Reads the trace as far as it must, which is not at all without filters. Throws Error if a
  /// filter is malformed or nothing passes, with what the trace has to offer.
  Selection(trace::Reader& reader, const Filters& filters);

  bool is_everything() const { return is_everything_; }
  bool contains(CallId call) const;
  /// No call outside these two is selected.
  CallId first() const { return CallId{calls_.hull().begin}; }
  CallId last() const { return CallId{calls_.hull().end - 1}; }

 private:
  bool is_everything_;
  Ranges calls_;
};

/// The numbers that the calls of an extracted trace had in the trace that it was cut from. It must
/// see each record in order.
class Origins {
 public:
  void add(const fb::Note& note) {
    const fb::Origin* origin = note.body_as_Origin();
    if (origin == nullptr) return;
    is_extract_ = true;
    next_ = origin->call();
  }
  bool is_extract() const { return is_extract_; }
  /// For each call. It is none for one that urr added, and in a trace that was not extracted.
  CallId take() { return CallId{next_ != 0 ? next_++ : 0}; }

 private:
  bool is_extract_ = false;
  std::uint64_t next_ = 0;
};

}  // namespace urr::analysis
