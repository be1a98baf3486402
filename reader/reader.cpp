// The public reader. It takes its values from what "urr dump" prints, so that the two agree.
#include "urr/reader.h"

#include <deque>

#include "analysis/json.hpp"
#include "trace/cursor.hpp"

namespace urr::reader {
namespace {

using analysis::Json;

thread_local std::string last_failure;

/// Nothing may be thrown into C.
template <typename Result, typename Work>
Result or_else(Result failed, const Work& work) try {
  return work();
} catch (const std::exception& error) {
  last_failure = error.what();
  return failed;
}

/// Text from a trace need not be UTF-8.
std::string valid_text(const Json& text) {
  return Json::parse(analysis::to_text(text));
}

}  // namespace

class OpenTrace {
 public:
  explicit OpenTrace(const std::string& path)
      : reader_(path), incompleteness_(valid_text(reader_.incompleteness())) {
    if (const fb::Process* process = reader_.summary().process()) {
      release_ = valid_text(trace::text_of(process->release()));
      origin_ = process->start();
    }
    summary_ = {reader_.summary().calls(), reader_.summary().launches(), release_.c_str(),
                incompleteness_.empty() ? nullptr : incompleteness_.c_str()};
  }

  const urr_summary* summary() const { return &summary_; }
  const urr_call* call() const { return kind_ == URR_CALL ? &call_ : nullptr; }
  const urr_completion* completion() const {
    return kind_ == URR_COMPLETION ? &completions_.front() : nullptr;
  }

  int next() {
    if (kind_ == URR_COMPLETION) completions_.pop_front();
    kind_ = URR_FAILED;
    try {
      if (failure_.empty()) return kind_ = advance();
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
    throw Error("{} is damaged: {}", reader_.path(), failure_);
  }

  const char* arguments() {
    if (kind_ != URR_CALL) throw Error("the current record is no call");
    if (arguments_.empty()) arguments_ = analysis::to_text(described_["args"]);
    return arguments_.c_str();
  }

  Bytes bytes(std::string_view parameter) {
    if (kind_ != URR_CALL) throw Error("the current record is no call");
    const schema::Record& record = cursor_.call()->arguments;
    for (const schema::FieldInfo& field : record.table().fields) {
      if (name_of(field.name) != parameter || !record.has(field.name)) continue;
      if (field.type.kind == schema::Kind::bytes) return record.array<std::byte>(field.name);
      if (field.type.kind != schema::Kind::payload) break;
      return payload_ = reader_.read(record.array<schema::Extent>(field.name));
    }
    throw Error("call {} {} holds no bytes for \"{}\"", call_.number, function_, parameter);
  }

 private:
  int advance() {
    while (completions_.empty() && cursor_.next()) {
      if (const trace::Call* call = cursor_.call()) {
        take(*call);
        return URR_CALL;
      }
      take(*cursor_.note());
    }
    if (!completions_.empty()) return URR_COMPLETION;
    // A trace that is known to be cut has said so in its summary.
    const bool is_as_promised = !reader_.is_complete() && call_.number >= summary_.calls;
    if (cursor_.damage().empty() || is_as_promised) return URR_END;
    throw trace::Damaged("{}", cursor_.damage());
  }

  void take(const trace::Call& call) {
    clock_.add(call);
    described_ = analysis::describe(call, identities_, origin_);
    const bool has_kernel = described_.contains("kernel");
    const bool returned = call.stamp.result.has_value();
    arguments_.clear();
    function_ = name_of(call.function());
    if (returned) result_ = described_["result"];
    if (has_kernel) kernel_ = valid_text(described_["kernel"]);
    call_ = {.number = number(call.id),
             .thread = call.stamp.thread,
             .function = function_.c_str(),
             .result = returned ? result_.c_str() : nullptr,
             .kernel = has_kernel ? kernel_.c_str() : nullptr,
             .entry_ns = described_["entry_ns"],
             .exit_ns = returned ? described_["exit_ns"].get<std::uint64_t>() : 0};
  }

  void take(const fb::Note& note) {
    if (note.body_as_Completed() == nullptr && note.body_as_Clock() == nullptr) return;
    const Json described = analysis::describe(note, identities_, clock_, origin_);
    if (described.is_null()) return;
    for (const Json& command : described.at("commands")) {
      completions_.push_back({.call = command.at("call"),
                              .has_duration = command.contains("device_ns") ? 1 : 0,
                              .has_times = command.contains("start_ns") ? 1 : 0,
                              .device_ns = command.value("device_ns", std::uint64_t{0}),
                              .start_ns = command.value("start_ns", std::int64_t{0}),
                              .end_ns = command.value("end_ns", std::int64_t{0})});
    }
  }

  trace::Reader reader_;
  trace::Cursor cursor_{reader_};
  analysis::Identities identities_;
  analysis::DeviceClock clock_;
  std::uint64_t origin_ = 0;
  std::string release_;
  std::string incompleteness_;
  std::string failure_;
  urr_summary summary_{};

  int kind_ = URR_END;
  urr_call call_{};
  Json described_;
  std::string function_, result_, kernel_, arguments_;
  std::vector<std::byte> payload_;
  std::deque<urr_completion> completions_;
};

}  // namespace urr::reader

using urr::reader::or_else;

// NOLINTNEXTLINE(readability-identifier-naming)
struct urr_trace : urr::reader::OpenTrace {
  using OpenTrace::OpenTrace;
};

#pragma GCC visibility push(default)

urr_trace* urr_open(const char* path) {
  return or_else<urr_trace*>(nullptr, [&] { return new urr_trace(path != nullptr ? path : ""); });
}

void urr_close(urr_trace* trace) {
  delete trace;
}

const char* urr_last_error() {
  return urr::reader::last_failure.c_str();
}

const urr_summary* urr_get_summary(const urr_trace* trace) {
  return trace->summary();
}

int urr_next(urr_trace* trace) {
  return or_else<int>(URR_FAILED, [&] { return trace->next(); });
}

const urr_call* urr_get_call(const urr_trace* trace) {
  return trace->call();
}

const urr_completion* urr_get_completion(const urr_trace* trace) {
  return trace->completion();
}

const char* urr_get_arguments(urr_trace* trace) {
  return or_else<const char*>(nullptr, [&] { return trace->arguments(); });
}

const void* urr_get_bytes(urr_trace* trace, const char* parameter, size_t* size) {
  *size = 0;
  return or_else<const void*>(nullptr, [&]() -> const void* {
    const urr::Bytes bytes = trace->bytes(parameter);
    *size = bytes.size();
    return bytes.empty() ? static_cast<const void*>("") : bytes.data();
  });
}

#pragma GCC visibility pop
