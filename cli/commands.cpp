#include "cli/commands.hpp"

#include <unistd.h>

namespace urr::cli {

std::vector<CommandEntry> all_commands() {
  return {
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
      {"doctor", "Say what works on this machine, and how to get what is missing", declare_doctor},
  };
}

void print_toned(std::string_view before, Tone tone, std::string_view word,
                 std::string_view after) {
  clear_status();
  std::puts((printable(before) + coloured(STDOUT_FILENO, tone, printable(word)) + printable(after))
                .c_str());
}

}  // namespace urr::cli
