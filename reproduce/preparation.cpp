#include "reproduce/preparation.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "support/progress.hpp"
#include "support/text.hpp"
#include "trace/copy.hpp"

namespace urr::reproduce {
namespace {

using replay::Verdict;

/// Copies a trace up to a call, which is marked as failed so that replay does not issue it.
struct Shortener {
  void visit(const fb::Note&, Bytes buffer) const { writer->add_note(buffer); }
  bool visit(const trace::Call& call) const {
    trace::Stamp stamp = call.stamp;
    if (call.id == last) stamp.result = ur::result::error_unknown;
    writer->add_call(call.buffer, stamp);
    return call.id != last;
  }

  trace::Writer* writer;
  CallId last;
};

}  // namespace

TemporaryFile::TemporaryFile(const std::filesystem::path& folder) {
  std::string name = folder / ".urr-XXXXXX";
  file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!file_) {
    throw Error("cannot write in {}: {}", folder.empty() ? "." : folder.string(), last_error());
  }
  unlink(name.c_str());
}

std::string TemporaryFile::path() const {
  return format("/proc/{}/fd/{}", getpid(), file_.get());
}

Descriptor TemporaryFile::duplicate() const {
  return Descriptor(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
}

std::string source_of_results(const trace::Summary& summary) {
  const fb::Process* process = summary.process();
  const fb::Device* replayed = process != nullptr ? process->results_from() : nullptr;
  if (replayed == nullptr && summary.devices().empty()) return "the recording";
  const fb::Device& device = replayed != nullptr ? *replayed : *summary.devices().front();
  return format("{} on {}, driver {}", replayed != nullptr ? "a replay" : "the recording",
                trace::text_of(device.name()), trace::text_of(device.driver()));
}

Preparation::Preparation(trace::Reader& reader, const analysis::Selection& selection,
                         Options options)
    : source(Source::of(reader)), options_(std::move(options)) {
  provenance.trace = std::filesystem::path(reader.path()).filename();
  // A trace with all outputs lacks only those that a replay could not get either.
  const bool has_outputs = !source.with_outputs.empty();
  plan = make_plan(source, selection, has_outputs, options_.step);
  if (plan.lacks_contents && !has_outputs) {
    replay_for_contents();
    plan = make_plan(source, selection, true, options_.step);
  }
  results_from = source_of_results(source.reader->summary());
  if (plan.doubts_variables) {
    provenance.caveats.emplace_back(
        "a kernel has no SPIR-V, and earlier launches from its program were left out; if they "
        "wrote variables of the program, select them too");
  }
}

replay::Report Preparation::save(trace::Reader& reader, Range calls) {
  replay::Options options = options_.replay;
  options.save = file_.emplace(options_.folder).path();
  options.save_first = CallId{calls.begin};
  options.save_last = CallId{calls.end - 1};
  options.on_progress = [&](CallId call) {
    Progress::of_pass(number(call), reader.summary().calls());
    options_.step();
  };
  return replay::replay(reader, options);
}

void Preparation::replay_for_contents() {
  trace::Reader& reader = *source.reader;
  tell(format("{} lacks the device memory that the selection needs, so it is replayed",
              reader.path()));
  Range calls{number(plan.reach.begin()->first), number(plan.reach.rbegin()->first) + 1};
  replay::Report report = save(reader, calls);
  const std::optional<Verdict> stop = report.stop;
  const CallId stopped_at = report.stop_reason.call;
  const std::string reason = report.stop_reason.text;
  const bool has_failed = stop == Verdict::crashed || stop == Verdict::hung;
  const auto refuse = [&] {
    if (report.device.empty()) return BadReference(*stop, reason);
    return BadReference(*stop, format("the replay on {} ends as {} at call {}: {}; choose another "
                                      "--device, or record with --outputs all",
                                      report.device, name_of(*stop), stopped_at, reason));
  };
  if (stop && stop != Verdict::partial && number(stopped_at) < calls.end &&
      !(has_failed && plan.reach.contains(stopped_at))) {
    throw refuse();
  }

  CallId revived{};
  if (has_failed) {
    // What was saved went with the backend. The inputs of the fatal command are worth the most.
    const TemporaryFile shorter(options_.folder);
    trace::Writer writer(shorter.duplicate());
    trace::copy_data(reader, writer, options_.step);
    Shortener shortener{&writer, stopped_at};
    for_each_record(source, options_.step, shortener);
    writer.finish();
    trace::Reader prefix(shorter.path());
    report = save(prefix, calls);
    if (report.stop && report.stop != Verdict::partial) throw refuse();
    const bool is_selected = number(stopped_at) < calls.end;
    provenance.doubts.push_back(
        format("the replay that gave the expected results ended as {} at call {} of {}{}",
               name_of(*stop), stopped_at, provenance.trace,
               is_selected ? ", so that call has none, and is the last here" : ""));
    calls.end = std::min(calls.end, number(stopped_at));
    if (is_selected) revived = stopped_at;
  }
  judge(report);
  source = {&saved_.emplace(file_->path()), calls, revived};
  if (!has_failed &&
      saved_->summary().calls() < std::min(calls.end - 1, reader.summary().calls())) {
    throw trace::Damaged("{}", reason);
  }
}

void Preparation::judge(const replay::Report& report) {
  if (report.verdict == Verdict::diverged) {
    const std::string doubt =
        format("the replay on {} diverges from {} in {}{}", report.device, provenance.trace,
               byte_count(report.differing_bytes),
               report.differences.empty()
                   ? ""
                   : format(", first at call {}", report.differences.front().command.call));
    if (!options_.allows_divergence) {
      throw BadReference(report.verdict,
                         format("{}, so its results cannot be taken as right; choose a good "
                                "--device, record with --outputs all, or pass --allow-divergence",
                                doubt));
    }
    provenance.doubts.push_back(format("the expected results may be wrong: {}", doubt));
  } else if (report.checked_bytes == 0 || report.verdict == Verdict::unchecked) {
    provenance.doubts.push_back(
        format("the expected results come from a replay on {} that could not be checked against {}",
               report.device, provenance.trace));
  } else {
    provenance.caveats.push_back(format(
        "the expected results come from a replay on {}, through the {} adapter, which {} {} in {}",
        report.device, report.adapter, report.closeness.empty() ? "matches" : "is close to",
        provenance.trace, byte_count(report.checked_bytes)));
  }
}

}  // namespace urr::reproduce
