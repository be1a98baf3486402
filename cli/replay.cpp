#include "cli/replay_options.hpp"
#include "cli/replay_report.hpp"
#include "cli/side_files.hpp"
#include "cli/staged_files.hpp"
#include "cli/suite.hpp"

namespace urr::cli {
namespace {

namespace fs = std::filesystem;
using analysis::Json;
using namespace urr::replay;

struct ReplayArguments : RunArguments {
  std::vector<std::string> paths;
  std::string expectations;
  std::string junit;
  std::vector<std::string> against;
  std::string against_adapter;
  std::string fill;
  std::string save;
  std::string times;
  std::string differences;
  std::uint64_t repeat = 1;
  bool strict = false;
  bool no_timing = false;
  bool list_relocations = false;
  bool force = false;
};

Options options_of(const ReplayArguments& arguments) {
  Options options = arguments.options();
  options.strict = arguments.strict;
  options.timing = !arguments.no_timing;
  options.list_relocations = arguments.list_relocations;
  if (!arguments.fill.empty()) options.fill = parse_fill(arguments.fill);
  options.runs = arguments.repeat;
  options.against = parse_selectors(arguments.against);
  options.against_adapter = parse_adapter("--against-adapter", arguments.against_adapter);
  options.keeps_commands = !arguments.times.empty();
  options.keeps_differences = !arguments.differences.empty();
  if (options.against.empty() && !options.against_adapter.empty()) {
    throw Error("--against-adapter needs --against to name a device");
  }
  if (!arguments.save.empty() && (!options.against.empty() || options.runs > 1 || options.fill)) {
    throw Error(
        "--save keeps the results of one plain replay, so it does not go with --against, --repeat "
        "or --fill");
  }
  return options;
}

/// Before the replay, which may take long.
void check_can_write(const std::string& option, const fs::path& path, bool force) {
  if (path.empty()) return;
  if (!path.has_filename()) throw Error("{} must name a file, not \"{}\"", option, path.string());
  if (std::error_code ignored; !force && fs::exists(fs::symlink_status(path, ignored))) {
    throw Error("{} exists; give {} another name, or pass --force", path.string(), option);
  }
  StagedFiles(path.parent_path(), {.overwrite = force}).create(path.filename());
}

Report replay_with_progress(trace::Reader& reader, Options options, bool shows_progress) {
  Progress progress("replaying", reader.summary().calls(), shows_progress);
  options.on_progress = [&](CallId call) {
    StagedFiles::stop_if_signalled();
    progress.show(number(call));
  };
  return urr::replay::replay(reader, options);
}

Report replay_and_save(trace::Reader& reader, Options options, const ReplayArguments& arguments,
                       SideFiles& side_files) {
  const fs::path output(arguments.save);
  StagedFiles files(output.parent_path(), {.overwrite = arguments.force});
  const Descriptor file = files.create(output.filename());
  options.save = format("/proc/self/fd/{}", file.get());
  Report report = replay_with_progress(reader, options, arguments.progress);
  if (report.stop && report.stop != Verdict::partial) {
    tell(format("{} was not written, as the replay stopped early", arguments.save));
    return report;
  }
  side_files.write([&] {
    files.commit();
    tell(format("wrote {}, with this device's results{}", arguments.save,
                report.differing_bytes != 0 ? ", which differ from the recorded ones" : ""));
  });
  return report;
}

void write_times(const Report& report, const fs::path& path, bool force) {
  std::string text = "call,submit_ns,start_ns,end_ns,differs\n";
  for (const CommandTimes& command : report.commands) {
    text += format("{},{},{},{},{:d}\n", command.call, command.submit, command.start, command.end,
                   command.differs);
  }
  StagedFiles files(path.parent_path(), {.overwrite = force});
  files.write(path.filename(), std::as_bytes(std::span(text)));
  files.commit();
}

/// Returns the report's entries, with the files' names added.
Json write_differences(const Report& report, const fs::path& folder, bool force, Json entries) {
  StagedFiles files(folder, {.overwrite = force, .make_folder = true});
  for (std::size_t index = 0; index < report.differences.size(); ++index) {
    const Difference& difference = report.differences[index];
    if (difference.expected_window.empty()) continue;
    for (const auto& [side, bytes] : {std::pair("expected", &difference.expected_window),
                                      std::pair("actual", &difference.actual_window)}) {
      const std::string name = format("{:02}-{}.bin", index, side);
      files.write(name, *bytes);
      entries[index][format("{}_file", side)] = (folder / name).string();
    }
    entries[index]["file_offset"] = difference.window_offset;
  }
  files.commit();
  return entries;
}

bool is_suite(const ReplayArguments& arguments) {
  std::error_code ignored;
  return arguments.paths.size() > 1 || fs::is_directory(arguments.paths.front(), ignored) ||
         !arguments.junit.empty() || !arguments.expectations.empty();
}

int run(const ReplayArguments& arguments) {
  const Options options = options_of(arguments);
  if (is_suite(arguments)) {
    if (!arguments.save.empty() || options.keeps_commands || options.keeps_differences) {
      throw Error(
          "--save, --times and --differences are for one trace, so they do not go with several, a "
          "folder, --junit or --expectations");
    }
    return run_suite({arguments.paths, arguments.expectations, arguments.junit, arguments.force,
                      arguments.json, arguments.progress},
                     options);
  }
  // replay() checks the frames that it does not use. What is saved must end before any damage.
  trace::Reader reader(arguments.paths.front(), arguments.save.empty()
                                                    ? trace::Checking::index
                                                    : trace::Checking::small_files);
  require_apart("--times", arguments.times, arguments.paths.front());
  require_apart("--times", arguments.times, arguments.save);
  check_can_write("--save", arguments.save, arguments.force);
  check_can_write("--times", arguments.times, arguments.force);
  if (options.keeps_differences) {
    StagedFiles files(arguments.differences, {.overwrite = arguments.force, .make_folder = true});
    for (const char* first : {"00-expected.bin", "00-actual.bin"}) files.create(first);
  }

  SideFiles side_files;
  const Report report = arguments.save.empty()
                            ? replay_with_progress(reader, options, arguments.progress)
                            : replay_and_save(reader, options, arguments, side_files);
  // Where nothing could run at all, the reason is an error message too.
  if (report.stop && report.device.empty()) tell(report.stop_reason.text);
  Json json = arguments.json || options.keeps_differences ? json_of(report, options) : Json();
  if (options.keeps_commands) {
    side_files.write([&] { write_times(report, arguments.times, arguments.force); });
  }
  if (options.keeps_differences) {
    side_files.write([&] {
      json["differences"] =
          write_differences(report, arguments.differences, arguments.force, json["differences"]);
    });
  }
  const int status = side_files.status_after(exit_status(report.verdict));
  if (arguments.json) {
    json["status"] = status;
    std::puts(analysis::to_text(json, 2).c_str());
  } else {
    print_verdict(report, options);
    if (options.timing) print_times(report);
  }
  return status;
}

}  // namespace

void declare_replay(Command& command) {
  ReplayArguments& arguments = command.runs(run);
  command.option("file", arguments.paths, "The trace, or a suite of traces and folders").required();
  arguments.declare(command);
  command.flag("--strict", arguments.strict, "Exit 3 if anything goes unchecked");
  command
      .option("--against", arguments.against,
              "Run a reference device in step, and name the first command whose output differs "
              "from that one's")
      .named("SELECTOR");
  command.option("--against-adapter", arguments.against_adapter, "As --adapter, for the reference")
      .named("WHICH");
  command
      .option("--save", arguments.save,
              "Write the trace again with this device's results and every command's outputs, as "
              "the reference for other machines")
      .writes("FILE");
  command.option("--repeat", arguments.repeat, "Run this often, and show the outputs that vary")
      .named("N")
      .between(1, 1000);
  command
      .option("--fill", arguments.fill,
              "The byte for new device memory and buffers, or none (default: as recorded)")
      .named("BYTE");
  command.flag("--no-timing", arguments.no_timing, "Leave event profiling off");
  command.flag("--list-relocations", arguments.list_relocations,
               "List on stderr every value that is taken for a pointer");
  command.option("--times", arguments.times, "Write each command's times as CSV").writes("FILE");
  command
      .option("--differences", arguments.differences,
              "Write the expected and the actual bytes of each difference")
      .writes("FOLDER");
  command.option("--junit", arguments.junit, "Write a suite's results as JUnit XML").writes("FILE");
  command
      .option("--expectations", arguments.expectations,
              "A suite's known failures, one a line: TRACE, BACKEND, DEVICE[, VERDICTS[, REASON]]")
      .named("FILE");
  command.flag("-f,--force", arguments.force, "Overwrite existing files");
  command.footer(
      "Example: urr replay run.urr --device cuda:0 --against opencl:0\n\n"
      "Exit status: 0 match or close; 1 diverged; 2 wrong usage or an unreadable file; 3 "
      "unsupported, unchecked or partial; 4 crashed or hung. A suite gives the first of 1, 4, 2 "
      "and 3 that is no known failure, and 1 for an unexpected pass.");
}

}  // namespace urr::cli
