#include "cli/probe.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/error.hpp"

namespace urr::cli {
namespace {

using analysis::Json;

constexpr unsigned patience = 60;

}  // namespace

Probe::Probe(std::string subject, const std::function<Json()>& question)
    : subject_(std::move(subject)), answer_(memfd_create("urr-probe", MFD_CLOEXEC)) {
  std::signal(SIGCHLD, SIG_DFL);
  child_ = answer_ ? fork() : -1;
  if (child_ == 0) answer(question);
  if (child_ < 0) throw Error("cannot start a process: {}", last_error());
}

Probe::Answer Probe::wait() const {
  int status = 0;
  waitpid(child_, &status, 0);
  std::string text(std::max<off_t>(lseek(answer_.get(), 0, SEEK_END), 0), '\0');
  if (status == 0 && pread(answer_.get(), text.data(), text.size(), 0) > 0) {
    const Json both = Json::parse(text);
    return {both.at(0), both.at(1)};
  }
  const bool has_hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
  return {Json(),
          format("{} {}; check its installation", subject_,
                 has_hung ? format("gave no answer in {} s", patience) : describe_end(status))};
}

void Probe::answer(const std::function<Json()>& question) const {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  alarm(patience);
  // What drivers print must not mix with the results.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Json both = Json::array({nullptr, ""});
  try {
    both[0] = question();
  } catch (const std::exception& error) {
    both[1] = error.what();
  }
  const std::string text = analysis::to_text(both);
  _exit(write_all(answer_.get(), std::as_bytes(std::span(text))) ? 0 : 1);
}

}  // namespace urr::cli
