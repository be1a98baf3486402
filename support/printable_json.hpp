#pragma once

#include <string>

namespace urr {

/// The same JSON, with escapes for the characters that JSON allows but that can steer a terminal.
std::string printable_json(std::string json);

}  // namespace urr
