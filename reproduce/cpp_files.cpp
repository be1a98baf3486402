#include "reproduce/cpp_files.hpp"

#include "replay/device_code.hpp"
#include "trace/hash.hpp"

namespace urr::reproduce {
namespace {

/// The files of reproduce/project, each with its name.
constexpr std::pair<std::string_view, std::string_view> fixed_files[] = {
#include "reproduce/project.inc"
};

/// A compiler's time grows faster than a function's length.
constexpr int statements_in_a_part = 1000;
constexpr std::size_t line_length = 100;
constexpr std::string_view preamble = "#include \"support.hpp\"\n\nusing namespace reproducer;\n\n";

/// The places after the commas that lie outside literals, with how deep in brackets each is.
std::vector<std::pair<std::size_t, int>> breaks_in(std::string_view statement) {
  std::vector<std::pair<std::size_t, int>> breaks;
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at < statement.size(); ++at) {
    const char letter = statement[at];
    at += letter == '\\' ? 1 : 0;
    is_quoted ^= letter == '"';
    if (is_quoted) continue;
    depth += (letter == '(' || letter == '{' ? 1 : 0) - (letter == ')' || letter == '}' ? 1 : 0);
    if (letter == ',') breaks.emplace_back(at + 1, depth);
  }
  return breaks;
}

}  // namespace

void CppFiles::add_line(const std::string& text) {
  if (text.empty()) {
    if (!body_.empty() && !body_.ends_with("\n\n")) body_ += '\n';
    return;
  }
  const auto breaks = text.starts_with("//") ? decltype(breaks_in({}))() : breaks_in(text);
  std::size_t start = 0;
  std::string_view indent = "  ";
  for (auto next = breaks.begin();
       next != breaks.end() && indent.size() + text.size() - start > line_length;) {
    // The least nested comma in the second half of the line, or else the last that fits.
    auto best = next;
    for (; next != breaks.end() && indent.size() + next->first - start <= line_length; ++next) {
      if (best->first - start < line_length / 2 || next->second <= best->second) best = next;
    }
    body_.append(indent).append(text, start, best->first - start) += '\n';
    start = best->first + 1;
    indent = "      ";
    next = std::next(best);
  }
  body_.append(indent).append(text, start) += '\n';
  if (++statements_ % statements_in_a_part == 0) end_part();
}

void CppFiles::end_part() {
  ++parts_;
  folder_->write_text(
      format("calls_{}.cpp", parts_),
      format("{}void calls_{}() {{\n{}}}\n", preamble, parts_, std::exchange(body_, {})));
}

std::string CppFiles::store(const std::string& stem, std::string_view extension, Bytes bytes,
                            const std::string& runs) {
  const trace::Hash hash =
      trace::hash(bytes.data(), bytes.size(), trace::hash(runs.data(), runs.size()).low);
  std::string& name = stored_[{hash.low, hash.high}];
  if (!name.empty()) return name;
  const int repeats = ++stems_[stem];
  name = format("{}{}.{}", stem, repeats == 1 ? "" : format("-{}", repeats), extension);
  folder_->write("data/" + name, bytes);
  if (!runs.empty()) folder_->write_text(format("data/{}.runs", name), runs);
  return name;
}

std::string CppFiles::data(const std::string& stem, const fb::Contents* contents,
                           std::uint64_t shift) {
  Pieces pieces;
  return data(stem, pieces, contents != nullptr ? pieces.put(*contents) : Ranges(), shift);
}

std::string CppFiles::data(const std::string& stem, const Pieces& pieces, const Ranges& ranges,
                           std::uint64_t shift) {
  if (ranges.empty()) return "{}";
  const Range hull = ranges.hull();
  std::vector<std::byte> bytes;
  std::string runs;
  for (const Range run : ranges) {
    const std::vector<std::byte> part = pieces.read(*reader_, run, {});
    bytes.insert(bytes.end(), part.begin(), part.end());
    if (run != hull) runs += format("{} {}\n", run.begin - hull.begin, run.size());
  }
  const std::uint64_t offset = hull.begin + shift;
  return format("data(\"{}\"{})", store(stem, "bin", bytes, runs),
                offset != 0 ? format(", {}", offset) : "");
}

std::string CppFiles::code(const std::string& stem, Bytes bytes) {
  const bool is_spirv = replay::format_of(bytes) == replay::CodeFormat::spirv;
  return format("data(\"{}\")", store(stem, is_spirv ? "spv" : "bin", bytes, {}));
}

void CppFiles::finish(const std::vector<std::string>& heading, const std::string& start) {
  for (const auto& [name, text] : fixed_files) folder_->write_text(std::string(name), text);
  std::string text;
  for (const std::string& comment : heading) text += format("// {}\n", comment);
  text += preamble;
  std::string parts;
  for (int part = 1; part <= parts_; ++part) {
    text += format("void calls_{}();\n{}", part, part == parts_ ? "\n" : "");
    parts += format("  calls_{}();\n", part);
  }
  folder_->write_text("main.cpp", format("{}int main(int argc, char** argv) {{\n  {}\n{}{}  return "
                                         "finish();\n}}\n",
                                         text, start, parts, body_));
}

}  // namespace urr::reproduce
