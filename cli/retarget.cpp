#include "replay/retarget.hpp"

#include "cli/commands.hpp"
#include "cli/staged_files.hpp"
#include "trace/integrity.hpp"

namespace urr::cli {
namespace {

replay::Retargeting write_trace(trace::Reader& reader, const ConvertArguments& arguments,
                                const std::string& target) {
  const std::filesystem::path output(arguments.output);
  if (!output.has_filename()) throw Error("-o must name a file, not \"{}\"", arguments.output);
  StagedFiles files(output.parent_path(), {.overwrite = arguments.force});
  Descriptor file = files.create(output.filename());
  replay::Retargeting result;
  try {
    trace::Writer writer(std::move(file));
    result = replay::retarget(reader, target, writer, StagedFiles::stop_if_signalled);
  } catch (const trace::Damaged& error) {
    throw Error("{} is damaged: {}", arguments.file, error.what());
  } catch (const Unsupported&) {
    throw;
  } catch (const Error& error) {
    throw Error("cannot write {}: {}", arguments.output, error.what());
  }
  files.commit();
  return result;
}

struct RetargetArguments : ConvertArguments {
  std::string target;
};

int retarget(const RetargetArguments& arguments) {
  const std::string& target = arguments.target;
  replay::check_target(target);
  const Progress progress("retargeting");
  trace::Reader reader(arguments.file);
  trace::require_calls(reader);
  const replay::Retargeting result = write_trace(reader, arguments, target);
  tell_if_cut(reader);
  for (const std::string& obstacle : result.obstacles) tell(obstacle);
  tell(format("wrote {}, with {} translated for {}{}", arguments.output,
              counted(result.programs, "program"), target,
              result.obstacles.empty() ? "" : "; a replay there stops at the first call above"));
  return result.obstacles.empty() ? 0 : 3;
}

}  // namespace

void declare_retarget(Command& command) {
  RetargetArguments& arguments = command.runs(retarget);
  command.trace(arguments.file);
  command.option("--for", arguments.target, "The GPU's architecture, as cuda:sm_90 or hip:gfx90a")
      .named("TARGET")
      .required();
  command.option("-o,--output", arguments.output, "The trace to write").writes("FILE").required();
  command.flag("-f,--force", arguments.force, "Overwrite an existing trace");
  command.footer(
      "Example: urr retarget run.urr --for cuda:sm_90 -o run.h100.urr\n\n"
      "Exit status: 0 done; 2 wrong usage or an unreadable file; 3 some kernel cannot run on the "
      "target, though the trace is written with the others.");
}

}  // namespace urr::cli
