// fmt::format, without the parts of the library that are slow to compile.
#pragma once

#include <fmt/base.h>

#include <string>

namespace urr {

std::string vformat(fmt::string_view pattern, fmt::format_args arguments);

/// An object, so that argument-dependent lookup cannot choose std::format in its place.
inline constexpr auto format = []<typename... Arguments>(fmt::format_string<Arguments...> pattern,
                                                         Arguments&&... arguments) {
  return urr::vformat(pattern.get(), fmt::make_format_args(arguments...));
};

}  // namespace urr
