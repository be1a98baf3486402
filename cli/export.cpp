#include <set>

#include "adapters/translate/bundle.hpp"
#include "adapters/translate/targets.hpp"
#include "cli/commands.hpp"
#include "cli/export_perfetto.hpp"
#include "cli/filters.hpp"
#include "cli/staged_files.hpp"
#include "replay/device_code.hpp"
#include "trace/cursor.hpp"
#include "trace/hash.hpp"

namespace urr::cli {
namespace {

using replay::CodeFormat;

std::string_view extension_of(CodeFormat kind) {
  switch (kind) {
    case CodeFormat::spirv: return "spv";
    case CodeFormat::ptx: return "ptx";
    case CodeFormat::cubin: return "cubin";
    case CodeFormat::fatbin: return "fatbin";
    case CodeFormat::hsaco: return "hsaco";
    case CodeFormat::hip_fatbin: return "hipfb";
    default: return "bin";
  }
}

/// Writes each distinct binary once. File names are made of numbers, never of a trace's text.
class KernelFiles {
 public:
  explicit KernelFiles(StagedFiles& files) : files_(&files) {}

  void add(CallId call, Bytes code) {
    const CodeFormat kind = replay::format_of(code);
    if (kind == CodeFormat::bundle) return add_bundle(call, code);
    // A program passes PTX with its terminating zero, which other tools do not want.
    if (kind == CodeFormat::ptx) code = {code.begin(), std::ranges::find(code, std::byte{})};
    write(call, extension_of(kind), code, replay::kernels_in(code));
  }

  /// A line for each file, with its kernels where they are known.
  std::vector<std::string> listing;

 private:
  void add_bundle(CallId call, Bytes code) try {
    const translate::Bundle bundle = translate::parse_bundle(code);
    std::vector<std::string> kernels;
    for (const translate::Kernel& kernel : bundle.kernels) {
      if (kernel.unsupported.empty()) kernels.push_back(kernel.name);
    }
    write(call, translate::code_extension(bundle.target), std::as_bytes(std::span(bundle.code)),
          kernels);
  } catch (const translate::InvalidBundle& error) {
    throw trace::Damaged("at call {}, {}", call, error.what());
  }

  void write(CallId call, std::string_view extension, Bytes code,
             const std::vector<std::string>& kernels) {
    const trace::Hash hash = trace::hash(code.data(), code.size());
    if (code.empty() || !written_.emplace(hash.low, hash.high).second) return;
    std::string name = format("call-{:06}.{}", number(call), extension);
    for (int other = 2; !names_.insert(name).second; ++other) {
      name = format("call-{:06}-{}.{}", number(call), other, extension);
    }
    files_->write(name, code);
    std::string& line = listing.emplace_back(name);
    for (const std::string& kernel : kernels) {
      line += (&kernel == kernels.data() ? "  " : "; ") + demangle(kernel);
    }
  }

  StagedFiles* files_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> written_;
  std::set<std::string> names_;
};

std::vector<std::string> write_kernels(trace::Reader& reader, const ConvertArguments& arguments) {
  if (arguments.output.empty()) throw Error("-o must name a folder");
  StagedFiles files(arguments.output, {.overwrite = arguments.force, .make_folder = true});
  KernelFiles kernels(files);
  CallId last = CallId::none;
  trace::Cursor cursor(reader);
  while (cursor.next()) {
    StagedFiles::stop_if_signalled();
    if (const trace::Call* call = cursor.call()) {
      last = call->id;
      if (info(call->function()).role != schema::Role::create_program) continue;
      // A call that failed may have been given lengths without the bytes.
      if (call->stamp.failed() && !call->arguments.has(schema::Field::pIL)) continue;
      for (const auto& code : replay::code_of(reader, call->arguments)) kernels.add(last, code);
    } else if (const fb::Translation* note = cursor.note()->body_as_Translation()) {
      kernels.add(CallId{number(last) + 1}, reader.read(replay::extents_of(*note)));
    }
  }
  if (!cursor.damage().empty() && reader.is_complete()) throw trace::Damaged("{}", cursor.damage());
  files.commit();
  return std::move(kernels.listing);
}

struct ExportArguments : ConvertArguments {
  std::string format;
  analysis::Filters filters;
};

int export_kernels(const ExportArguments& arguments) try {
  if (arguments.format == "perfetto") return export_perfetto(arguments, arguments.filters);
  if (!arguments.filters.empty()) throw Error("--format kernels takes no filters");
  trace::Reader reader(arguments.file);
  const std::vector<std::string> listing = write_kernels(reader, arguments);
  for (const std::string& line : listing) print("{}", line);
  std::fflush(stdout);
  if (!reader.is_complete()) {
    tell(format("{} ends early: {}", arguments.file, reader.incompleteness()));
  }
  tell(format("wrote {} in {}", counted(listing.size(), "file"), arguments.output));
  return 0;
} catch (const trace::Damaged& error) {
  throw Error("{} is damaged: {}", arguments.file, error.what());
}

}  // namespace

void declare_export(Command& command) {
  ExportArguments& arguments = command.runs(export_kernels);
  command.trace(arguments.file);
  command
      .option("--format", arguments.format,
              "kernels: a folder of .spv, .ptx and .hsaco files and native binaries. "
              "perfetto: one JSON file with the timeline")
      .one_of({"kernels", "perfetto"})
      .required();
  command.option("-o,--output", arguments.output, "The folder or file to write")
      .named("PATH")
      .required();
  command.flag("-f,--force", arguments.force, "Overwrite existing files");
  declare_filters(command, arguments.filters);
  command.footer(
      "Example: urr export run.urr --format kernels -o kernels\n\n"
      "To get a GPU's code for SPIR-V, run \"urr retarget\" first.");
}

}  // namespace urr::cli
