#include "cli/replay_options.hpp"

#include <unistd.h>

#include <cmath>
#include <filesystem>

namespace urr::cli {

void RunArguments::declare(Command& command) {
  command
      .option("-d,--device", devices,
              "A device such as opencl:0, once for all recorded devices or once for each "
              "(default: the one most like the recorded one)")
      .named("SELECTOR");
  command
      .option("--adapter", adapter,
              "system, builtin, or a UR adapter's library (default: the system's if it offers "
              "the device and can load the kernels, else builtin)")
      .named("WHICH");
  command
      .option("--timeout", timeout,
              "The time without progress after which the backend has hung (default: 60, plus "
              "50 times what the step took when recorded)")
      .named("SECONDS")
      .between(0.001, 1e6);
  command
      .option("--schedule", schedule,
              "recorded: keep the program's asynchrony. serial: wait after each command")
      .one_of({"recorded", "serial"})
      .shows_default();
  command
      .option("--ulp", ulp,
              "Let floating-point results differ by this many units in the last place (default: "
              "exact on the recording device, and a printed tolerance on any other)")
      .named("N")
      .between(0, 1e18);
  command.option("--rtol", rtol, "Or by this share of the expected value")
      .named("X")
      .between(0, 1e300);
  command.option("--atol", atol, "Plus this amount").named("X").between(0, 1e300);
  command
      .option("--as", types,
              "The type of all memory, or of what one call made, as f16 or 12=f32 (default: "
              "from the kernels' SPIR-V)")
      .named("[CALL=]TYPE");
  command.flag("--progress", progress, "Print progress on stderr, even if that is no terminal");
  command.flag("--json", json, "Print the report as JSON");
}

replay::Options RunArguments::options() const {
  replay::Options options{.devices = parse_selectors(devices),
                          .adapter = parse_adapter("--adapter", adapter),
                          .timeout = timeout,
                          .serial = schedule == "serial"};
  if (ulp != std::floor(ulp)) throw Error("--ulp takes a whole number, not {}", ulp);
  if (std::max({ulp, rtol, atol}) >= 0) {
    options.tolerance = {static_cast<std::uint64_t>(std::max(ulp, 0.0)), std::max(rtol, 0.0),
                         std::max(atol, 0.0)};
  }
  for (const std::string& text : types) options.types.push_back(replay::TypeChoice::parse(text));
  return options;
}

std::string parse_adapter(const std::string& option, const std::string& value) {
  if (value.empty() || value == "system" || value == "builtin") return value;
  if (access(value.c_str(), R_OK) != 0) {
    throw Error("{} takes system, builtin or a library, and {} cannot be read: {}", option, value,
                last_error());
  }
  return std::filesystem::absolute(value);
}

std::vector<replay::Selector> parse_selectors(const std::vector<std::string>& texts) {
  std::vector<replay::Selector> selectors;
  std::ranges::transform(texts, std::back_inserter(selectors), replay::Selector::parse);
  return selectors;
}

}  // namespace urr::cli
