#include "cli/export_perfetto.hpp"

#include "analysis/timeline/perfetto.hpp"
#include "cli/staged_files.hpp"

namespace urr::cli {

int export_perfetto(const ConvertArguments& arguments, const analysis::Filters& filters) try {
  const std::filesystem::path path = arguments.output;
  std::error_code ignored;
  if (!path.has_filename() || std::filesystem::is_directory(path, ignored)) {
    throw Error("-o must name a file, such as run.json, and not the folder \"{}\"",
                arguments.output);
  }
  if (std::filesystem::equivalent(path, arguments.file, ignored)) {
    throw Error("-o names the trace itself; choose another file, such as run.json");
  }
  const auto loaded = timeline::load_timeline(arguments.file);
  if (loaded->reader->is_complete() && !loaded->incompleteness.empty()) {
    throw trace::Damaged("{}", loaded->incompleteness);
  }
  const analysis::Selection selection(*loaded->reader, filters);

  StagedFiles files(path.parent_path(), {.overwrite = arguments.force});
  const Descriptor file = files.create(path.filename());
  const std::uint64_t slices = write_perfetto(
      *loaded, [&](CallId call) { return selection.contains(call); },
      [&](std::string_view text) {
        StagedFiles::stop_if_signalled();
        if (!write_all(file.get(), std::as_bytes(std::span(text)))) {
          throw Error("cannot write {}: {}", arguments.output, last_error());
        }
      });
  files.commit();
  if (!loaded->incompleteness.empty()) {
    tell(format("{} ends early: {}", arguments.file, loaded->incompleteness));
  }
  tell(format("wrote {} in {}; open it in Perfetto", counted(slices, "slice"), arguments.output));
  return 0;
} catch (const trace::Damaged& error) {
  throw Error("{} is damaged: {}", arguments.file, error.what());
}

}  // namespace urr::cli
