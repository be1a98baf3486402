#include <set>

#include "adapters/translate/bundle.hpp"
#include "adapters/translate/targets.hpp"
#include "cli/export_perfetto.hpp"
#include "cli/reproducers.hpp"
#include "cli/staged_files.hpp"
#include "replay/device_code.hpp"
#include "trace/cursor.hpp"
#include "trace/hash.hpp"
#include "trace/integrity.hpp"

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

std::vector<std::string> write_kernels(trace::Reader& reader, const ExportArguments& arguments) {
  const analysis::Selection selection(reader, arguments.filters);
  std::optional<reproduce::Plan> plan;
  if (!selection.is_everything())
    plan = make_plan(reproduce::Source{&reader}, selection, false, [] {});
  const auto is_needed = [&](CallId call) {
    return selection.contains(call) || plan->calls.contains(call);
  };
  StagedFiles files(arguments.output, {.overwrite = arguments.force, .make_folder = true});
  KernelFiles kernels(files);
  CallId last = CallId::none;
  trace::Cursor cursor(reader);
  while (cursor.next()) {
    StagedFiles::stop_if_signalled();
    if (const trace::Call* call = cursor.call()) {
      last = call->id;
      if (info(call->function()).role != schema::Role::create_program || !is_needed(last)) continue;
      // A call that failed may have been given lengths without the bytes.
      if (call->stamp.failed() && !call->arguments.has(schema::Field::pIL)) continue;
      for (const auto& code : replay::code_of(reader, call->arguments)) kernels.add(last, code);
    } else if (const fb::Translation* note = cursor.note()->body_as_Translation()) {
      const CallId build{number(last) + 1};
      if (is_needed(build)) kernels.add(build, reader.read(replay::extents_of(*note)));
    }
  }
  if (!cursor.damage().empty() && reader.is_complete()) throw trace::Damaged("{}", cursor.damage());
  files.commit();
  return std::move(kernels.listing);
}

int export_kernels(const ExportArguments& arguments) {
  trace::Reader reader(arguments.file);
  trace::require_calls(reader);
  const std::vector<std::string> listing = write_kernels(reader, arguments);
  for (const std::string& line : listing) print("{}", line);
  std::fflush(stdout);
  tell_if_cut(reader);
  tell(format("wrote {} in {}", counted(listing.size(), "file"), arguments.output));
  return 0;
}

int export_trace(const ExportArguments& arguments) {
  const std::string& kind = arguments.format;
  if (!arguments.types.empty() && kind != "npy") throw Error("--as is for --format npy");
  if (!arguments.release.empty() && kind != "cpp") throw Error("--release is for --format cpp");
  const Progress progress("exporting");
  if (kind == "perfetto")
    return export_perfetto(arguments, arguments.further_files, arguments.filters);
  if (!arguments.further_files.empty()) {
    throw Error("--format {} takes one trace; only --format perfetto takes several", kind);
  }
  if (arguments.output.empty()) throw Error("-o must name a folder");
  return run_on_selection(arguments, [&] {
    if (kind == "cpp") return export_cpp(arguments);
    return kind == "npy" ? export_npy(arguments) : export_kernels(arguments);
  });
}

}  // namespace

void declare_export(Command& command) {
  ExportArguments& arguments = command.runs(export_trace);
  command.trace(arguments.file);
  command.option("more", arguments.further_files,
                 "For perfetto: further traces to line up with it, such as the other ranks'");
  command
      .option("--format", arguments.format,
              "cpp: a CMake project on the plain UR API that checks its results. npy: arrays for "
              "NumPy. "
              "kernels: a folder of .spv, .ptx and .hsaco files and native binaries. "
              "perfetto: one JSON file with the timeline")
      .one_of({"cpp", "npy", "kernels", "perfetto"})
      .required();
  command.option("-o,--output", arguments.output, "The folder or file to write")
      .writes("PATH")
      .required();
  command.flag("-f,--force", arguments.force, "Overwrite existing files");
  declare_selection(command, arguments);
  command
      .option("--as", arguments.types,
              "For npy: the type of all memory, or of what one call made, as f16 or 12=f32 "
              "(default: from the kernels' SPIR-V)")
      .named("[CALL=]TYPE");
  command
      .option("--release", arguments.release,
              "For cpp: the oneAPI release to write it for, as 2025.3 (default: the recorded one)")
      .named("NAME");
  command.footer(
      "Examples: urr export run.urr --format cpp --kernel blur --launch 3 -o bug\n"
      "          urr export run.urr --format kernels -o kernels\n"
      "          urr export run.0.urr run.1.urr --format perfetto -o run.json\n\n"
      "To get a GPU's code for SPIR-V, run \"urr retarget\" first.");
}

}  // namespace urr::cli
