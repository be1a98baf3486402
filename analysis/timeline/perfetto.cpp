#include "analysis/timeline/perfetto.hpp"

#include "analysis/json.hpp"
#include "analysis/timeline/batches.hpp"
#include "analysis/timeline/lookup.hpp"

namespace urr::timeline {
namespace {

using analysis::Json;
using analysis::to_text;

constexpr std::size_t piece_size = 1 << 20;

/// To Perfetto, the host and each device are processes, and each row of a lane is a thread.
struct Track {
  std::size_t process;
  std::size_t thread;
};

/// The slice at one end of an arrow.
struct End {
  Track track;
  Interval time;
};

/// The file, and the numbers that must be unique in it.
struct Output {
  const std::function<void(std::string_view)>* write;
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
  bool is_empty = true;
  /// Of processes and threads. A thread with its process's id would be taken for the main one, and
  /// lose its place.
  std::size_t next_id = 1;
  std::uint64_t slices = 0;
  std::uint64_t arrows = 0;
};

/// Writes one trace's events.
class EventWriter {
 public:
  /// `shift` is added to every time.
  EventWriter(const ExportedTrace& trace, Time shift, Output& output)
      : timeline_(trace.timeline.get()), wanted_(&trace.wanted), shift_(shift), output_(&output) {}

  /// `owner` precedes the names of the processes.
  void add_tracks(const std::string& owner) {
    name_process(host_, format("{}host: {}", owner, timeline_->program));
    std::size_t& thread = output_->next_id;
    thread += 1 + timeline_->devices.size();
    first_thread_ = thread;
    for (const Lane& lane : timeline_->threads) name_thread({host_, thread++}, lane.title);
    for (std::size_t device = 0; device < timeline_->devices.size(); ++device) {
      name_process(host_ + 1 + device, owner + timeline_->devices[device]);
    }
    for (std::size_t queue = 0; queue < timeline_->queues.size(); ++queue) {
      const Lane& lane = timeline_->schedule.lanes[queue];
      const Track first{host_ + 1 + timeline_->queues[queue].device, thread};
      queue_tracks_.push_back(first);
      for (std::size_t row = 0; row < lane.rows.size(); ++row) {
        name_thread({first.process, thread++},
                    row == lane.timed_rows() ? lane.title + ", no device times"
                    : row != 0               ? format("{}, row {}", lane.title, row + 1)
                                             : lane.title);
      }
    }
  }

  void add_call(const trace::Call& call) {
    Json about = analysis::describe(call, identities_, timeline_->origin);
    if (!timeline_->calls.has(call.id) || !(*wanted_)(call.id)) return;
    Json details{{"call", number(call.id)},
                 {"result", call.stamp.result ? about["result"] : "never returned"}};
    if (about.contains("kernel")) details["kernel"] = about["kernel"];
    details.update(about["args"]);

    const Span span = timeline_->calls.span(call.id);
    const Track thread{host_, first_thread_ + timeline_->calls.label(call.id).thread};
    add_slice(thread, span, details);
    covered_ = covered_.joined(span.time);
    End head{thread, span.time};
    if (const Command* command = timeline_->schedule.find(call.id)) {
      if (command->bytes != 0) details["bytes"] = command->bytes;
      if (command->is_timed()) details["queued_ns"] = command->time.begin - command->submitted;
      head = {track_of(*command), command->time};
      add_slice(head.track, Schedule::span(*command), details);
      covered_ = covered_.joined(command->time);
      add_arrow("submission", {thread, span.time}, head);
    }
    for (const Dependency& edge : std::ranges::equal_range(
             dependencies_, number(call.id), {},
             [](const Dependency& item) -> std::uint64_t { return item.after; })) {
      const Command* before = timeline_->schedule.find(CallId{edge.before});
      if (before == nullptr || !(*wanted_)(CallId{edge.before})) continue;
      add_arrow(edge.is_by_event ? "event" : "queue order", {track_of(*before), before->time},
                head);
    }
  }

  void add_memory() {
    const Series& memory = timeline_->memory;
    for (std::size_t step = 0; step < memory.size() && memory.time(step) <= covered_.end; ++step) {
      if (step + 1 < memory.size() && memory.time(step + 1) < covered_.begin) continue;
      add(format(R"({{"ph":"C","pid":{},"ts":{},"name":"allocated","args":{{"bytes":{}}}}})", host_,
                 stamp(std::max(memory.time(step), covered_.begin)), memory.value(step)));
    }
  }

 private:
  static std::string microseconds(Time time) {
    return format("{}.{:03}", time / 1000, time % 1000);
  }
  std::string stamp(Time time) const { return microseconds(time + shift_); }

  Track track_of(const Command& command) const {
    const Track first = queue_tracks_[command.queue];
    return {first.process, first.thread + command.row};
  }

  void add(const std::string& event) {
    std::string& text = output_->text;
    text += std::exchange(output_->is_empty, false) ? "\n" : ",\n";
    text += event;
    if (text.size() >= piece_size) (*output_->write)(std::exchange(text, {}));
  }

  void name_process(std::size_t process, const std::string& name) {
    add(format(R"({{"ph":"M","pid":{},"name":"process_name","args":{{"name":{}}}}})", process,
               to_text(name)));
  }

  void name_thread(Track track, const std::string& name) {
    add(format(R"({{"ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":{}}}}})",
               track.process, track.thread, to_text(name)));
  }

  void add_slice(Track track, const Span& span, const Json& details) {
    ++output_->slices;
    add(format(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":{},"args":{}}})",
               track.process, track.thread, stamp(span.time.begin),
               microseconds(span.time.length()), name_of(span.kind),
               to_text(timeline_->names[span.name].full), to_text(details)));
  }

  /// Each end binds to the slice that encloses it, and the head must not come first.
  void add_arrow(std::string_view name, End tail, End head) {
    const Time leaves = std::min(tail.time.begin + 1, tail.time.end);
    const Time arrives = std::max(std::min(head.time.begin + 1, head.time.end), leaves);
    if (arrives > head.time.end) return;
    const Track from = tail.track;
    const Track to = head.track;
    add(format(R"({{"ph":"s","pid":{},"tid":{},"ts":{},"cat":"arrow","name":"{}","id":{}}})",
               from.process, from.thread, stamp(leaves), name, ++output_->arrows));
    add(format(
        R"({{"ph":"f","bp":"e","pid":{},"tid":{},"ts":{},"cat":"arrow","name":"{}","id":{}}})",
        to.process, to.thread, stamp(arrives), name, output_->arrows));
  }

  const Timeline* timeline_;
  const std::function<bool(CallId)>* wanted_;
  Time shift_;
  Output* output_;
  std::size_t host_ = output_->next_id;
  std::vector<Dependency> dependencies_ = find_dependencies(*timeline_);
  analysis::Identities identities_;
  std::size_t first_thread_ = 0;
  std::vector<Track> queue_tracks_;
  Interval covered_{far_away, -far_away};
};

void write_events(const ExportedTrace& trace, const std::string& owner, Time shift,
                  Output& output) {
  std::uint64_t last = trace.timeline->calls.size();
  while (last != 0 && !trace.wanted(CallId{last})) --last;
  EventWriter events(trace, shift, output);
  events.add_tracks(owner);
  try {
    read_batches(*trace.timeline->reader, 0, [&](const Batch& batch) {
      for (const trace::Call& record : batch.records()) {
        if (record.arguments) events.add_call(record);
        if (number(record.id) >= last && record.arguments) return false;
      }
      return true;
    });
  } catch (const trace::Damaged& error) {
    throw Error("{} is damaged: {}", trace.timeline->reader->path(), error.what());
  }
  events.add_memory();
}

}  // namespace

std::uint64_t write_perfetto(std::span<const ExportedTrace> traces,
                             const std::function<void(std::string_view)>& write) {
  std::vector<const Timeline*> timelines;
  for (const ExportedTrace& trace : traces) timelines.push_back(trace.timeline.get());
  const std::vector<Time> offsets = align(timelines);
  // Perfetto drops what lies before zero.
  Time zero = far_away;
  for (std::size_t index = 0; index < traces.size(); ++index) {
    zero = std::min(zero, offsets[index] + timelines[index]->extent.begin);
  }
  Output output{&write};
  for (std::size_t index = 0; index < traces.size(); ++index) {
    write_events(traces[index], traces.size() > 1 ? timelines[index]->title + ", " : "",
                 offsets[index] - zero, output);
  }
  write(output.text + "\n]}\n");
  return output.slices;
}

}  // namespace urr::timeline
