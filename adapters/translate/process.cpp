#include "adapters/translate/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>

namespace urr::translate {
namespace {

[[noreturn]] void fail(int error, const std::string& what) {
  throw std::system_error(error, std::generic_category(), what);
}

/// Unlike a pipe, it never blocks either side and never raises SIGPIPE in the host program.
class MemoryFile {
 public:
  MemoryFile() {
    const int first = memfd_create("urr-translate", MFD_CLOEXEC);
    if (first < 0) fail(errno, "cannot create a file in memory");
    // A host program may have closed its standard streams, whose numbers the child needs.
    descriptor_ = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = errno;
    close(first);
    if (descriptor_ < 0) fail(error, "cannot create a file in memory");
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void fill(std::span<const std::byte> bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = pwrite(descriptor_, bytes.data() + done, bytes.size() - done, done);
      if (count < 0 && errno != EINTR) fail(errno, "cannot write a file in memory");
      if (count > 0) done += count;
    }
  }

  template <class Container>
  Container contents() const {
    const off_t size = lseek(descriptor_, 0, SEEK_END);
    if (size < 0) fail(errno, "cannot read a file in memory");
    Container bytes;
    bytes.resize(size);
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = pread(descriptor_, bytes.data() + done, bytes.size() - done, done);
      if (count == 0 || (count < 0 && errno != EINTR)) fail(errno, "cannot read a file in memory");
      if (count > 0) done += count;
    }
    return bytes;
  }

 private:
  int descriptor_ = -1;
};

std::vector<char*> child_environment() {
  std::vector<char*> kept;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("LD_PRELOAD=") && !text.starts_with("LD_LIBRARY_PATH=")) {
      kept.push_back(*entry);
    }
  }
  kept.push_back(nullptr);
  return kept;
}

ProcessResult collect(pid_t child, const MemoryFile& out, const MemoryFile& errors) {
  int status = 0;
  pid_t reaped = 0;
  do {
    reaped = waitpid(child, &status, 0);
  } while (reaped < 0 && errno == EINTR);

  ProcessResult result;
  if (reaped == child) {
    result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  result.output = out.contents<std::vector<std::byte>>();
  result.errors = errors.contents<std::string>();
  while (result.errors.ends_with('\n')) result.errors.pop_back();
  return result;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& command,
                          std::span<const std::byte> input) {
  const MemoryFile in;
  const MemoryFile out;
  const MemoryFile errors;
  in.fill(input);

  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const std::vector<char*> environment = child_environment();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, words[0], &actions, nullptr, words.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(error, "cannot start " + command[0]);

  return collect(child, out, errors);
}

ProcessResult run_forked(const std::function<std::vector<std::byte>()>& work) {
  const MemoryFile out;
  const MemoryFile errors;
  const pid_t child = fork();
  if (child < 0) fail(errno, "cannot start a process");
  if (child > 0) return collect(child, out, errors);

  dup2(errors.descriptor(), STDERR_FILENO);
  try {
    out.fill(work());
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    _exit(1);
  }
  _exit(0);
}

}  // namespace urr::translate
