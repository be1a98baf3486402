#include "cli/expectations.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <climits>
#include <clocale>
#include <cuchar>
#include <fstream>

#include "replay/report.hpp"
#include "support/error.hpp"
#include "support/system.hpp"
#include "support/text.hpp"

namespace urr::cli {
namespace {

constexpr std::size_t max_file_size = 16 << 20;
constexpr std::size_t most_bad_lines = 10;
constexpr std::array backends = {"opencl", "level_zero", "cuda", "hip", "native_cpu"};
constexpr std::string_view separators = ",;\t";
constexpr std::string_view blanks = " \t";
constexpr auto absent = std::string_view::npos;

/// While it lives, the C library takes this thread's text for UTF-8.
class Utf8Locale {
 public:
  Utf8Locale() {
    static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    own_ = uselocale(utf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(own_); }

 private:
  locale_t own_;
};

/// Without regard to case, in any alphabet. Only * and ? are special in the pattern.
bool fits(std::string_view pattern, const std::string& text, int flags = 0) {
  std::string escaped;
  for (const char letter : pattern) {
    if (letter == '[' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  const Utf8Locale locale;
  return fnmatch(escaped.c_str(), text.c_str(), flags | FNM_CASEFOLD) == 0;
}

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter & 0xff));
  return text;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// The text starts with its byte-order mark. A broken character becomes a zero.
std::string from_utf16(const std::string& text) {
  const Utf8Locale locale;
  const std::size_t low = text.starts_with('\xff') ? 0 : 1;
  std::string converted;
  std::mbstate_t state{};
  for (std::size_t at = 0; at + 1 < text.size(); at += 2) {
    std::array<char, MB_LEN_MAX> letter{};
    const auto unit = static_cast<char16_t>((text[at + low] & 0xff) | text[at + 1 - low] << 8);
    const std::size_t size = std::c16rtomb(letter.data(), unit, &state);
    converted.append(letter.data(), size <= letter.size() ? size : 1);
  }
  return converted;
}

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(max_file_size + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad()) throw Error("cannot read {}: {}", path, last_error());
  if (text.size() > max_file_size) {
    throw Error("{} is larger than {}, so it is no list of known failures", path,
                byte_count(max_file_size));
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text);
  if (text.find('\0') != absent) throw Error("{} is not text; save it as UTF-8", path);
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

/// Takes a field in quotes from the front of the line. Two quotes in it stand for one.
std::string take_quoted(std::string_view& line) {
  std::string field;
  while (line.starts_with('"')) {
    const std::size_t end = line.find('"', 1);
    if (end == absent) throw Error("a quote is not closed");
    field += line.substr(1, end - 1);
    line.remove_prefix(end + 1);
    if (line.starts_with('"')) field += '"';
  }
  return field;
}

/// The first separator in a line is that of the whole line.
std::vector<std::string> split(std::string_view line) {
  std::vector<std::string> fields;
  for (std::string separator(separators);; line.remove_prefix(1)) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const bool is_quoted = line.starts_with('"');
    const std::string quoted = take_quoted(line);
    const std::size_t end = std::min(line.find_first_of(separator), line.size());
    const std::string_view plain = trimmed(line.substr(0, end));
    if (is_quoted && !plain.empty()) throw Error("\"{}\" follows a closing quote", plain);
    fields.emplace_back(is_quoted ? trimmed(quoted) : plain);
    line.remove_prefix(end);
    if (line.empty()) return fields;
    separator = line.front();
  }
}

std::set<std::string> parse_verdicts(const std::string& field) {
  std::vector<std::string_view> known;
  for (int verdict = 0; verdict <= static_cast<int>(replay::Verdict::hung); ++verdict) {
    known.push_back(name_of(static_cast<replay::Verdict>(verdict)));
  }
  known.push_back(error_verdict);
  std::set<std::string> verdicts;
  for (std::size_t at = 0; field != "*" && at < field.size();) {
    const std::size_t end = std::min(field.find_first_of("| ", at), field.size());
    const std::string word = field.substr(at, end - at);
    at = end + 1;
    if (word.empty()) continue;
    if (std::ranges::count(known, *verdicts.insert(in_lower_case(word)).first) != 0) continue;
    std::string list;
    for (const std::string_view name : known) list += format("{}, ", name);
    throw Error("\"{}\" is no verdict; the fourth field takes {}or * for any failure", word, list);
  }
  return verdicts;
}

Expectation parse_entry(std::vector<std::string> fields, std::size_t line) {
  if (fields.size() < 3) {
    throw Error("\"{}\" has {}, but TRACE, BACKEND, DEVICE are needed, with * for any",
                fields.front(), counted(fields.size(), "field"));
  }
  if (fields[0].empty()) throw Error("it names no trace; write * for all");
  for (std::size_t index = 5; index < fields.size(); ++index) {
    if (!fields[index].empty()) fields[4] += ", " + fields[index];
  }
  fields.resize(5);
  const auto unless_any = [](const std::string& field) { return field == "*" ? "" : field; };
  std::string backend = in_lower_case(unless_any(fields[1]));
  std::ranges::replace_if(backend, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  if (!backend.empty() && std::ranges::count(backends, backend) == 0) {
    std::string list;
    for (const char* name : backends) list += format("{}, ", name);
    throw Error("\"{}\" is no backend; the second field takes {}or * for any", fields[1], list);
  }
  return {line, fields[0], backend, unless_any(fields[2]), parse_verdicts(fields[3]), fields[4]};
}

bool is_heading(const std::vector<std::string>& fields) {
  return fields.size() > 1 && in_lower_case(fields[0]) == "trace" &&
         in_lower_case(fields[1]) == "backend";
}

}  // namespace

bool Expectation::names(const std::filesystem::path& path) const {
  std::string pattern = trace;
  std::ranges::replace(pattern, '\\', '/');
  pattern = std::filesystem::path(pattern).lexically_normal();
  if (pattern.starts_with("../")) pattern = std::filesystem::absolute(pattern).lexically_normal();
  for (std::string tail = std::filesystem::absolute(path).lexically_normal();;
       tail.erase(0, tail.find('/') + 1)) {
    if (fits(pattern, tail, FNM_PATHNAME) || fits(pattern + ".urr", tail, FNM_PATHNAME)) {
      return true;
    }
    if (tail.find('/') == absent) return false;
  }
}

bool Expectation::holds_on(std::string_view devices) const {
  if (backend.empty() && device.empty()) return true;
  while (!devices.empty()) {
    // A name may hold "), " too, but no selector follows it there.
    std::size_t end = devices.size();
    for (const char* next : backends) end = std::min(end, devices.find(format("), {}:", next)));
    const std::string_view one = devices.substr(0, end);
    const std::string name(one.substr(std::min(one.find('('), one.size())));
    if ((backend.empty() || one.starts_with(backend + ":")) &&
        fits(format("*{}*", device), name + ")")) {
      return true;
    }
    devices.remove_prefix(std::min(end + 3, devices.size()));
  }
  return false;
}

std::vector<Expectation> read_expectations(const std::string& path) {
  const std::string text = read_text(path);
  std::vector<Expectation> entries;
  std::size_t bad_lines = 0;
  for (std::size_t at = 0, number = 1; at < text.size(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n", at), text.size());
    const std::string_view line = std::string_view(text).substr(at, end - at);
    at = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    if (trimmed(line).starts_with('#')) continue;
    try {
      // A line may be indented with tabs, and a spreadsheet quotes a comment.
      const std::vector<std::string> fields =
          split(line.substr(std::min(line.find_first_not_of(blanks), line.size())));
      const bool is_blank = std::ranges::all_of(fields, &std::string::empty);
      if (is_blank || fields[0].starts_with('#') || is_heading(fields)) continue;
      entries.push_back(parse_entry(fields, number));
    } catch (const Error& error) {
      if (++bad_lines <= most_bad_lines) tell(format("{}:{}: {}", path, number, error.what()));
    }
  }
  if (bad_lines != 0) {
    throw Error("{} has {}, so nothing was replayed", path, counted(bad_lines, "bad line"));
  }
  return entries;
}

}  // namespace urr::cli
