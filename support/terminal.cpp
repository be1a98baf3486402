#include "support/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "support/format.hpp"
#include "support/system.hpp"
#include "support/text.hpp"

namespace urr {
namespace {

std::atomic<bool> has_status = false;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takes_escapes(int descriptor) {
  return isatty(descriptor) != 0 && variable("TERM") != "dumb";
}

void write_to_stderr(std::string_view text) {
  write_all(STDERR_FILENO, std::as_bytes(std::span(text)));
}

}  // namespace

Tone tone_of(int exit_status) {
  if (exit_status == 0) return Tone::good;
  return exit_status == 3 ? Tone::doubtful : Tone::bad;
}

std::string coloured(int descriptor, Tone tone, std::string_view text) {
  if (!takes_escapes(descriptor) || !variable("NO_COLOR").empty()) return std::string(text);
  constexpr std::array codes{32, 33, 31};
  return format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<int>(tone)), text);
}

void show_status(std::string_view text) {
  if (!takes_escapes(STDERR_FILENO)) return;
  if (const pid_t front = tcgetpgrp(STDERR_FILENO); front > 0 && front != getpgrp()) return;
  std::string line = format("urr: {}", printable(text));
  // A line that wraps could not be taken back.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0) {
    line.resize(std::min<std::size_t>(line.size(), size.ws_col - 1));
  }
  has_status = true;
  write_to_stderr(line + "\x1b[K\r");
}

void clear_status() {
  if (has_status.exchange(false)) write_to_stderr("\x1b[K");
}

void tell_error(std::string_view message) {
  clear_status();
  write_to_stderr(
      format("{} {}\n", coloured(STDERR_FILENO, Tone::bad, "urr:"), printable(message)));
}

}  // namespace urr
