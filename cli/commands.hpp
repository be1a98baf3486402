// Each command declares its arguments, and what it runs, in a file of its own.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "cli/parser.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"
#include "support/terminal.hpp"
#include "support/text.hpp"

namespace urr::cli {

void declare_record(Command& command);
void declare_replay(Command& command);
void declare_bench(Command& command);
void declare_devices(Command& command);
void declare_info(Command& command);
void declare_dump(Command& command);
void declare_check(Command& command);
void declare_diff(Command& command);
void declare_extract(Command& command);
void declare_export(Command& command);
void declare_retarget(Command& command);
void declare_view(Command& command);
void declare_doctor(Command& command);

/// In the order of the help.
std::vector<CommandEntry> all_commands();

/// For the commands that make files from a trace.
struct ConvertArguments {
  std::string file;
  std::string output;
  bool force = false;
};

/// The value of --fill: a byte, or -1 for "none".
int parse_fill(const std::string& text);

/// Writes one line of results. Control characters in it are escaped, as it may hold a trace's text.
template <typename... Arguments>
void print(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  clear_status();
  std::puts(printable(urr::format(pattern, std::forward<Arguments>(arguments)...)).c_str());
}
/// The same, for a line with a verdict in it, which a terminal shows in colour.
void print_toned(std::string_view before, Tone tone, std::string_view word,
                 std::string_view after = {});

}  // namespace urr::cli
