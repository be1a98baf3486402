// What extract and export share.
#pragma once

#include "cli/commands.hpp"
#include "reproduce/preparation.hpp"

namespace urr::cli {

struct SelectionArguments : ConvertArguments {
  analysis::Filters filters;
  std::vector<std::string> devices;
  std::string adapter;
  double timeout = 0;
  bool allow_divergence = false;
};

/// Declares the filters, and the options for the replay that a selection may need.
void declare_selection(Command& command, SelectionArguments& arguments);
/// Checks those options. Temporary files go in `folder`.
reproduce::Preparation::Options preparation_options(const SelectionArguments& arguments,
                                                    const std::filesystem::path& folder);
/// Says on stderr where the expected results are from, and what was kept beside the selection.
void tell_about(const reproduce::Preparation& preparation);
/// Writes the trace that the selection needs. Throws Error if that holds none of the selection.
reproduce::Cut write_selection(const reproduce::Preparation& preparation,
                               const analysis::Selection& selection, Descriptor file);

/// Runs the command, and turns the failures that are peculiar to it into messages and statuses.
int run_on_selection(const SelectionArguments& arguments, const std::function<int()>& command);

struct ExportArguments : SelectionArguments {
  std::vector<std::string> further_files;
  std::string format;
  std::string release;
  std::vector<std::string> types;
};
int export_cpp(const ExportArguments& arguments);
int export_npy(const ExportArguments& arguments);

}  // namespace urr::cli
