#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "cli/commands.hpp"
#include "cli/filters.hpp"

namespace urr::cli {
namespace {

struct ViewArguments {
  std::vector<std::string> files;
  std::vector<std::string> reports;
  std::string screenshot;
  std::string size;
  std::string theme;
  std::string panel;
  std::uint64_t select = 0;
  analysis::Filters filters;
};

/// A picture may replace a picture, but a slip such as "--screenshot a.urr b.urr" must cost
/// nothing.
void check_is_replaceable(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  std::string start(4, '\0');
  if (std::ifstream(path).read(start.data(), 4).gcount() != 0 && start != "\x89PNG") {
    throw Error("{} exists and is no PNG picture, so --screenshot will not replace it", path);
  }
}

std::vector<std::string> words_for_viewer(const ViewArguments& arguments) {
  std::vector<std::string> words{"screenshot=" + arguments.screenshot, "theme=" + arguments.theme,
                                 "panel=" + arguments.panel, format("select={}", arguments.select)};
  for (const std::string& file : arguments.files) words.push_back("trace=" + file);
  for (const std::string& file : arguments.reports) words.push_back("report=" + file);
  // Qt would replace other bytes, and so mean another file.
  for (const std::string& word : words) {
    if (is_utf8(word)) continue;
    throw Error("the viewer takes only paths in UTF-8, which {} is not; rename it, or make a link",
                word.substr(word.find('=') + 1));
  }
  if (!arguments.size.empty()) {
    char* rest = nullptr;
    const unsigned long width = std::strtoul(arguments.size.c_str(), &rest, 10);
    const unsigned long height = *rest == 'x' ? std::strtoul(rest + 1, &rest, 10) : 0;
    if (*rest != '\0' || std::min(width, height) < 200 || std::max(width, height) > 8000) {
      throw Error("--size takes WIDTHxHEIGHT, each from 200 to 8000, and not \"{}\"",
                  arguments.size);
    }
    words.insert(words.end(), {format("width={}", width), format("height={}", height)});
  }
  if (!arguments.filters.empty()) {
    trace::Reader reader(arguments.files.front());
    const analysis::Selection selection(reader, arguments.filters);
    words.insert(words.end(),
                 {format("first={}", selection.first()), format("last={}", selection.last())});
  }
  return words;
}

int view(const ViewArguments& arguments) {
  const bool needs_trace = !arguments.screenshot.empty() || !arguments.reports.empty() ||
                           arguments.select != 0 || !arguments.filters.empty();
  if (needs_trace && arguments.files.empty())
    throw Error("name a trace, as in \"urr view run.urr\"");
  check_is_replaceable(arguments.screenshot);
  std::string program = installed_file("bin/urr-view");
  std::vector<std::string> words = words_for_viewer(arguments);
  std::vector<char*> pointers{program.data()};
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execv(program.c_str(), pointers.data());
  throw Unsupported(
      "cannot start the viewer {}: {}; install the package urr-viewer, or build urr where Qt 6.5 "
      "or later is found",
      program, last_error());
}

}  // namespace

void declare_view(Command& command) {
  ViewArguments& arguments = command.runs(view);
  command.option("files", arguments.files, "Traces to show together, such as ranks or two runs");
  command
      .option("--report", arguments.reports,
              "Mark on the first trace what replay, check or bench printed with --json")
      .named("JSON");
  command
      .option("--screenshot", arguments.screenshot,
              "Write a picture of the window and exit; this needs no display")
      .writes("PNG");
  command.option("--size", arguments.size, "The window's size, such as 1920x1080").named("SIZE");
  command.option("--theme", arguments.theme, "The colours").one_of({"light", "dark"});
  command.option("--panel", arguments.panel, "The panel in front")
      .one_of({"calls", "statistics", "memory", "findings"});
  command.option("--select", arguments.select, "Select this call of the first trace").named("CALL");
  declare_filters(command, arguments.filters);
  command.footer(
      "Example: urr view run.urr --kernel blur --launch 10-20\n\n"
      "The filters choose the part of the first trace that the timeline opens on.");
}

}  // namespace urr::cli
