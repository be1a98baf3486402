#pragma once

#include <stdexcept>
#include <utility>

#include "support/format.hpp"

namespace urr {

/// A failure with a message for the user: the thing, the cause and the way out.
class Error : public std::runtime_error {
 public:
  template <typename... Arguments>
  explicit Error(fmt::format_string<Arguments...> pattern, Arguments&&... arguments)
      : std::runtime_error(urr::format(pattern, std::forward<Arguments>(arguments)...)) {}
};

/// This machine or this device lacks something. Commands exit 3 for it, and 2 for other errors.
class Unsupported : public Error {
 public:
  using Error::Error;
};

}  // namespace urr
