#include "support/text.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <memory>

#include "support/format.hpp"

namespace urr {
namespace {

/// The length of the printable character that the text starts with, or zero.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const std::size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  for (std::size_t index = 1; index < length; ++index) {
    if ((byte(index) & 0xc0) != 0x80) return 0;
  }
  const bool is_control = byte(0) < 0xc2 || (byte(0) == 0xc2 && byte(1) < 0xa0);
  return is_control ? 0 : length;
}

}  // namespace

std::string vformat(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string byte_count(std::uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int power = (std::bit_width(bytes) - 1) / 10;
  return format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(1ULL << 10 * power),
                units.at(power - 1));
}

std::string duration(std::uint64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  if (value < 1e3) return format("{} ns", nanoseconds);
  if (value < 1e6) return format("{:.1f} us", value / 1e3);
  return value < 1e9 ? format("{:.2f} ms", value / 1e6) : format("{:.2f} s", value / 1e9);
}

std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return format("1 {}", noun);
  return plural.empty() ? format("{} {}s", count, noun) : format("{} {}", count, plural);
}

std::string hex(Bytes bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const std::byte byte : bytes) {
    text += {digits[std::to_integer<int>(byte) >> 4], digits[std::to_integer<int>(byte) & 15]};
  }
  return text;
}

std::string demangle(const std::string& name) {
  // SYCL names a kernel after the type-name symbol of its functor, and a free function by a prefix.
  constexpr std::string_view type_name = "typeinfo name for ";
  constexpr std::string_view free_function = "__sycl_kernel_";
  std::string text = name;
  if (name.starts_with("_Z")) {
    const std::unique_ptr<char, decltype(&std::free)> demangled(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
    if (demangled) text = demangled.get();
  }
  for (const std::string_view prefix : {type_name, free_function}) {
    if (text.starts_with(prefix)) text.erase(0, prefix.size());
  }
  constexpr std::string_view inline_namespace = "sycl::_V1::";
  for (auto at = text.find(inline_namespace); at != std::string::npos;
       at = text.find(inline_namespace, at)) {
    text.replace(at, inline_namespace.size(), "sycl::");
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace urr
