#include "replay/bench.hpp"

#include <fstream>

#include "cli/replay_options.hpp"
#include "cli/replay_report.hpp"

namespace urr::cli {
namespace {

using analysis::Json;
using namespace urr::replay;

/// With fewer, the noise cannot be told.
constexpr std::uint64_t least_runs = 3;
/// A regression must outlast this many more batches of runs.
constexpr int confirmations = 2;
/// Of the whole replay, for a total to be judged.
constexpr double least_share = 0.01;
constexpr std::array settings{"device", "adapter", "driver", "runtime", "schedule"};

struct BenchArguments : RunArguments {
  std::string file;
  std::string baseline;
  std::uint64_t repeat = 9;
  std::uint64_t warmup = 1;
  double threshold = 10;
};

struct Baseline {
  Timings timings;
  std::map<std::string, std::string> settings;
};

Timing timing_in(const std::string& name, const Json& json) {
  Timing timing{name, json.value("count", std::uint64_t{0}), json.at("samples_ns"),
                json.at("best_ns")};
  if (timing.samples.size() < least_runs) {
    throw Error("it has too few runs to tell the noise; make it with --repeat {} or more",
                least_runs);
  }
  return timing;
}

Baseline read_baseline(const std::string& path) {
  std::ifstream file(path);
  if (file.peek() == std::ifstream::traits_type::eof()) {
    throw Error("cannot read the baseline {}: {}", path,
                file.is_open() && !file.bad() ? "it is empty" : last_error());
  }
  try {
    const Json json = Json::parse(file);
    if (const std::string verdict = json.at("verdict");
        verdict != "match" && verdict != "close" && verdict != "unchecked") {
      throw Error("its replay gave the verdict {}", verdict);
    }
    Baseline baseline;
    for (const auto& [name, total] : json.at("totals").items())
      baseline.timings.totals.push_back(timing_in(name, total));
    for (const Json& kernel : json.at("kernels"))
      baseline.timings.kernels.push_back(timing_in(kernel.at("name"), kernel));
    for (const char* setting : settings) baseline.settings[setting] = json.at(setting);
    return baseline;
  } catch (const Json::exception& error) {
    throw Error("the baseline {} is not what \"urr bench --json\" prints: {}", path, error.what());
  } catch (const Error& error) {
    throw Error("the baseline {} cannot serve: {}", path, error.what());
  }
}

/// The report, from which the text is made too.
class Results {
 public:
  Results(const BenchArguments& arguments, const Bench& bench,
          const std::optional<Baseline>& baseline)
      : threshold_(arguments.threshold / 100) {
    const Report& report = bench.report();
    const Timings timings = bench.timings();
    json = {{"verdict", name_of(report.verdict)},
            {"device", report.device},
            {"adapter", report.adapter},
            {"driver", report.driver_version},
            {"runtime", report.runtime},
            {"schedule", arguments.schedule},
            {"runs", timings.totals.front().samples.size()},
            {"kernels", Json::array()},
            {"totals", Json::object()}};
    for (const Timing& kernel : timings.kernels) {
      Json entry{{"name", kernel.name}};
      entry.update(describe(kernel, baseline ? &baseline->timings.kernels : nullptr, true));
      json["kernels"].push_back(entry);
    }
    const auto is_in_baseline = [&](const Timing& kernel) {
      const auto found = std::ranges::find(baseline->timings.kernels, kernel.name, &Timing::name);
      return found != baseline->timings.kernels.end() && found->count == kernel.count;
    };
    const bool is_same_work = baseline &&
                              baseline->timings.kernels.size() == timings.kernels.size() &&
                              std::ranges::all_of(timings.kernels, is_in_baseline);
    for (const Timing& total : timings.totals) {
      // The other two are sums of what is judged already. And a sliver of a run moves with where
      // the scheduler puts a thread.
      const bool matters = total.median() >= least_share * timings.totals.back().median();
      const bool is_judged =
          is_same_work && matters && total.name != "device" && total.name != "wall";
      json["totals"][total.name] =
          describe(total, baseline ? &baseline->timings.totals : nullptr, is_judged);
    }
    if (!baseline) return;
    json["threshold_percent"] = arguments.threshold;
    json["regressions"] = regressions;
    json["changed"] = Json::array();
    for (const char* setting : settings) {
      const std::string& before = baseline->settings.at(setting);
      if (json[setting] != before)
        json["changed"].push_back({{"what", setting}, {"from", before}, {"to", json[setting]}});
    }
    json["missing"] = Json::array();
    for (const Timing& kernel : baseline->timings.kernels) {
      if (std::ranges::count(timings.kernels, kernel.name, &Timing::name) == 0)
        json["missing"].push_back(kernel.name);
    }
    const auto has_ratio = [](const Json& kernel) { return !kernel["ratio"].is_null(); };
    compares_nothing = !timings.kernels.empty() && std::ranges::none_of(json["kernels"], has_ratio);
  }

  Json json;
  std::uint64_t regressions = 0;
  bool compares_nothing = false;

 private:
  Json describe(const Timing& timing, const std::vector<Timing>* earlier, bool is_judged) {
    Json entry{{"count", timing.count},
               {"median_ns", timing.median()},
               {"spread_ns", timing.spread()},
               {"best_ns", timing.best},
               {"samples_ns", timing.samples}};
    if (earlier == nullptr) return entry;
    entry.update({{"ratio", nullptr}, {"regression", false}});
    const auto before = std::ranges::find(*earlier, timing.name, &Timing::name);
    const auto change =
        before != earlier->end() ? compare(timing, *before, threshold_) : std::nullopt;
    if (!change) return entry;
    regressions += is_judged && change->is_regression ? 1 : 0;
    entry.update({{"baseline_ns", before->median()},
                  {"baseline_count", before->count},
                  {"ratio", change->ratio},
                  {"noise", change->noise},
                  {"regression", is_judged && change->is_regression}});
    return entry;
  }

  double threshold_;
};

void print_row(const Json& entry, const std::string& name) {
  const double median = entry["median_ns"];
  const std::uint64_t count = entry["count"];
  std::string change;
  if (entry.contains("ratio")) {
    change = entry["ratio"].is_null() ? format("{:>7} {:<10}", "-", "")
                                      : format(" {:>6.2f} {:<10}", entry["ratio"].get<double>(),
                                               entry["regression"] ? "REGRESSION" : "");
  }
  print("{:>10} {:>6.1f}% {:>8}{}  {}{}", duration(std::llround(median)),
        median > 0 ? 100 * entry["spread_ns"].get<double>() / median : 0.0,
        count != 0 ? format("{}", count) : "", change, name,
        entry.value("baseline_count", count) != count
            ? format(" ({} in the baseline)", entry["baseline_count"].get<std::uint64_t>())
            : "");
}

void print_results(const Results& results) {
  const Json& json = results.json;
  const bool has_baseline = json.contains("regressions");
  print_field("timed", counted(json["runs"], "run"));
  for (const Json& change : json.value("changed", Json::array())) {
    print_field("changed",
                format("the {}, from {} to {}", change["what"].get<std::string>(),
                       change["from"].get<std::string>(), change["to"].get<std::string>()));
  }
  for (const Json& name : json.value("missing", Json::array())) {
    print_field("missing",
                format("kernel \"{}\" is in the baseline only", name.get<std::string>()));
  }
  if (has_baseline && !results.compares_nothing) {
    print_field("timing",
                format("{} beyond the noise and {:g}%",
                       results.regressions == 0 ? "no regression"
                                                : counted(results.regressions, "regression"),
                       json["threshold_percent"].get<double>()));
  }
  const std::string ratio = has_baseline ? format("{:>7} {:<10}", "ratio", "") : "";
  print("");
  print("{:>10} {:>7} {:>8}{}  kernel, for one launch", "median", "spread", "count", ratio);
  for (const Json& kernel : json["kernels"]) print_row(kernel, kernel["name"]);
  print("");
  print("{:>10} {:>7} {:>8}{}  total, for one run", "median", "spread", "count", ratio);
  for (const auto& [name, total] : json["totals"].items()) print_row(total, name);
}

int status_of(const Report& report, const Results& results) {
  if (report.stop || report.verdict == Verdict::diverged) return exit_status(report.verdict);
  if (results.regressions != 0) return 1;
  const bool is_in_doubt = report.verdict == Verdict::unchecked && report.unchecked_bytes != 0;
  return results.compares_nothing || is_in_doubt ? no_verdict : 0;
}

int bench(const BenchArguments& arguments) {
  Options options = arguments.options();
  std::optional<Baseline> baseline;
  if (!arguments.baseline.empty()) baseline = read_baseline(arguments.baseline);
  if (baseline && arguments.repeat < least_runs) {
    throw Error("--baseline needs --repeat {} or more, to tell a regression from noise",
                least_runs);
  }
  trace::Reader reader(arguments.file);
  const std::uint64_t calls = reader.summary().calls();
  std::optional<Progress> progress(
      std::in_place, "timing", calls * (arguments.warmup + arguments.repeat), arguments.progress);
  std::uint64_t done = 0;
  options.on_progress = [&](CallId call) { progress->show(done * calls + number(call)); };

  Bench bench(reader, options);
  const auto run = [&](std::uint64_t runs, bool counts) {
    for (; runs != 0 && !bench.report().stop; --runs, ++done) bench.run(counts);
  };
  run(arguments.warmup, false);
  run(arguments.repeat, true);
  Results results(arguments, bench, baseline);
  for (int batch = 0; batch < confirmations && results.regressions != 0; ++batch) {
    run(arguments.repeat, true);
    results = Results(arguments, bench, baseline);
  }
  progress.reset();

  const Report& report = bench.report();
  if (report.stop) tell(format("the replay stopped: {}", report.stop_reason.text));
  if (results.compares_nothing && !report.stop)
    tell("no kernel has times both here and in the baseline");
  const int status = status_of(report, results);
  if (arguments.json) {
    results.json.update({{"status", status}, {"stop", json_of(report, options).at("stop")}});
    std::puts(analysis::to_text(results.json, 2).c_str());
  } else {
    print_verdict(report, options);
    if (!report.stop) print_results(results);
  }
  return status;
}

}  // namespace

void declare_bench(Command& command) {
  BenchArguments& arguments = command.runs(bench);
  command.trace(arguments.file);
  arguments.declare(command);
  command.option("--repeat", arguments.repeat, "The runs to time")
      .named("N")
      .between(1, 1e6)
      .shows_default();
  command.option("--warmup", arguments.warmup, "The runs to discard first")
      .named("N")
      .between(0, 1e6)
      .shows_default();
  command.option("--baseline", arguments.baseline, "What an earlier \"urr bench --json\" printed")
      .named("FILE");
  command.option("--threshold", arguments.threshold, "The least slowdown that is a regression")
      .named("PERCENT")
      .between(0, 1e6)
      .shows_default();
  command.footer(
      "Example: urr bench run.urr --json > old.json; urr bench run.urr --baseline old.json\n\n"
      "Exit status: 0 no regression; 1 a regression, or wrong results; 2 wrong usage or an "
      "unreadable file; 3 it cannot run here, or nothing could be compared; 4 crashed or hung.");
}

}  // namespace urr::cli
