#include <cctype>
#include <charconv>
#include <cmath>

#include "capture/collector/recorder.hpp"
#include "capture/launch_bound.hpp"
#include "cli/commands.hpp"
#include "support/system.hpp"

namespace urr::cli {

int parse_fill(const std::string& text) {
  if (text == "none") return -1;
  const bool is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const char* end = text.data() + text.size();
  std::uint8_t value = 0;
  const auto parsed =
      std::from_chars(text.data() + (is_hexadecimal ? 2 : 0), end, value, is_hexadecimal ? 16 : 10);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    throw Error("--fill takes a byte such as 0, 255 or 0xAB, or none, but not \"{}\"", text);
  }
  return value;
}

namespace {

struct RecordArguments {
  std::vector<std::string> command;
  std::string output;
  std::string outputs = "observed";
  std::string fill = "0";
  std::string ranks = "all";
  std::string max_size = "none";
  std::string from;
  std::string to;
  double wait = 0;
  double linger = 3;
  std::uint64_t max_work_group_size = 0;
  bool force = false;
  bool overlap = false;
  bool no_timing = false;
  bool no_data = false;
};

/// Zero for "none". The units are those of GNU's tools: M and MiB are 2^20, and MB is 10^6.
std::uint64_t parse_max_size(const std::string& text) {
  constexpr std::uint64_t smallest = 16 << 10;
  if (text == "none") return 0;
  double size = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, size, std::chars_format::fixed);
  std::string unit;
  for (const unsigned char letter : std::string_view(parsed.ptr, end)) {
    if (letter != ' ') unit += static_cast<char>(std::tolower(letter));
  }
  if (const auto power = std::string_view("kmgt").find(unit[0]); power != std::string::npos) {
    unit.erase(0, unit.substr(1) == "ib" ? 3 : 1);
    size *= std::pow(unit == "b" ? 1000 : 1024, power + 1);
  }
  if (parsed.ec != std::errc() || (!unit.empty() && unit != "b") || !(size < 0x1p63)) {
    throw Error("--max-size takes a size such as 500M, 1.5G or 2000000, but not \"{}\"", text);
  }
  if (size < smallest) {
    throw Error("--max-size {} leaves no room for a trace; give at least 16K", text);
  }
  return static_cast<std::uint64_t>(size);
}

std::string default_output(const std::string& program) {
  std::string name;
  for (const char letter : program.substr(program.rfind('/') + 1)) {
    name.append(letter == '%' ? 2 : 1, letter);
  }
  return name + ".urr";
}

int record(const RecordArguments& arguments) try {
  capture::RecordRequest request{arguments.command, arguments.output, arguments.force};
  if (request.output.empty()) request.output = default_output(arguments.command.front());
  if (arguments.ranks != "all") request.ranks = capture::RankChoice(arguments.ranks);
  request.max_size = parse_max_size(arguments.max_size);
  request.linger_nanoseconds = static_cast<std::uint64_t>(arguments.linger * 1e9);
  request.settings = {.fill = static_cast<std::int16_t>(parse_fill(arguments.fill)),
                      .all_outputs = arguments.outputs == "all",
                      .overlap = arguments.overlap,
                      .timing = !arguments.no_timing,
                      .wait_milliseconds = static_cast<std::uint64_t>(arguments.wait * 1000)};
  request.settings.max_work_group_size = arguments.max_work_group_size;
  if (request.settings.all_outputs && request.settings.overlap) {
    throw Error("--outputs all waits for every command, which --overlap forbids; choose one");
  }
  if (arguments.no_data && (request.settings.all_outputs || request.settings.fill > 0)) {
    throw Error("--no-data records no memory, so it does not go with --outputs all or --fill");
  }
  request.settings.no_data = arguments.no_data;
  if (arguments.no_data) request.settings.fill = -1;
  capture::set_window(request.settings, arguments.from, arguments.to);
  return capture::record(request);
} catch (const Error& error) {
  tell_error(error.what());
  return capture::recording_failed;
}

}  // namespace

void declare_record(Command& command) {
  RecordArguments& arguments = command.runs(record);
  command.misuse = capture::recording_failed;
  command
      .option("-o,--output", arguments.output,
              "The trace to write (default: PROGRAM.urr). %r stands for the rank")
      .writes("FILE");
  command.flag("-f,--force", arguments.force, "Overwrite an existing trace");
  command.option("--ranks", arguments.ranks, "Under MPI or Slurm, record only these, such as 0,2-3")
      .named("LIST");
  command
      .option("--max-size", arguments.max_size,
              "Stop recording, and let the program go on, when a trace reaches this size, such as "
              "500M or 2G")
      .named("SIZE");
  command
      .option("--max-work-group-size", arguments.max_work_group_size,
              "Tell the program that work-groups hold at most this many work-items, so that the "
              "trace fits another device; GPUs take 1024")
      .named("N")
      .between(1, 1 << 30);
  command
      .option("--linger", arguments.linger,
              "How long a process that the program leaves running may take to first call UR")
      .named("SECONDS")
      .between(0, 1e6)
      .shows_default();
  command
      .option("--outputs", arguments.outputs,
              "observed: what the program reads back. all: also every command's output, so "
              "that replay names the first wrong kernel")
      .one_of({"observed", "all"})
      .shows_default();
  command.flag("--overlap", arguments.overlap,
               "Never wait for kernels on host or shared USM. Timing stays the program's own, "
               "but some results may go unchecked");
  command.flag("--no-timing", arguments.no_timing, "Leave event profiling off");
  command.flag("--no-data", arguments.no_data,
               "Record only calls and times, at the least cost. Such a trace cannot be replayed");
  command
      .option("--from", arguments.from,
              "Begin with a snapshot before this launch: N, a part of a kernel's NAME, or NAME@N")
      .named("LAUNCH");
  command.option("--to", arguments.to, "End after this launch, or with +N after N launches")
      .named("LAUNCH");
  command.option("--fill", arguments.fill, "The byte for new memory, or none")
      .named("BYTE")
      .shows_default();
  command
      .option("--wait", arguments.wait,
              "The longest wait for a kernel on host or shared USM (default: 120, or 3 for a "
              "kernel that may be waiting for the host)")
      .named("SECONDS")
      .between(0.001, 1e6);
  command.option("program", arguments.command, "The program and its arguments, after --")
      .required();
  command.options_come_first();
  command.footer(
      "Examples: urr record -o run.urr -- ./solver --steps 10\n"
      "          mpirun -n 4 urr record -o run.%r.urr -- ./solver\n\n"
      "The exit status is the program's (128+N for signal N), or 125 if recording failed, 126 if "
      "the program cannot be executed, and 127 if it was not found.");
}

}  // namespace urr::cli
