// How users name a kernel or a function: by any part, which ^ and $ tie to the start and the end.
#pragma once

#include <string>
#include <string_view>

namespace urr {

bool has_part(std::string_view name, std::string_view part);
/// By a part of the demangled name, or by the whole mangled one.
bool names_kernel(const std::string& mangled, const std::string& part);

}  // namespace urr
