#include "cli/parser.hpp"

#include <CLI/CLI.hpp>

#include <list>
#include <sstream>

#include "support/error.hpp"
#include "support/fast_paths.hpp"
#include "support/terminal.hpp"

namespace urr::cli {
namespace {

/// A number's text that strtod or strtoull would take, but no user means.
std::string refuse_odd_number(const std::string& text) {
  const bool is_plain = !text.empty() && text.find_first_not_of("0123456789.eE+-") == text.npos;
  return is_plain && text.front() != '-' ? "" : format("\"{}\" is no number from 0 up", text);
}

struct Parser {
  explicit Parser(const std::vector<CommandEntry>& entries) {
    app.set_version_flag("--version", "urr " URR_VERSION);
    app.require_subcommand(0, 1);
    for (const CommandEntry& entry : entries) {
      entry.declare(commands.emplace_back(app, entry.name, entry.summary));
    }
    // Only now, or a command without a footer would inherit it.
    app.footer("Run \"urr COMMAND --help\" for a command's options.");
  }

  CLI::App app{"Record a SYCL or Unified Runtime program, and replay it on any device.", "urr"};
  std::list<Command> commands;
};

OptionHelp describe(const CLI::Option& option) {
  OptionHelp help{.default_value = option.get_default_str(),
                  .help = option.get_description(),
                  .is_required = option.get_required(),
                  .repeats = option.get_expected_max() > 1};
  for (const std::string& name : option.get_snames()) help.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) help.names.push_back("--" + name);
  if (help.names.empty()) help.names.push_back(option.get_name());
  if (option.get_expected_max() == 0) return help;
  // Such as "FILE" or "TEXT:{light,dark}".
  const std::string type = option.get_type_name();
  help.value = type.substr(0, type.find(":{"));
  if (help.value == type) return help;
  std::istringstream choices(type.substr(help.value.size() + 2));
  for (std::string choice; std::getline(choices, choice, ',');) {
    help.choices.push_back(choice.substr(0, choice.find('}')));
  }
  return help;
}

CommandHelp describe(const CLI::App& app) {
  CommandHelp help{app.get_name(), app.get_description(), app.get_footer()};
  for (const CLI::Option* option : app.get_options()) help.options.push_back(describe(*option));
  return help;
}

}  // namespace

const Option& Option::named(const std::string& value) const {
  option_->type_name(value);
  return *this;
}

const Option& Option::writes(const std::string& value) const {
  option_->check([](const std::string& path) {
    return path == "-" ? "it cannot be written to stdout; for a file of that name, say ./-" : "";
  });
  return named(value);
}

const Option& Option::required() const {
  option_->required();
  return *this;
}

const Option& Option::one_of(const std::vector<std::string>& choices) const {
  option_->check(CLI::IsMember(choices));
  return *this;
}

const Option& Option::between(double least, double most) const {
  option_->check([least, most](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= least && value <= most
               ? ""
               : format("{} is not between {:g} and {:g}", text, least, most);
  });
  return *this;
}

const Option& Option::shows_default() const {
  option_->capture_default_str();
  return *this;
}

Command::Command(CLI::App& parent, const std::string& name, const std::string& summary)
    : app_(parent.add_subcommand(name, summary)) {}

Option Command::option(const std::string& names, std::string& value, const std::string& help) {
  return Option(app_->add_option(names, value, help));
}

Option Command::option(const std::string& names, std::vector<std::string>& value,
                       const std::string& help) {
  CLI::Option* option = app_->add_option(names, value, help);
  return Option(names.starts_with('-') ? option->allow_extra_args(false) : option);
}

Option Command::option(const std::string& names, double& value, const std::string& help) {
  return Option(app_->add_option(names, value, help)->check(refuse_odd_number));
}

Option Command::option(const std::string& names, std::uint64_t& value, const std::string& help) {
  return Option(app_->add_option(names, value, help)->check(refuse_odd_number));
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help);
}

void Command::options_come_first() {
  app_->positionals_at_end();
}

void Command::footer(const std::string& text) {
  app_->footer(text);
}

bool Command::was_chosen() const {
  return app_->parsed();
}

std::vector<CommandHelp> describe_commands(const std::vector<CommandEntry>& entries) {
  const Parser parser(entries);
  std::vector<CommandHelp> all{describe(parser.app)};
  for (const CLI::App* command : parser.app.get_subcommands({})) all.push_back(describe(*command));
  return all;
}

int run_command(const std::vector<CommandEntry>& entries, int argc, char** argv) {
  Parser parser(entries);
  CLI::App& app = parser.app;
  const std::list<Command>& commands = parser.commands;
  const auto chosen = [&] { return std::ranges::find_if(commands, &Command::was_chosen); };

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& success) {
    return app.exit(success);
  } catch (const CLI::ParseError& error) {
    const bool has_command = chosen() != commands.end();
    tell_error(format("{}; see \"urr {}--help\"", error.what(),
                      has_command ? app.get_subcommands().front()->get_name() + " " : ""));
    return has_command ? chosen()->misuse : usage_error;
  }
  if (chosen() == commands.end()) {
    std::fputs(app.help().c_str(), stderr);
    return usage_error;
  }
  try {
    // A wrong setting would otherwise show only in the middle of the work.
    fast_path_use(FastPath::threads);
  } catch (const Error& error) {
    tell_error(error.what());
    return chosen()->misuse;
  }
  return chosen()->run();
}

}  // namespace urr::cli
