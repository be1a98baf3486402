#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands.hpp"
#include "cli/replay_report.hpp"
#include "cli/suite.hpp"

namespace urr::cli {
namespace {

using analysis::Json;

Descriptor scratch_file() {
  Descriptor file(memfd_create("urr", MFD_CLOEXEC));
  if (!file) throw Error("cannot make a scratch file: {}", last_error());
  return file;
}

std::string contents_of(const Descriptor& file) {
  std::string text(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0), '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

/// Prints the report too.
Json replay_and_describe(const std::string& path, replay::Options options) try {
  // Opening a pipe would wait for ever.
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    throw Error("{} is not a regular file", path);
  }
  trace::Reader reader(path, trace::Checking::index);
  Progress progress(format("replaying {}", path), reader.summary().calls(), false);
  options.on_progress = [&](CallId call) { progress.show(number(call)); };
  const replay::Report report = replay::replay(reader, options);
  print_verdict(report, options);
  return {{"verdict", name_of(report.verdict)},
          {"status", exit_status(report.verdict)},
          {"summary", one_line(report)},
          {"report", json_of(report, options)}};
} catch (const Unsupported& error) {
  return {{"verdict", "unsupported"}, {"status", no_verdict}, {"summary", error.what()}};
} catch (const std::exception& error) {
  return {{"verdict", error_verdict}, {"status", usage_error}, {"summary", error.what()}};
}

}  // namespace

TraceResult replay_apart(const std::string& path, const replay::Options& options) {
  const Descriptor printed = scratch_file();
  const Descriptor answer = scratch_file();
  const std::uint64_t start = now();
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start a process: {}", last_error());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(printed.get(), STDOUT_FILENO);
    const std::string text = analysis::to_text(replay_and_describe(path, options));
    std::fflush(nullptr);
    _exit(write_all(answer.get(), std::as_bytes(std::span(text))) ? 0 : 1);
  }
  int wait_status = 0;
  while (waitpid(child, &wait_status, 0) < 0 && errno == EINTR) {
  }

  Json json = Json::parse(contents_of(answer), nullptr, false);
  if (wait_status != 0 || json.is_discarded()) {
    json = {{"verdict", error_verdict},
            {"status", usage_error},
            {"summary", format("the process that read it {}", describe_end(wait_status))}};
  }
  return {.path = path,
          .verdict = json["verdict"],
          .status = json["status"],
          .summary = json["summary"],
          .text = contents_of(printed),
          .report = std::move(json["report"]),
          .nanoseconds = now() - start};
}

}  // namespace urr::cli
