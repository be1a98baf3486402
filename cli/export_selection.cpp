// export --format cpp and --format npy.
#include "cli/reproducers.hpp"
#include "cli/staged_files.hpp"
#include "reproduce/cpp.hpp"
#include "reproduce/cpp_text.hpp"
#include "reproduce/npy.hpp"
#include "trace/integrity.hpp"

namespace urr::cli {
namespace {

class StagedFolder final : public reproduce::Folder {
 public:
  explicit StagedFolder(const ConvertArguments& arguments)
      : files_(arguments.output, {.overwrite = arguments.force, .make_folder = true}) {}

  void write(const std::string& name, Bytes bytes) override { files_.write(name, bytes); }
  void link(const std::string& name, const std::string& written) override {
    files_.link(name, written);
  }
  void commit() { files_.commit(); }

 private:
  StagedFiles files_;
};

const schema::Release& release_for(const trace::Reader& reader, std::string name) {
  const fb::Process* process = reader.summary().process();
  if (name.empty() && process != nullptr) name = trace::text_of(process->release());
  std::string known;
  for (const schema::Release& release : schema::api.releases) {
    if (release.name == name || name.empty()) return release;
    known += format("{}{}", known.empty() ? "" : ", ", release.name);
  }
  throw Error("urr does not know oneAPI {}; --release takes {}", name, known);
}

}  // namespace

int export_cpp(const ExportArguments& arguments) {
  using reproduce::literal;
  const auto preparing = preparation_options(arguments, arguments.output);
  trace::Reader reader(arguments.file);
  trace::require_calls(reader);
  const analysis::Selection selection(reader, arguments.filters);
  reproduce::CppOptions options{&release_for(reader, arguments.release)};
  options.heading.push_back(format(
      "Calls from the trace {}, for ur_api.h of oneAPI {}.",
      literal(std::filesystem::path(arguments.file).filename().string()), options.release->name));
  if (!selection.is_everything()) {
    options.heading.push_back(format("The selection is {}.", literal(arguments.filters.text())));
  }
  StagedFolder folder(arguments);

  std::optional<reproduce::TemporaryFile> file;
  std::optional<trace::Reader> extracted;
  if (!selection.is_everything()) {
    const reproduce::Preparation preparation(reader, selection, preparing);
    write_selection(preparation, selection, file.emplace(arguments.output).duplicate());
    extracted.emplace(file->path());
    options.shows_original_calls = true;
  }
  trace::Reader& source = extracted ? *extracted : reader;
  options.heading.push_back(format("The expected results come from {}.",
                                   literal(reproduce::source_of_results(source.summary()))));
  const reproduce::CppProject project =
      reproduce::export_cpp(source, options, folder, StagedFiles::stop_if_signalled);
  folder.commit();

  if (!source.is_complete()) {
    tell(format("{} ends early, so the program gives no full verdict: {}", arguments.file,
                reader.incompleteness()));
  } else {
    tell_if_cut(reader);
  }
  if (project.omits_translations) {
    tell("the program loads the recorded kernels, not the translations from \"urr retarget\"");
  }
  if (project.checks == 0 && !extracted) {
    tell(
        "warning: the trace has no results to compare; select calls, or record with --outputs all");
  }
  tell(format("wrote {}: {} and {}; its README.md says how to build and run it", arguments.output,
              counted(project.calls, "call"), counted(project.checks, "comparison")));
  return 0;
}

int export_npy(const ExportArguments& arguments) {
  const auto preparing = preparation_options(arguments, arguments.output);
  reproduce::NpyOptions options{.trace = std::filesystem::path(arguments.file).filename()};
  for (const std::string& text : arguments.types) {
    options.types.push_back(replay::TypeChoice::parse(text));
  }
  trace::Reader reader(arguments.file);
  trace::require_calls(reader);
  if (const fb::Process* process = reader.summary().process(); process && process->no_data()) {
    throw Unsupported("{} was recorded with --no-data, so it holds no arrays", arguments.file);
  }
  const analysis::Selection selection(reader, arguments.filters);
  StagedFolder folder(arguments);

  std::optional<reproduce::Preparation> preparation;
  if (!selection.is_everything()) {
    preparation.emplace(reader, selection, preparing);
    preparation->plan.extra.clear();
    tell_about(*preparation);
    options.warnings = preparation->provenance.doubts;
  }
  const reproduce::Source source =
      preparation ? preparation->source : reproduce::Source::of(reader);
  options.results_from = reproduce::source_of_results(source.reader->summary());
  const reproduce::NpyFiles files =
      reproduce::export_npy(source, selection, preparation ? &preparation->plan : nullptr, options,
                            folder, StagedFiles::stop_if_signalled);
  if (files.arrays == 0 && files.lacking == 0 && preparation) {
    throw Error(
        "the selection reads and writes no memory; \"urr dump\" with the same filters shows it");
  }
  folder.commit();

  tell_if_cut(reader);
  if (files.lacking != 0) {
    tell(format("left out {} whose contents the trace does not hold{}",
                counted(files.lacking, "array"),
                source.with_outputs.empty() && !preparation
                    ? "; select calls to get them from a replay, or record with --outputs all"
                    : ""));
  }
  if (files.untyped != 0) {
    tell(format("{} of no known type {} written as bytes; --as gives one",
                counted(files.untyped, "array"), files.untyped == 1 ? "is" : "are"));
  }
  tell(format("wrote {} in {}; index.json says what each is", counted(files.arrays, "array"),
              arguments.output));
  return 0;
}

}  // namespace urr::cli
