#include "cli/reproducers.hpp"
#include "cli/staged_files.hpp"
#include "trace/integrity.hpp"

namespace urr::cli {
namespace {

constexpr std::size_t most_listed = 20;

void print_commands(const std::vector<reproduce::KeptCommand>& commands) {
  if (commands.empty()) return;
  print("{:>7} {:>9}  command", "call", "was");
  for (std::size_t index = 0; index < std::min(commands.size(), most_listed); ++index) {
    print("{:>7} {:>9}  {}", commands[index].call, commands[index].original, commands[index].name);
  }
  if (commands.size() > most_listed) {
    print("and {} more; \"urr dump\" shows both numbers", commands.size() - most_listed);
  }
  std::fflush(stdout);
}

int write_trace(const SelectionArguments& arguments) {
  if (arguments.filters.empty()) {
    throw Error(
        "say what to extract with --kernel NAME or --calls RANGE; see \"urr extract --help\"");
  }
  const std::filesystem::path output(arguments.output);
  if (!output.has_filename()) throw Error("-o must name a file, not \"{}\"", arguments.output);
  const auto options = preparation_options(arguments, output.parent_path());
  trace::Reader reader(arguments.file);
  trace::require_calls(reader);
  const analysis::Selection selection(reader, arguments.filters);
  reproduce::Cut cut;
  {
    StagedFiles files(output.parent_path(), {.overwrite = arguments.force});
    Descriptor file = files.create(output.filename());
    const reproduce::Preparation preparation(reader, selection, options);
    cut = write_selection(preparation, selection, std::move(file));
    files.commit();
  }
  print_commands(cut.commands);
  tell_if_cut(reader);
  tell(format("wrote {}: {} of {}, {} of expected results, {}", arguments.output, cut.calls,
              counted(reader.summary().calls(), "call"), byte_count(cut.expected_bytes),
              byte_count(std::filesystem::file_size(output))));
  return 0;
}

int extract(const SelectionArguments& arguments) {
  const Progress progress("extracting");
  return run_on_selection(arguments, [&] { return write_trace(arguments); });
}

}  // namespace

void declare_extract(Command& command) {
  SelectionArguments& arguments = command.runs(extract);
  command.trace(arguments.file);
  command.option("-o,--output", arguments.output, "The trace to write").writes("FILE").required();
  command.flag("-f,--force", arguments.force, "Overwrite an existing trace");
  declare_selection(command, arguments);
  command.footer(
      "Example: urr extract run.urr --kernel blur --launch 3 -o blur.urr\n\n"
      "A trace from \"urr record --outputs all\" needs no device. Exit status: 0 done; 2 wrong "
      "usage, an empty selection or an unreadable file; 1, 3 or 4 as for \"urr replay\", if a "
      "replay was needed and could not give the contents.");
}

}  // namespace urr::cli
