// The command line's parser. CLI11 is slow to compile, so only parser.cpp includes it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace urr::cli {

inline constexpr int usage_error = 2;
inline constexpr int no_verdict = 3;

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  /// What the help calls the value, such as FILE.
  const Option& named(const std::string& value) const;
  /// As named(), for the path of an output.
  const Option& writes(const std::string& value) const;
  const Option& required() const;
  const Option& one_of(const std::vector<std::string>& choices) const;
  const Option& between(double least, double most) const;
  const Option& shows_default() const;

 private:
  CLI::Option* option_;
};

/// One of urr's commands, while it declares its arguments.
class Command {
 public:
  Command(CLI::App& parent, const std::string& name, const std::string& summary);

  /// Makes the struct that the arguments are parsed into, and names what then runs. That returns
  /// the exit status, or throws Error or Unsupported.
  template <typename Arguments>
  Arguments& runs(int (*function)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    run = [arguments, function] { return function(*arguments); };
    return *arguments;
  }

  /// Names are as in "-o,--output"; one without a dash is positional. A list takes one value each
  /// time that its option is given, or all remaining values if it is positional.
  Option option(const std::string& names, std::string& value, const std::string& help);
  Option option(const std::string& names, std::vector<std::string>& value, const std::string& help);
  Option option(const std::string& names, double& value, const std::string& help);
  Option option(const std::string& names, std::uint64_t& value, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  /// The positional argument that names the trace.
  void trace(std::string& file) { option("file", file, "The trace").required(); }
  /// After the first positional argument, nothing is taken for an option.
  void options_come_first();
  void footer(const std::string& text);

  bool was_chosen() const;

  std::function<int()> run;
  /// The exit status for wrong usage.
  int misuse = usage_error;

 private:
  CLI::App* app_;
};

struct CommandEntry {
  const char* name;
  const char* summary;
  void (*declare)(Command&);
};

/// What the help says of an option, for the man pages and the shells' completion.
struct OptionHelp {
  /// With their dashes, or the one name of a positional argument.
  std::vector<std::string> names;
  /// What the value is called, such as FILE. Empty for a flag.
  std::string value;
  std::vector<std::string> choices;
  std::string default_value;
  std::string help;
  bool is_required = false;
  bool repeats = false;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::string footer;
  std::vector<OptionHelp> options;
};

/// urr itself comes first.
std::vector<CommandHelp> describe_commands(const std::vector<CommandEntry>& entries);

/// Parses the command line, runs the chosen command, and returns the exit status.
int run_command(const std::vector<CommandEntry>& entries, int argc, char** argv);

}  // namespace urr::cli
