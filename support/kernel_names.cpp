#include "support/kernel_names.hpp"

#include "support/text.hpp"

namespace urr {

bool has_part(std::string_view name, std::string_view part) {
  if (name.find(part) != std::string_view::npos) return true;
  const bool at_start = part.starts_with('^');
  const bool at_end = part.ends_with('$');
  part.remove_prefix(at_start ? 1 : 0);
  part.remove_suffix(at_end ? 1 : 0);
  if (at_start && at_end) return name == part;
  return (at_start && name.starts_with(part)) || (at_end && name.ends_with(part));
}

bool names_kernel(const std::string& mangled, const std::string& part) {
  return mangled == part || has_part(demangle(mangled), part);
}

}  // namespace urr
