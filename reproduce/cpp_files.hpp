#pragma once

#include "reproduce/folder.hpp"
#include "reproduce/pieces.hpp"

namespace urr::reproduce {

/// The files of an exported project: the fixed ones, the generated statements, and their data.
class CppFiles {
 public:
  CppFiles(trace::Reader& reader, Folder& folder) : reader_(&reader), folder_(&folder) {}

  /// Adds a line to main(), broken after commas if it is long.
  void add_line(const std::string& text);
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    add_line(urr::format(pattern, std::forward<Arguments>(arguments)...));
  }

  /// These store data, once for equal contents, in a file whose name starts with `stem`, and return
  /// the expression that loads it. The first moves addresses by `shift`.
  std::string data(const std::string& stem, const fb::Contents* contents, std::uint64_t shift);
  std::string data(const std::string& stem, const Pieces& pieces, const Ranges& ranges,
                   std::uint64_t shift);
  std::string code(const std::string& stem, Bytes bytes);

  /// `heading` is the lines of main.cpp's first comment, and `start` the first statement.
  void finish(const std::vector<std::string>& heading, const std::string& start);

 private:
  std::string store(const std::string& stem, std::string_view extension, Bytes bytes,
                    const std::string& runs);
  void end_part();

  trace::Reader* reader_;
  Folder* folder_;
  std::string body_;
  int statements_ = 0;
  int parts_ = 0;
  std::map<std::string, int> stems_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> stored_;
};

}  // namespace urr::reproduce
