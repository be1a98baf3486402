#include "replay/build_options.hpp"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#include "support/format.hpp"

namespace urr::replay {
namespace {

using Word = std::string_view;
using Words = std::initializer_list<Word>;

constexpr Word spaces = " \t\n\v\f\r";

/// With no quote, slash or escape, it is one word to every driver, and no path to another folder.
bool is_plain(Word word) {
  return std::ranges::all_of(word, [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || Word("_=+-.,:").find(letter) != Word::npos;
  });
}

bool is_known(Word word) {
  const auto starts = [&](Word part) { return word.starts_with(part); };
  const auto holds = [&](Word part) { return word.find(part) != Word::npos; };
  const Words whole{"-g",
                    "-g0",
                    "-g1",
                    "-g2",
                    "-g3",
                    "-gline-tables-only",
                    "-w",
                    "-Werror",
                    "-O",
                    "-O0",
                    "-O1",
                    "-O2",
                    "-O3",
                    "-Os",
                    "-cmc",
                    "-doubleGRF",
                    "-no-optimize",
                    "-create-library",
                    "-enable-link-options",
                    "-library-compilation",
                    "-vc-codegen",
                    "-disable-finalizer-msg",
                    "-ffast-math",
                    "-fno-fast-math"};
  const Words families{"-cl-",
                       "-ze-",
                       "-D",
                       "-U",
                       "-ffp-",
                       "-foffload-fp",
                       "-ftarget-",
                       "-spir-std=",
                       "-auto-prefetch-level=",
                       "--maxrregcount="};
  const Words debugging{"dump", "gtpin", "igc", "file=", "path=", "dir="};
  if (std::ranges::count(whole, word) != 0) return true;
  return is_plain(word) && std::ranges::any_of(families, starts) &&
         std::ranges::none_of(debugging, holds);
}

/// Options whose value is the next word. The last is Level Zero's for -ftarget-compile-fast.
bool is_known(Word word, Word value) {
  if (word == "-D" || word == "-U") return is_plain(value) && !value.starts_with('-');
  return (word == "-x" && value == "spir") ||
         (word == "-igc_opts" && value == "'PartitionUnit=1,SubroutineThreshold=50000'");
}

std::vector<Word> words_of(Word text) {
  std::vector<Word> words;
  for (auto at = text.find_first_not_of(spaces); at != Word::npos;
       at = text.find_first_not_of(spaces, at + words.back().size())) {
    words.push_back(text.substr(at, text.find_first_of(spaces, at) - at));
  }
  return words;
}

}  // namespace

BuildOptions vet_build_options(std::string_view recorded) {
  const char* choice = std::getenv("URR_BUILD_OPTIONS");
  if (choice != nullptr && Word(choice) == "all") return {std::string(recorded)};
  std::string kept;
  std::string left_out;
  const auto add = [](std::string& list, Word word) { (list += list.empty() ? "" : " ") += word; };
  const std::vector<Word> words = words_of(recorded);
  for (std::size_t at = 0; at < words.size(); ++at) {
    const Word word = words[at];
    if (at + 1 < words.size() && is_known(word, words[at + 1])) {
      add(kept, word);
      add(kept, words[++at]);
    } else {
      add(word != "-D" && word != "-U" && is_known(word) ? kept : left_out, word);
    }
  }
  if (left_out.empty()) return {std::string(recorded)};
  return {kept, format("left out the build options {}, as they might make the driver use files; "
                       "if you trust the trace, set URR_BUILD_OPTIONS=all",
                       left_out)};
}

}  // namespace urr::replay
