// The command line. CLI11 is slow to compile, so this is the only file that includes it.
#include <CLI/CLI.hpp>

#include "capture/protocol.hpp"
#include "cli/commands.hpp"
#include "support/system.hpp"

namespace urr::cli {
namespace {

constexpr int usage_error = 2;
constexpr int no_verdict = 3;

CLI::App* add_record(CLI::App& app, RecordArguments& arguments) {
  CLI::App* command = app.add_subcommand("record", "Run a program and record its calls and data");
  command->add_option("-o,--output", arguments.output, "The trace to write (default: PROGRAM.urr)")
      ->type_name("FILE");
  command->add_flag("-f,--force", arguments.force, "Overwrite an existing trace");
  command
      ->add_option("--outputs", arguments.outputs,
                   "observed: what the program reads back. all: also every command's output, so "
                   "that replay names the first wrong kernel")
      ->check(CLI::IsMember({"observed", "all"}))
      ->capture_default_str();
  command->add_flag("--overlap", arguments.overlap,
                    "Never wait for kernels on host or shared USM. Timing stays the program's own, "
                    "but some results may go unchecked");
  command->add_flag("--no-timing", arguments.no_timing, "Leave event profiling off");
  command->add_option("--fill", arguments.fill, "The byte for new memory, or none")
      ->type_name("BYTE")
      ->capture_default_str();
  command
      ->add_option("--wait", arguments.wait,
                   "The longest wait for a kernel on host or shared USM (default: 120, or 3 for a "
                   "kernel that may be waiting for the host)")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.001, 1e6).description(""));
  command->add_option("program", arguments.command, "The program and its arguments, after --")
      ->required();
  command->positionals_at_end();
  command->footer(
      "Example: urr record -o run.urr -- ./solver --steps 10\n\n"
      "The exit status is the program's (128+N for signal N), or 125 if recording failed, 126 if "
      "the program cannot be executed, and 127 if it was not found.");
  return command;
}

CLI::App* add_replay(CLI::App& app, ReplayArguments& arguments) {
  CLI::App* command = app.add_subcommand("replay", "Run a trace again and compare its results");
  command->add_option("file", arguments.file, "The trace")->required();
  command
      ->add_option("-d,--device", arguments.devices,
                   "A device such as opencl:0, once for all recorded devices or once for each "
                   "(default: the one most like the recorded one)")
      ->type_name("SELECTOR")
      ->allow_extra_args(false);
  command
      ->add_option("--adapter", arguments.adapter,
                   "system, builtin, or a UR adapter's library (default: the system's if it offers "
                   "the device and can load the kernels, else builtin)")
      ->type_name("WHICH");
  command->add_flag("--strict", arguments.strict, "Exit 3 if anything goes unchecked");
  command
      ->add_option("--timeout", arguments.timeout,
                   "The time without progress after which the backend has hung (default: 60, plus "
                   "50 times what the step took when recorded)")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.001, 1e6).description(""));
  command
      ->add_option("--schedule", arguments.schedule,
                   "recorded: keep the program's asynchrony. serial: wait after each command")
      ->check(CLI::IsMember({"recorded", "serial"}))
      ->capture_default_str();
  command
      ->add_option("--fill", arguments.fill,
                   "The byte for new device memory and buffers, or none (default: as recorded)")
      ->type_name("BYTE");
  command->add_flag("--no-timing", arguments.no_timing, "Leave event profiling off");
  command->add_flag("--list-relocations", arguments.list_relocations,
                    "List on stderr every value that is taken for a pointer");
  command->add_flag("--json", arguments.json, "Print the report as JSON");
  command->footer(
      "Example: urr replay run.urr --device opencl:0\n\n"
      "Exit status: 0 match; 1 diverged; 2 wrong usage or an unreadable file; 3 unsupported, "
      "unchecked or partial; 4 crashed or hung.");
  return command;
}

CLI::App* add_retarget(CLI::App& app, ConvertArguments& arguments, std::string& target) {
  CLI::App* command = app.add_subcommand(
      "retarget", "Add translated kernels to a trace, so that its replay needs no compiler");
  command->add_option("file", arguments.file, "The trace")->required();
  command->add_option("--for", target, "The GPU's architecture or an earlier one, as cuda:sm_90")
      ->type_name("TARGET")
      ->required();
  command->add_option("-o,--output", arguments.output, "The trace to write")
      ->type_name("FILE")
      ->required();
  command->add_flag("-f,--force", arguments.force, "Overwrite an existing trace");
  command->footer(
      "Example: urr retarget run.urr --for cuda:sm_90 -o run.h100.urr\n\n"
      "Exit status: 0 done; 2 wrong usage or an unreadable file; 3 some kernel cannot run on the "
      "target, though the trace is written with the others.");
  return command;
}

CLI::App* add_export(CLI::App& app, ConvertArguments& arguments) {
  CLI::App* command = app.add_subcommand("export", "Write a trace's kernels out for other tools");
  command->add_option("file", arguments.file, "The trace")->required();
  command->add_option("--format", "kernels: a folder of .spv and .ptx files and native binaries")
      ->check(CLI::IsMember({"kernels"}))
      ->required();
  command->add_option("-o,--output", arguments.output, "The folder to fill")
      ->type_name("FOLDER")
      ->required();
  command->add_flag("-f,--force", arguments.force, "Overwrite existing files");
  command->footer(
      "Example: urr export run.urr --format kernels -o kernels\n\n"
      "To get PTX for SPIR-V, run \"urr retarget\" first.");
  return command;
}

int run(int argc, char** argv) {
  CLI::App app("Record a SYCL or Unified Runtime program, and replay it on any device.", "urr");
  app.set_version_flag("--version", "urr " URR_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Run \"urr COMMAND --help\" for a command's options.");

  RecordArguments record_arguments;
  ReplayArguments replay_arguments;
  ConvertArguments convert_arguments;
  std::string target;
  std::string file;
  bool json = false;
  bool notes = false;
  const CLI::App* records = add_record(app, record_arguments);
  const CLI::App* replays = add_replay(app, replay_arguments);
  CLI::App* lists = app.add_subcommand("devices", "List the devices that a trace can replay on");
  lists->add_flag("--json", json, "Print the list as JSON");
  lists->footer("Pass a selector from the first column to \"urr replay --device\".");
  CLI::App* summarises = app.add_subcommand("info", "Summarise a trace");
  summarises->add_option("file", file, "The trace")->required();
  summarises->add_flag("--json", json, "Print the summary as JSON");
  summarises->footer("Example: urr info run.urr");
  CLI::App* dumps = app.add_subcommand("dump", "Print every call of a trace");
  dumps->add_option("file", file, "The trace")->required();
  dumps->add_flag("--json", json, "Print JSON Lines, one object for each call");
  dumps->add_flag("--notes", notes, "Also print what urr added: device times and memory contents");
  dumps->footer("Example: urr dump run.urr | grep urEnqueueKernelLaunch");
  const CLI::App* retargets = add_retarget(app, convert_arguments, target);
  const CLI::App* exports = add_export(app, convert_arguments);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& success) {
    return app.exit(success);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    tell(format("{}; see \"urr {}--help\"", error.what(),
                chosen.empty() ? "" : chosen.front()->get_name() + " "));
    return *records ? capture::recording_failed : usage_error;
  }
  if (*records) return record(record_arguments);
  if (*replays) return replay(replay_arguments);
  if (*lists) return devices(json);
  if (*summarises) return info(file, json);
  if (*dumps) return dump(file, json, notes);
  if (*retargets) return retarget(convert_arguments, target);
  if (*exports) return export_kernels(convert_arguments);
  std::fputs(app.help().c_str(), stderr);
  return usage_error;
}

}  // namespace
}  // namespace urr::cli

int main(int argc, char** argv) try {
  const int status = urr::cli::run(argc, argv);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw urr::Error("cannot write the results: {}", urr::last_error());
  }
  return status;
} catch (const urr::Unsupported& error) {
  urr::tell(error.what());
  return urr::cli::no_verdict;
} catch (const std::exception& error) {
  urr::tell(error.what());
  return urr::cli::usage_error;
}
