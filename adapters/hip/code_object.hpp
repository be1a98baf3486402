// Reads AMD's binaries. HIP tells nothing of a kernel's arguments, and is told no binary's size, so
// that it would read past the end of one that has been cut short.
#pragma once

#include <cstddef>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/translate/bundle.hpp"

namespace urr::adapters::hip {

class InvalidCodeObject : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An ELF file of code object version 3 or later.
struct CodeObject {
  /// Such as "gfx90a:xnack-". Empty for version 3.
  std::string architecture;
  /// Where the file's last part ends.
  std::size_t size = 0;
  /// Each kernel's arguments, without those that the runtime adds. They are in order, and fit
  /// translate::max_parameter_bytes. Only their offsets and sizes are set.
  std::map<std::string, std::vector<translate::Parameter>> kernels;
};

/// Reads any bytes safely, or throws InvalidCodeObject.
CodeObject read_code_object(std::string_view bytes);

/// The part of one of clang's offload bundles that runs on a GPU, which is named as in
/// "gfx90a:sramecc+:xnack-". Any other binary comes back whole. Throws InvalidCodeObject.
std::string_view choose_code_object(std::string_view binary, std::string_view gpu);

}  // namespace urr::adapters::hip
