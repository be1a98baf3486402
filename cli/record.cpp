#include <charconv>

#include "capture/collector/recorder.hpp"
#include "cli/commands.hpp"
#include "support/system.hpp"

namespace urr::cli {

int parse_fill(const std::string& text) {
  if (text == "none") return -1;
  const bool is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const char* end = text.data() + text.size();
  std::uint8_t value = 0;
  const auto parsed =
      std::from_chars(text.data() + (is_hexadecimal ? 2 : 0), end, value, is_hexadecimal ? 16 : 10);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    throw Error("--fill takes a byte such as 0, 255 or 0xAB, or none, but not \"{}\"", text);
  }
  return value;
}

int record(const RecordArguments& arguments) try {
  const std::string& program = arguments.command.front();
  capture::RecordRequest request{arguments.command, arguments.output, arguments.force};
  if (request.output.empty()) request.output = program.substr(program.rfind('/') + 1) + ".urr";
  request.settings = {.fill = static_cast<std::int16_t>(parse_fill(arguments.fill)),
                      .all_outputs = arguments.outputs == "all",
                      .overlap = arguments.overlap,
                      .timing = !arguments.no_timing,
                      .wait_milliseconds = static_cast<std::uint64_t>(arguments.wait * 1000)};
  if (request.settings.all_outputs && request.settings.overlap) {
    throw Error("--outputs all waits for every command, which --overlap forbids; choose one");
  }
  return capture::record(request);
} catch (const Error& error) {
  tell(error.what());
  return capture::recording_failed;
}

}  // namespace urr::cli
