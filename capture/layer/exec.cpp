// The C library's ways to start another program. The layer changes none of them. It tells the
// collector that the process ends by exec, which is no death, and when a wrapper has cleared the
// environment, which would otherwise lose a recording in silence.
//
// All of this may run in a child of vfork, so it allocates nothing and takes no lock.
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>

#include "capture/connection.hpp"
#include "capture/layer/journal.hpp"

namespace urr::capture {
namespace {

using List = char* const*;

const char* value_in(List environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      return *environment + name.size() + 1;
    }
  }
  return nullptr;
}

/// What this process was started with, and the functions beneath the layer's.
struct Start {
  Start() {
    if (const char* name = value_in(environ, collector_variable)) {
      std::string_view(name).copy(collector.data(), collector.size() - 1);
    }
    if (Dl_info self{}; dladdr(this, &self) != 0) layer = self.dli_fname;
  }

  template <typename Function>
  static Function* next(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
  }
  using Exec = int(const char*, List);
  using ExecWith = int(const char*, List, List);
  using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*,
                    const posix_spawnattr_t*, List, List);

  std::array<char, 64> collector{};
  std::string_view layer;
  Exec* execv = next<Exec>("execv");
  Exec* execvp = next<Exec>("execvp");
  ExecWith* execve = next<ExecWith>("execve");
  ExecWith* execvpe = next<ExecWith>("execvpe");
  int (*fexecve)(int, List, List) = next<int(int, List, List)>("fexecve");
  Spawn* posix_spawn = next<Spawn>("posix_spawn");
  Spawn* posix_spawnp = next<Spawn>("posix_spawnp");
};

const Start& start() {
  static const Start remembered;
  return remembered;
}

[[gnu::constructor]] void remember_start() {
  start();
}

void check_environment(List arguments, List environment) {
  const char* preload = value_in(environment, "LD_PRELOAD");
  const bool is_kept = preload != nullptr && value_in(environment, collector_variable) != nullptr &&
                       std::string_view(preload).find(start().layer) != std::string_view::npos;
  if (is_kept || start().collector[0] == '\0' || arguments == nullptr || *arguments == nullptr) {
    return;
  }
  std::string_view program = *arguments;
  program.remove_prefix(program.rfind('/') + 1);
  // Python's ctypes runs this with an empty environment whenever it looks for a library.
  if (program == "ldconfig") return;
  const int error_number = errno;
  report_escape(start().collector.data(), program);
  errno = error_number;
}

template <typename Exec>
int replace_process(List arguments, List environment, const Exec& exec) {
  check_environment(arguments, environment);
  Journal::note_exec(true);
  const int result = exec();
  Journal::note_exec(false);
  return result;
}

/// Calls `exec` with the words up to the null pointer as a list. `rest` is then past them.
template <typename Exec>
int with_list(const char* first, std::va_list rest, const Exec& exec) {
  std::size_t count = 1;
  std::va_list counted;
  va_copy(counted, rest);
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index < count; ++index) words[index] = va_arg(rest, char*);
  return exec(words);
}

}  // namespace
}  // namespace urr::capture

using urr::capture::check_environment;
using urr::capture::List;
using urr::capture::replace_process;
using urr::capture::start;
using urr::capture::with_list;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

int execv(const char* path, List words) noexcept {
  return replace_process(words, environ, [&] { return start().execv(path, words); });
}

int execvp(const char* file, List words) noexcept {
  return replace_process(words, environ, [&] { return start().execvp(file, words); });
}

int execve(const char* path, List words, List variables) noexcept {
  return replace_process(words, variables, [&] { return start().execve(path, words, variables); });
}

int execvpe(const char* file, List words, List variables) noexcept {
  return replace_process(words, variables, [&] { return start().execvpe(file, words, variables); });
}

int fexecve(int file, List words, List variables) noexcept {
  return replace_process(words, variables, [&] { return start().fexecve(file, words, variables); });
}

int execl(const char* path, const char* first, ...) noexcept {
  std::va_list rest;
  va_start(rest, first);
  const int result = with_list(first, rest, [&](List words) { return execv(path, words); });
  va_end(rest);
  return result;
}

int execlp(const char* file, const char* first, ...) noexcept {
  std::va_list rest;
  va_start(rest, first);
  const int result = with_list(first, rest, [&](List words) { return execvp(file, words); });
  va_end(rest);
  return result;
}

int execle(const char* path, const char* first, ...) noexcept {
  std::va_list rest;
  va_start(rest, first);
  const int result =
      with_list(first, rest, [&](List words) { return execve(path, words, va_arg(rest, List)); });
  va_end(rest);
  return result;
}

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, List words, List variables) {
  check_environment(words, variables);
  return start().posix_spawn(child, path, actions, attributes, words, variables);
}

int posix_spawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, List words, List variables) {
  check_environment(words, variables);
  return start().posix_spawnp(child, file, actions, attributes, words, variables);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
