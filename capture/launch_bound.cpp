#include "capture/launch_bound.hpp"

#include <charconv>

#include "support/error.hpp"

namespace urr::capture {

LaunchBound LaunchBound::parse(const std::string& option, const std::string& text) {
  if (text.size() >= sizeof(Settings::window_from)) {
    throw Error("{} is longer than {} bytes; a part of the kernel's name is enough", option,
                sizeof(Settings::window_from) - 1);
  }
  const bool is_end = option == "--to";
  const std::size_t at = text.rfind('@');
  // No name starts like a number, so "10-20" and "1e3" are mistakes.
  const bool is_number = text.find_first_of("0123456789+-") == 0;
  if (!is_number && at == std::string::npos) return {text, 1, is_end};

  LaunchBound bound{is_number ? "" : text.substr(0, at), 0, is_end && text.starts_with('+')};
  const char* digits = text.data() + (is_number ? static_cast<int>(bound.is_relative) : at + 1);
  const auto [end, error] = std::from_chars(digits, text.data() + text.size(), bound.number);
  if (error != std::errc() || *end != '\0' || bound.number == 0 || at == 0) {
    throw Error(
        "{} takes a launch's number from 1, a part of a kernel's NAME, {}NAME@N for that kernel's "
        "Nth launch{}, but not \"{}\"",
        option, is_end ? "" : "or ", is_end ? ", or +N for a window of N launches" : "", text);
  }
  return bound;
}

void set_window(Settings& settings, const std::string& from, const std::string& to) {
  const LaunchBound first = LaunchBound::parse("--from", from);
  const LaunchBound last = LaunchBound::parse("--to", to);
  const bool count_alike = last.kernel.empty() || last.kernel == first.kernel;
  if (!last.is_relative && count_alike && last.number < first.number) {
    throw Error("--to {} comes before --from {}; for a number of launches, write --to +{}", to,
                from, last.number);
  }
  from.copy(settings.window_from.data(), from.size());
  to.copy(settings.window_to.data(), to.size());
}

}  // namespace urr::capture
