#include "capture/layer/session.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "capture/layer/address_fence.hpp"
#include "capture/layer/process.hpp"
#include "capture/layer/recording_window.hpp"

namespace urr::capture {
namespace {

std::vector<std::string> command_line() {
  const Descriptor file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  std::vector<std::string> words(1);
  char buffer[4096];
  for (ssize_t count = 0; (count = read(file.get(), buffer, sizeof buffer)) > 0;) {
    for (const char letter : std::string_view(buffer, count)) {
      if (letter == '\0') {
        words.emplace_back();
      } else {
        words.back() += letter;
      }
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// Other variables may hold secrets, and traces are passed around.
std::vector<std::string> runtime_variables() {
  std::vector<std::string> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    for (const std::string_view prefix : {"UR_", "SYCL_", "ONEAPI_", "ZE_"}) {
      if (std::string_view(*entry).starts_with(prefix)) variables.emplace_back(*entry);
    }
  }
  std::ranges::sort(variables);
  return variables;
}

}  // namespace

std::chrono::milliseconds Session::longest_wait() const {
  return std::chrono::milliseconds(settings.wait_milliseconds != 0 ? settings.wait_milliseconds
                                                                   : 120'000);
}

std::chrono::milliseconds Session::patience() const {
  using namespace std::chrono_literals;
  if (settings.wait_milliseconds != 0 || !commands.any_may_wait_for_host()) return longest_wait();
  return has_met_spinning_kernel ? 200ms : 3s;
}

Session::Session(const runtime::Runtime& loaded, const char* entry, const Descriptor& ring)
    : runtime(loaded), journal(ring), settings(journal.settings()) {
  fence_off_ambiguous_addresses();
  Builder builder;
  const auto command = builder.CreateVectorOfStrings(command_line());
  const auto environment = builder.CreateVectorOfStrings(runtime_variables());
  const auto version = builder.CreateString(URR_VERSION);
  const auto release = builder.CreateString(runtime.release().name);
  const auto loader = builder.CreateString(runtime.path());
  const auto way_in = builder.CreateString(entry);
  const ProcessPlace place = find_process_place();
  const auto bound = [&](const auto& text) {
    return text[0] != '\0' ? builder.CreateString(text.data()) : 0;
  };
  const auto from = bound(settings.window_from);
  const auto to = bound(settings.window_to);
  journal.note(builder,
               fb::CreateProcess(builder, command, environment, getpid(), version, release, loader,
                                 place.start, place.start_date, settings.fill, settings.all_outputs,
                                 settings.overlap, settings.timing, 0, way_in, place.rank.number,
                                 place.rank.count, place.start_nanoseconds, place.boot,
                                 settings.no_data, from, to));
  if (settings.no_data) {
    builder.Clear();
    journal.note(builder, fb::CreateProblemDirect(builder, fb::Severity::unreplayable, 1,
                                                  "it was recorded with --no-data, so it holds no "
                                                  "memory to run its kernels on"));
  }
  if (settings.has_window()) journal.set_filter(*(window = new RecordingWindow(*this)));
}

}  // namespace urr::capture
