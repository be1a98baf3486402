#include "cli/export_perfetto.hpp"

#include "analysis/timeline/perfetto.hpp"
#include "cli/staged_files.hpp"

namespace urr::cli {
namespace {

timeline::ExportedTrace load(const std::string& file, const analysis::Filters& filters) try {
  const auto loaded = timeline::load_timeline(file, {}, [](double share) {
    Progress::of_pass(static_cast<std::uint64_t>(1000 * share), 1000);
  });
  if (loaded->reader->is_complete() && !loaded->incompleteness.empty()) {
    throw trace::Damaged("{}", loaded->incompleteness);
  }
  return {loaded, [selection = analysis::Selection(*loaded->reader, filters)](CallId call) {
            return selection.contains(call);
          }};
} catch (const trace::Damaged& error) {
  throw Error("{} is damaged: {}", file, error.what());
}

}  // namespace

int export_perfetto(const ConvertArguments& arguments, const std::vector<std::string>& further,
                    const analysis::Filters& filters) {
  const std::filesystem::path path = arguments.output;
  std::error_code ignored;
  if (!path.has_filename() || std::filesystem::is_directory(path, ignored)) {
    throw Error("-o must name a file, such as run.json, and not the folder \"{}\"",
                arguments.output);
  }
  std::vector<std::string> names{arguments.file};
  names.insert(names.end(), further.begin(), further.end());
  std::vector<timeline::ExportedTrace> traces;
  for (const std::string& name : names) {
    require_apart("-o", path, name);
    traces.push_back(load(name, filters));
  }

  StagedFiles files(path.parent_path(), {.overwrite = arguments.force});
  const Descriptor file = files.create(path.filename());
  std::uint64_t written = 0;
  const std::uint64_t slices = write_perfetto(traces, [&](std::string_view text) {
    StagedFiles::stop_if_signalled();
    Progress::of_step(format("exporting: {} written", byte_count(written += text.size())));
    if (!write_all(file.get(), std::as_bytes(std::span(text)))) {
      throw Error("cannot write {}: {}", arguments.output, last_error());
    }
  });
  files.commit();
  for (const auto& [loaded, wanted] : traces) {
    if (loaded->incompleteness.empty()) continue;
    tell(format("{} ends early: {}", loaded->reader->path(), loaded->incompleteness));
  }
  tell(format("wrote {} in {}; open it in Perfetto", counted(slices, "slice"), arguments.output));
  return 0;
}

}  // namespace urr::cli
