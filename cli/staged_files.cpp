#include "cli/staged_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "support/error.hpp"
#include "support/terminal.hpp"
#include "trace/lock.hpp"

namespace urr::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array ending_signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGXCPU};
volatile std::sig_atomic_t held_signal = 0;

/// A signal that the caller ignores, as nohup does, stays ignored.
void handle_ending_signals(void (*handler)(int)) {
  for (const int number : ending_signals) {
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

Error cannot_write(const fs::path& path) {
  return Error("cannot write {}: {}", path.string(), last_error());
}

}  // namespace

StagedFiles::StagedFiles(fs::path folder, Options options)
    : folder_(std::move(folder)), overwrite_(options.overwrite) {
  handle_ending_signals([](int number) { held_signal = number; });
  std::signal(SIGXFSZ, SIG_IGN);
  owns_folder_ = options.make_folder && mkdir(folder_.c_str(), 0700) == 0;
  const bool lacks_folder = options.make_folder && !owns_folder_ && errno != EEXIST;
  std::string staging = folder_ / ".urr-XXXXXX";
  if (lacks_folder || mkdtemp(staging.data()) == nullptr) {
    const std::string cause = last_error();
    clean_up();
    throw Error("cannot write in {}: {}", folder_.empty() ? "." : folder_.string(), cause);
  }
  staging_ = std::move(staging);
}

StagedFiles::~StagedFiles() {
  clean_up();
}

void StagedFiles::clean_up() {
  std::error_code ignored;
  if (!staging_.empty()) fs::remove_all(staging_, ignored);
  if (owns_folder_) rmdir(folder_.c_str());
  handle_ending_signals(SIG_DFL);
  if (held_signal == 0) return;
  clear_status();
  std::raise(held_signal);
}

void StagedFiles::stop_if_signalled() {
  if (held_signal != 0) throw Error("stopped by a signal");
}

void StagedFiles::check_is_free(const fs::path& path) const {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return;
  if (!S_ISREG(status.st_mode)) {
    throw Error("{} exists, and is not a regular file; choose another name", path.string());
  }
  if (trace::is_being_written(path.string())) {
    throw Error("\"urr record\" is writing {}; choose another name", path.string());
  }
  if (!overwrite_) throw Error("{} exists; choose another name, or pass --force", path.string());
}

Descriptor StagedFiles::open_new(const std::string& name) {
  stop_if_signalled();
  check_is_free(folder_ / name);
  const fs::path staged = fs::path(staging_) / name;
  mkdir(staged.parent_path().c_str(), 0700);
  Descriptor file(open(staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) throw cannot_write(folder_ / name);
  names_.push_back(name);
  return file;
}

Descriptor StagedFiles::create(const std::string& name) {
  Descriptor file = open_new(name);
  streams_.emplace_back(name, fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  return file;
}

void StagedFiles::write(const std::string& name, Bytes bytes) {
  const Descriptor file = open_new(name);
  // A network file system tells of a full disk only when some descriptor of the file is closed.
  if (!write_all(file.get(), bytes) || close(dup(file.get())) != 0) {
    throw cannot_write(folder_ / name);
  }
}

void StagedFiles::link(const std::string& name, const std::string& written) {
  check_is_free(folder_ / name);
  const fs::path staging(staging_);
  std::error_code error;
  fs::create_hard_link(staging / written, staging / name, error);
  if (error) fs::copy_file(staging / written, staging / name, error);
  if (error) throw Error("cannot write {}: {}", (folder_ / name).string(), error.message());
  names_.push_back(name);
}

bool StagedFiles::move_into_place(const std::string& name) const {
  const fs::path from = fs::path(staging_) / name;
  const fs::path to = folder_ / name;
  if (name.find('/') != std::string::npos) mkdir(to.parent_path().c_str(), 0700);
  const auto move = [&](unsigned how) {
    return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), how) == 0;
  };
  // An exchange keeps the old file for take_back. Some file systems know plain renames only.
  return (overwrite_ && move(RENAME_EXCHANGE)) || move(RENAME_NOREPLACE) ||
         ((overwrite_ || errno != EEXIST) && move(0));
}

void StagedFiles::take_back(const std::string& name) const {
  const fs::path to = folder_ / name;
  if (std::rename((fs::path(staging_) / name).c_str(), to.c_str()) != 0) unlink(to.c_str());
  if (name.find('/') != std::string::npos) rmdir(to.parent_path().c_str());
}

void StagedFiles::commit() {
  for (const auto& [name, file] : streams_) {
    if (fdatasync(file.get()) != 0 && errno != EINVAL) throw cannot_write(folder_ / name);
  }
  stop_if_signalled();
  for (const std::string& name : names_) check_is_free(folder_ / name);
  for (std::size_t moved = 0; moved < names_.size(); ++moved) {
    if (move_into_place(names_[moved])) continue;
    const int cause = errno;
    for (const std::string& name : std::span(names_).first(moved)) take_back(name);
    errno = cause;
    throw cannot_write(folder_ / names_[moved]);
  }
  owns_folder_ = false;
}

void require_apart(std::string_view option, const fs::path& output, const fs::path& other) {
  if (output.empty() || other.empty()) return;
  std::error_code ignored;
  const auto place = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  const fs::path target = place(output);
  if (fs::equivalent(output, other, ignored) || (!target.empty() && target == place(other))) {
    throw Error("{} would replace {}, which this command needs too; choose another name", option,
                other.string());
  }
}

}  // namespace urr::cli
