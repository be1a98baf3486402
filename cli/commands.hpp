// One function for each command. It returns the exit status, or throws Error.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "support/error.hpp"
#include "support/text.hpp"

namespace urr::cli {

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
int record(const RecordArguments& arguments);

struct ReplayArguments {
  std::string file;
  std::vector<std::string> devices;
  std::string adapter;
  std::string schedule = "recorded";
  std::string fill;
  double timeout = 0;
  bool strict = false;
  bool no_timing = false;
  bool list_relocations = false;
  bool json = false;
};
int replay(const ReplayArguments& arguments);

/// For the commands that make files from a trace.
struct ConvertArguments {
  std::string file;
  std::string output;
  bool force = false;
};
int retarget(const ConvertArguments& arguments, const std::string& target);
int export_kernels(const ConvertArguments& arguments);

int devices(bool json);
int info(const std::string& file, bool json);
int dump(const std::string& file, bool json, bool notes);

/// The value of --fill: a byte, or -1 for "none".
int parse_fill(const std::string& text);

/// Writes one line of results. Control characters in it are escaped, as it may hold a trace's text.
template <typename... Arguments>
void print(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  std::puts(printable(urr::format(pattern, std::forward<Arguments>(arguments)...)).c_str());
}

}  // namespace urr::cli
