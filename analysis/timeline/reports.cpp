#include "analysis/timeline/reports.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>
#include <fstream>

#include "analysis/json.hpp"
#include "support/text.hpp"
#include "trace/reader.hpp"

namespace urr::timeline {
namespace {

using analysis::Json;
using enum Finding::Severity;

/// A field that is absent reads as null, and so as empty.
const Json& field(const Json& object, const char* name) {
  static const Json null;
  return object.contains(name) ? object[name] : null;
}

std::string text_in(const Json& object, const char* name) {
  const Json& value = field(object, name);
  return value.is_string() ? value.get<std::string>()
         : value.is_null() ? std::string()
                           : analysis::to_text(value);
}

std::uint64_t count_in(const Json& object, const char* name) {
  const Json& value = field(object, name);
  return value.is_number_unsigned() ? value.get<std::uint64_t>() : 0;
}

/// Nothing if the file is gone: a saved report outlives them.
std::optional<Payload> payload_in(const std::string& path, std::string title,
                                  std::uint64_t offset) {
  const auto file =
      std::make_shared<Descriptor>(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!*file || fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size == 0) {
    return std::nullopt;
  }
  const auto read = [file, offset](Range range) {
    Payload::Page page{std::vector<std::byte>(range.size()), std::vector<bool>(range.size(), true)};
    trace::FrameFile(file->get(), 0).read(range.begin - offset, page.bytes);
    return page;
  };
  return Payload{
      .title = std::move(title), .range = {offset, offset + status.st_size}, .read = read};
}

class Parser {
 public:
  Parser(const Timeline& timeline, const std::string& folder)
      : timeline_(&timeline), folder_(&folder) {}

  void read_replay(const Json& json) {
    report.source = Report::Source::replay;
    report.device = text_in(json, "device");
    const std::string verdict = text_in(json, "verdict");
    report.summary = format("{}{}; {} checked, {} unchecked", verdict,
                            report.device.empty() ? "" : " on " + report.device,
                            byte_count(count_in(json, "checked_bytes")),
                            byte_count(count_in(json, "unchecked_bytes")));
    const Json& culprit = field(json, "culprit");
    const Json& stop = field(json, "stop");
    bool has_named_culprit = false;
    for (const Json& entry : field(json, "differences")) {
      const bool is_culprit = !has_named_culprit && field(entry, "call") == field(culprit, "call");
      has_named_culprit |= is_culprit;
      add(error, is_culprit ? "culprit" : "difference", difference_text(entry), entry).difference =
          difference_in(entry);
    }
    if (!culprit.is_null() && !has_named_culprit) {
      add(error, "culprit",
          stop.is_null() ? "the first command to go wrong" : text_in(stop, "reason"), culprit);
    }
    std::ranges::stable_partition(report.findings,
                                  [](const Finding& found) { return found.kind == "culprit"; });
    for (const Json& entry : field(json, "suspects")) {
      add(warning, "suspect", "may have written the wrong bytes", entry);
    }
    if (const Json& nan = field(json, "first_nan"); !nan.is_null()) {
      add(field(nan, "expected") == true ? note : warning, "first NaN",
          format("in {}, at index {}", text_in(nan, "memory"), count_in(nan, "index")), nan);
    }
    for (const Json& entry : field(json, "varying")) {
      add(warning, "varies", format("{} differs between runs", text_in(entry, "memory")), entry);
    }
    add_stop(stop);
    for (const Json& entry : field(json, "unchecked")) {
      add(note, "unchecked", text_in(entry, "reason"), entry);
    }
    for (const Json& entry : field(json, "caveats")) {
      if (verdict != "match") add(note, "note", text_in(entry, "reason"), entry);
    }
  }

  void read_check(const Json& json) {
    report.source = Report::Source::check;
    std::map<std::string, std::uint64_t> counts;
    for (const Json& entry : field(json, "findings")) {
      std::string kind = text_in(entry, "kind");
      const auto severity = kind.find("leak") != std::string::npos ? note
                            : kind.starts_with("possible")         ? warning
                                                                   : error;
      std::ranges::replace(kind, '_', ' ');
      ++counts[kind];
      Finding& finding =
          add(severity, kind, format("{}: {}", text_in(entry, "memory"), text_in(entry, "reason")),
              entry);
      if (const std::uint64_t count = count_in(entry, "count"); count > 1)
        finding.text += format(" (and {} more like it)", count - 1);
      for (const Json& call : field(entry, "calls")) add_call(finding, call);
    }
    for (const auto& [kind, count] : counts) {
      report.summary += format("{}{}: {}", report.summary.empty() ? "" : ", ", kind, count);
    }
    if (counts.empty()) report.summary = "nothing found";
    for (const Json& entry : field(json, "unchecked"))
      add(note, "unchecked", text_in(entry, "reason"), entry);
    if (!field(json, "unchecked").empty()) report.summary += "; some calls went unchecked";
    if (field(json, "complete") == false) report.summary += "; the trace ends early";
  }

  void read_bench(const Json& json) {
    report.source = Report::Source::bench;
    report.device = text_in(json, "device");
    const auto add_time = [&](const Json& entry, std::string_view subject) -> Finding& {
      const bool is_slower = field(entry, "regression") == true;
      const Json& median = field(entry, "median_ns");
      const double length = median.is_number() ? median.get<double>() : 0;
      std::string text =
          format("{}median {}", subject, duration(std::clamp<double>(length, 0, far_away)));
      if (const Json& ratio = field(entry, "ratio"); ratio.is_number()) {
        text += format(", {:.2f} times the baseline", ratio.get<double>());
      }
      return add(is_slower ? error : note, is_slower ? "regression" : "time", text, {});
    };
    const std::vector<Name>& names = timeline_->names;
    const std::vector<Command>& commands = timeline_->schedule.commands;
    for (const Json& entry : field(json, "kernels")) {
      const std::string name = text_in(entry, "name");
      const auto known = std::ranges::find_if(
          names, [&](const Name& own) { return own.is_kernel && own.full == name; });
      Finding& finding = add_time(entry, known != names.end() ? "" : name + ": ");
      if (known == names.end()) continue;
      finding.kernel = known - names.begin();
      const auto first = std::ranges::find(commands, finding.kernel, &Command::name);
      if (first != commands.end()) finding.calls.push_back(CallId{first->call});
    }
    const auto is_placed = [](const Finding& finding) { return finding.kernel.has_value(); };
    if (report.findings.size() > 1 && std::ranges::none_of(report.findings, is_placed)) {
      throw Error("it is about another trace: {} has none of its kernels", timeline_->title);
    }
    for (const auto& total : field(json, "totals").items())
      add_time(total.value(), format("{} in all: ", total.key()));
    for (const Json& change : field(json, "changed")) {
      add(note, "changed",
          format("the {}, from {} to {}", text_in(change, "what"), text_in(change, "from"),
                 text_in(change, "to")),
          {});
    }
    add_stop(field(json, "stop"));
    const auto regressions = std::ranges::count(report.findings, "regression", &Finding::kind);
    report.summary = format("{} on {}; results: {}",
                            json.contains("regressions") ? counted(regressions, "regression")
                                                         : "timed without a baseline",
                            report.device, text_in(json, "verdict"));
  }

  Report report;

 private:
  Finding& add(Finding::Severity severity, std::string kind, std::string text, const Json& entry) {
    Finding& finding = report.findings.emplace_back(severity, std::move(kind), std::move(text));
    add_call(finding, field(entry, "call"));
    const std::string kernel = text_in(entry, "kernel");
    const Name* own = finding.calls.empty()
                          ? nullptr
                          : timeline_->kernel_of(timeline_->calls.label(finding.calls.front()));
    if (own != nullptr && !kernel.empty() && own->full != kernel) {
      throw Error("it is about another trace: its call {} runs \"{}\", and this one's \"{}\"",
                  finding.calls.front(), kernel, own->full);
    }
    return finding;
  }

  void add_stop(const Json& stop) {
    if (stop.is_null()) return;
    const std::string kind = text_in(stop, "verdict");
    add(kind == "crashed" || kind == "hung" ? error : warning, kind, text_in(stop, "reason"), stop);
  }

  void add_call(Finding& finding, const Json& call) const {
    if (!call.is_number_unsigned() || call == 0) return;
    const CallId id{call.get<std::uint64_t>()};
    if (timeline_->calls.has(id)) {
      finding.calls.push_back(id);
    } else if (timeline_->incompleteness.empty()) {
      throw Error("it is about another trace: it names call {}, and {} has {}", id,
                  timeline_->title, timeline_->calls.size());
    }
  }

  static std::string difference_text(const Json& entry) {
    const bool is_typed = count_in(entry, "elements") != 0 && text_in(entry, "type") != "bytes";
    std::string place = is_typed ? format("index {}", count_in(entry, "index"))
                                 : format("offset {}", count_in(entry, "offset"));
    if (field(entry, "row").is_number()) {
      place = format("row {}, column {}", count_in(entry, "row"), count_in(entry, "column"));
    }
    return format(
        "{} in {}, the first at {}: expected {}, got {}",
        is_typed
            ? counted(count_in(entry, "elements"), format("wrong {} value", text_in(entry, "type")))
            : counted(count_in(entry, "bytes"), "wrong byte"),
        text_in(entry, "memory"), place, text_in(entry, is_typed ? "expected_value" : "expected"),
        text_in(entry, is_typed ? "actual_value" : "actual"));
  }

  std::optional<Difference> difference_in(const Json& entry) const {
    const auto side = [&](const char* name) {
      const std::string file = text_in(entry, name);
      auto payload =
          payload_in(file.starts_with('/') ? file : *folder_ + "/" + file, text_in(entry, "memory"),
                     count_in(entry, "file_offset") % far_away);
      if (payload) payload->pitch = count_in(entry, "pitch");
      return payload;
    };
    auto expected = side("expected_file");
    auto actual = side("actual_file");
    if (!expected || !actual || expected->range != actual->range) return std::nullopt;
    return Difference{std::move(*expected), std::move(*actual),
                      parse_element_type(text_in(entry, "type")).value_or(ElementType::bytes),
                      count_in(entry, "offset")};
  }

  const Timeline* timeline_;
  const std::string* folder_;
};

/// The numbers of a line of CSV. An empty or malformed one is absent.
std::array<std::optional<Time>, 5> numbers_in(std::string_view line) {
  std::array<std::optional<Time>, 5> numbers;
  for (std::optional<Time>& number : numbers) {
    const std::string_view cell = line.substr(0, line.find(','));
    Time value = 0;
    if (std::from_chars(std::to_address(cell.begin()), std::to_address(cell.end()), value).ec ==
        std::errc()) {
      number = std::clamp(value, -far_away / 4, far_away / 4);
    }
    line.remove_prefix(std::min(cell.size() + 1, line.size()));
  }
  return numbers;
}

}  // namespace

std::string_view name_of(Report::Source source) {
  constexpr std::array<std::string_view, Report::source_count> names{"replay", "check", "bench"};
  return names[static_cast<int>(source)];
}

Report parse_report(std::string_view text, const Timeline& timeline, const std::string& folder) {
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) throw Error("it is not JSON");
  Parser parser(timeline, folder);

  if (json.contains("findings")) {
    parser.read_check(json);
  } else if (json.contains("kernels") && json.contains("totals")) {
    parser.read_bench(json);
  } else if (json.contains("verdict") && json.contains("checked_bytes")) {
    parser.read_replay(json);
  } else {
    throw Error("it is not what urr replay, check or bench print with --json");
  }
  std::ranges::stable_sort(parser.report.findings, std::greater(), &Finding::severity);
  return std::move(parser.report);
}

std::shared_ptr<const Schedule> read_replay_times(const std::string& path,
                                                  const Timeline& timeline) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line) || !line.starts_with("call,submit_ns,start_ns,end_ns,differs")) {
    throw Error("{} is not what urr replay --times writes", path);
  }
  auto schedule = std::make_shared<Schedule>();
  std::vector<Command>& commands = schedule->commands;
  while (std::getline(file, line)) {
    const auto [call, submitted, start, end, differs] = numbers_in(line);
    const Command* recorded = timeline.schedule.find(static_cast<CallId>(call.value_or(0)));
    if (recorded == nullptr || !submitted) continue;
    Command& command = commands.emplace_back(*recorded);
    const bool is_timed = start && end && *start <= *end && *end != 0;
    command.submitted = *submitted;
    command.time = is_timed ? Interval{*start, *end} : Interval{*submitted, *submitted};
    command.timing = is_timed ? Timing::measured : Timing::untimed;
    command.kind = timeline.names[command.name].kind;
    command.is_flagged = differs.value_or(0) != 0;
  }
  std::ranges::stable_sort(commands, {}, &Command::call);
  schedule->arrange(timeline.queues);
  return schedule;
}

}  // namespace urr::timeline
