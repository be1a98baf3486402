// A suite's results as the JUnit XML that CI servers read.
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "cli/commands.hpp"
#include "cli/staged_files.hpp"
#include "cli/suite.hpp"

namespace urr::cli {
namespace {

namespace fs = std::filesystem;
using Outcome = TraceResult::Outcome;

constexpr std::string_view opening =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"urr replay\"";

/// XML cannot hold most control characters, U+FFFE or U+FFFF, not even as references.
std::string escaped(std::string_view raw) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 6> replacements{
      {{"&", "&amp;"},
       {"<", "&lt;"},
       {">", "&gt;"},
       {"\"", "&quot;"},
       {"\xef\xbf\xbe", R"(\xef\xbf\xbe)"},
       {"\xef\xbf\xbf", R"(\xef\xbf\xbf)"}}};
  const std::string text = printable(raw);
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    const auto* found = std::ranges::find_if(
        replacements, [&](const auto& item) { return rest.starts_with(item.first); });
    const bool is_plain = found == replacements.end();
    result += is_plain ? rest.substr(0, 1) : found->second;
    rest.remove_prefix(is_plain ? 1 : found->first.size());
  }
  return result;
}

std::string escaped_lines(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    result += escaped(text.substr(0, end)) + '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

/// Empty for a trace that passed.
std::string_view element_for(const TraceResult& result) {
  if (result.outcome == Outcome::passed) return {};
  if (result.outcome == Outcome::known_failure) return "skipped";
  return result.status == usage_error || result.status == no_verdict ? "error" : "failure";
}

std::string seconds(std::uint64_t nanoseconds) {
  return format("{:.3f}", static_cast<double>(nanoseconds) / 1e9);
}

std::string test_case(const TraceResult& result) {
  std::string xml = format("    <testcase classname=\"urr.replay\" name=\"{}\" time=\"{}\">\n",
                           escaped(result.path), seconds(result.nanoseconds));
  const std::string_view element = element_for(result);
  const std::string message = escaped(format("{}: {}", result.verdict, result.message));
  if (element == "skipped") {
    xml += format("      <skipped message=\"known failure: {}\"/>\n", message);
  } else if (!element.empty()) {
    xml += format("      <{0} type=\"{1}\" message=\"{2}\">{3}</{0}>\n", element,
                  result.outcome == Outcome::unexpected_pass ? "unexpected_pass" : result.verdict,
                  message, result.text.empty() ? message : escaped_lines(result.text));
  }
  if ((element.empty() || element == "skipped") && !result.text.empty()) {
    xml += format("      <system-out>{}</system-out>\n", escaped_lines(result.text));
  }
  return xml + "    </testcase>\n";
}

bool is_earlier_report(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  std::string start(opening.size(), '\0');
  const auto size = std::ifstream(path).read(start.data(), std::ssize(start)).gcount();
  return size == 0 || start == opening;
}

}  // namespace

void check_can_write_junit(const std::string& path, bool force) {
  const fs::path file(path);
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(file, ignored);
  if (!file.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error("--junit must name a regular file, not \"{}\"", path);
  }
  if (!force && fs::exists(status) && !is_earlier_report(file)) {
    throw Error("{} exists, and is no report of urr's; give --junit another name, or pass --force",
                path);
  }
  if (file.has_parent_path()) fs::create_directories(file.parent_path(), ignored);
  StagedFiles(file.parent_path(), {.overwrite = true}).create(file.filename());
  // A suite that is interrupted must not leave the last run's results behind as its own.
  if (is_earlier_report(file)) fs::remove(file, ignored);
}

void write_junit(const std::string& path, const std::vector<TraceResult>& results,
                 const std::vector<std::string>& remarks) {
  std::uint64_t nanoseconds = 0;
  for (const TraceResult& result : results) nanoseconds += result.nanoseconds;
  const auto count = [&](std::string_view element) {
    return std::ranges::count(results, element, element_for);
  };
  const std::string totals =
      format(R"( tests="{}" failures="{}" errors="{}" skipped="{}" time="{}">)", results.size(),
             count("failure"), count("error"), count("skipped"), seconds(nanoseconds));
  std::string xml = format("{0}{1}\n  <testsuite name=\"urr replay\"{1}\n", opening, totals);
  for (const TraceResult& result : results) xml += test_case(result);
  if (!remarks.empty()) {
    xml += "    <system-err>";
    for (const std::string& remark : remarks) xml += escaped(remark) + '\n';
    xml += "</system-err>\n";
  }
  xml += "  </testsuite>\n</testsuites>\n";

  const fs::path file(path);
  StagedFiles files(file.parent_path(), {.overwrite = true});
  files.write(file.filename(), std::as_bytes(std::span(xml)));
  files.commit();
  // A CI server often collects it as another user than the one who ran the tests.
  const mode_t mask = umask(0);
  umask(mask);
  chmod(path.c_str(), 0666 & ~mask);
}

}  // namespace urr::cli
