#include "cli/reproducers.hpp"

#include "cli/filters.hpp"
#include "cli/replay_options.hpp"
#include "cli/staged_files.hpp"

namespace urr::cli {

void declare_selection(Command& command, SelectionArguments& arguments) {
  declare_filters(command, arguments.filters);
  command
      .option("-d,--device", arguments.devices,
              "The device for the replay that gives what the trace lacks of device memory "
              "(default: the one most like the recorded one)")
      .named("SELECTOR");
  command.option("--adapter", arguments.adapter, "For that replay: system, builtin or a library")
      .named("WHICH");
  command
      .option("--timeout", arguments.timeout,
              "For that replay: the time without progress after which the backend has hung")
      .named("SECONDS")
      .between(0.001, 1e6);
  command.flag("--allow-divergence", arguments.allow_divergence,
               "Take that replay's results even if it diverges from the trace");
}

reproduce::Preparation::Options preparation_options(const SelectionArguments& arguments,
                                                    const std::filesystem::path& folder) {
  const replay::Options replay{.devices = parse_selectors(arguments.devices),
                               .adapter = parse_adapter("--adapter", arguments.adapter),
                               .timeout = arguments.timeout};
  return {replay, arguments.allow_divergence, folder, StagedFiles::stop_if_signalled};
}

void tell_about(const reproduce::Preparation& preparation) {
  constexpr std::size_t most_listed = 8;
  std::map<std::string_view, std::vector<CallId>> by_cause;
  for (const auto& [call, cause] : preparation.plan.extra) by_cause[cause].push_back(call);
  for (const auto& [cause, calls] : by_cause) {
    std::string list;
    for (std::size_t index = 0; index < std::min(calls.size(), most_listed); ++index) {
      list += format("{}{}", index == 0 ? "" : ", ", calls[index]);
    }
    tell(format("also kept {} ({}{}), as {} {}", counted(calls.size(), "command"), list,
                calls.size() > most_listed ? ", ..." : "", calls.size() == 1 ? "it" : "each",
                cause));
  }
  const reproduce::Provenance& provenance = preparation.provenance;
  if (!preparation.has_replayed()) {
    tell(format("the expected results come from {}", preparation.results_from));
  }
  for (const std::string& caveat : provenance.caveats) tell(caveat);
  for (const std::string& doubt : provenance.doubts) tell(format("warning: {}", doubt));
}

reproduce::Cut write_selection(const reproduce::Preparation& preparation,
                               const analysis::Selection& selection, Descriptor file) {
  trace::Writer writer(std::move(file));
  reproduce::Cut cut = write_cut(preparation.source, selection, preparation.plan,
                                 preparation.provenance, writer, StagedFiles::stop_if_signalled);
  if (cut.selected_calls == 0) {
    throw Error(
        "the selection holds only queries, waits and reference counting, which mean nothing "
        "alone; \"urr dump\" with the same filters shows them");
  }
  tell_about(preparation);
  constexpr std::size_t most_told = 8;
  for (std::size_t index = 0; index < std::min(cut.unchecked.size(), most_told); ++index) {
    tell(format("warning: {}", cut.unchecked[index]));
  }
  if (!cut.idle.empty()) tell(format("warning: {}", cut.idle));
  if (cut.expected_bytes == 0) {
    tell(
        "warning: the selection has no results to compare, so it can show only a crash, a hang or "
        "a failing call");
  }
  return cut;
}

int run_on_selection(const SelectionArguments& arguments, const std::function<int()>& command) try {
  return command();
} catch (const reproduce::BadReference& error) {
  tell_error(error.what());
  return error.status;
} catch (const trace::Damaged& error) {
  throw Error("{} is damaged: {}", arguments.file, error.what());
}

}  // namespace urr::cli
