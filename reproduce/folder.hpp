#pragma once

#include <string>

#include "support/ids.hpp"

namespace urr::reproduce {

/// Where an export goes. Names are made of numbers and fixed words, never of a trace's text.
class Folder {
 public:
  virtual void write(const std::string& name, Bytes bytes) = 0;
  /// Gives a file that has been written a second name.
  virtual void link(const std::string& name, const std::string& written) = 0;

  void write_text(const std::string& name, std::string_view text) {
    write(name, std::as_bytes(std::span(text)));
  }

 protected:
  ~Folder() = default;
};

}  // namespace urr::reproduce
