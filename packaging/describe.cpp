// Writes urr's commands and their options as JSON, from which manuals.py makes its files.
#include <fstream>

#include "analysis/json.hpp"
#include "cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace urr::cli;
  urr::analysis::Json commands;
  for (const CommandHelp& command : describe_commands(all_commands())) {
    urr::analysis::Json options;
    for (const OptionHelp& option : command.options) {
      options.push_back({{"names", option.names},
                         {"value", option.value},
                         {"choices", option.choices},
                         {"default", option.default_value},
                         {"help", option.help},
                         {"required", option.is_required},
                         {"repeats", option.repeats}});
    }
    commands.push_back({{"name", command.name},
                        {"summary", command.summary},
                        {"footer", command.footer},
                        {"options", options}});
  }
  return argc == 2 && (std::ofstream(argv[1]) << commands).flush() ? 0 : 1;
}
