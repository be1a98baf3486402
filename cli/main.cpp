#include "cli/commands.hpp"
#include "support/system.hpp"

int main(int argc, char** argv) try {
  using namespace urr::cli;
  const std::vector<CommandEntry> commands = {
      {"record", "Run a program and record its calls and data", declare_record},
      {"replay", "Run a trace again and compare its results", declare_replay},
      {"bench", "Time a trace, and judge it against a baseline", declare_bench},
      {"devices", "List the devices that a trace can replay on", declare_devices},
      {"info", "Summarise a trace", declare_info},
      {"dump", "Print every call of a trace", declare_dump},
      {"check", "Find races and misuse of memory in a trace, with no device", declare_check},
      {"diff", "Find the first difference between two traces", declare_diff},
      {"extract", "Cut a kernel or a range of calls into a trace that stands alone",
       declare_extract},
      {"export", "Write a C++ project, arrays, kernels or a timeline", declare_export},
      {"retarget", "Add translated kernels to a trace, so that its replay needs no compiler",
       declare_retarget},
      {"view", "Show traces on a timeline, in a window or as a picture", declare_view},
  };
  const int status = run_command(commands, argc, argv);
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
