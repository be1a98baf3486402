// Text for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/ids.hpp"

namespace urr {

/// "400 bytes", "1.5 MiB".
std::string byte_count(std::uint64_t bytes);
/// "12.3 us", "1.20 s".
std::string duration(std::uint64_t nanoseconds);
/// "1 launch", "2 launches". The plural adds "s" unless it is given.
std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural = {});
/// Two digits a byte, in memory order.
std::string hex(Bytes bytes);

/// The C++ name of a kernel, or the name itself if it is not mangled.
std::string demangle(const std::string& name);

bool is_utf8(std::string_view text);

/// Escapes control characters and broken UTF-8, so that a trace's text cannot steer a terminal.
std::string printable(std::string_view text);

}  // namespace urr
