#include <charconv>

#include "capture/collector/recorder.hpp"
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
  double wait = 0;
  bool force = false;
  bool overlap = false;
  bool no_timing = false;
};

int record(const RecordArguments& arguments) try {
  const std::string& program = arguments.command.front();
  capture::RecordRequest request{arguments.command, arguments.output, arguments.force};
  if (request.output.empty()) request.output = program.substr(program.rfind('/') + 1) + ".urr";
  request.settings = {.fill = static_cast<std::int16_t>(parse_fill(arguments.fill)),
                      .all_outputs = arguments.outputs == "all",
                      .overlap = arguments.overlap,
                      .timing = !arguments.no_timing,
                      .wait_milliseconds = static_cast<std::uint64_t>(arguments.wait * 1000)};
  if (request.settings.all_outputs && request.settings.overlap) {
    throw Error("--outputs all waits for every command, which --overlap forbids; choose one");
  }
  return capture::record(request);
} catch (const Error& error) {
  tell(error.what());
  return capture::recording_failed;
}

}  // namespace

void declare_record(Command& command) {
  RecordArguments& arguments = command.runs(record);
  command.misuse = capture::recording_failed;
  command.option("-o,--output", arguments.output, "The trace to write (default: PROGRAM.urr)")
      .named("FILE");
  command.flag("-f,--force", arguments.force, "Overwrite an existing trace");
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
      "Example: urr record -o run.urr -- ./solver --steps 10\n\n"
      "The exit status is the program's (128+N for signal N), or 125 if recording failed, 126 if "
      "the program cannot be executed, and 127 if it was not found.");
}

}  // namespace urr::cli
