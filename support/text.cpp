#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csetjmp>

#include "support/format.hpp"
#include "support/limits.hpp"
#include "support/printable_json.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): libstdc++'s name.
extern "C" int __gcclibcxx_demangle_callback(const char* name,
                                             void (*take)(const char*, std::size_t, void*),
                                             void* context);

namespace urr {
namespace {

/// A terminal acts on these, or shows the text around them in another order.
bool steers(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

struct Character {
  char32_t code = 0;
  /// Zero unless it is well-formed UTF-8.
  std::size_t length = 0;
};

Character first_of(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return {byte(0), 1};
  const std::size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return {};
  char32_t code = byte(0) & 0x7fU >> length;
  for (std::size_t index = 1; index < length; ++index) {
    if ((byte(index) & 0xc0) != 0x80) return {};
    code = code << 6 | (byte(index) & 0x3f);
  }
  constexpr std::array<char32_t, 3> least{0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  if (code < least.at(length - 2) || code > 0x10ffff || is_surrogate) return {};
  return {code, length};
}

struct Demangling {
  std::string text;
  std::jmp_buf way_out;
};

/// Each few letters of a mangled name can double its length, so the demangler may have to be left
/// half-way. It keeps all that it has on the stack.
bool demangle_into(const char* name, Demangling& state) {
  if (setjmp(state.way_out) != 0) return false;
  const auto take = [](const char* part, std::size_t size, void* context) {
    auto& [text, way_out] = *static_cast<Demangling*>(context);
    if (text.append(part, size).size() > limits::demangled_bytes) std::longjmp(way_out, 1);
  };
  return __gcclibcxx_demangle_callback(name, take, &state) == 0;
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
  if (Demangling state; name.starts_with("_Z") && demangle_into(name.c_str(), state)) {
    text = std::move(state.text);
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

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = first_of(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_of(text);
    const bool is_kept = length != 0 && !steers(code);
    if (is_kept) {
      result += text.substr(0, length);
    } else {
      result += format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(is_kept ? length : 1);
  }
  return result;
}

std::string printable_json(std::string json) {
  if (std::ranges::all_of(json, [](unsigned char letter) { return letter < 0x7f; })) return json;
  std::string result;
  for (std::string_view rest = json; !rest.empty();) {
    const auto [code, length] = first_of(rest);
    const std::string_view letters = rest.substr(0, std::max<std::size_t>(length, 1));
    if (code >= 0x7f && steers(code)) {
      result += format("\\u{:04x}", static_cast<unsigned>(code));
    } else {
      result += letters;
    }
    rest.remove_prefix(letters.size());
  }
  return result;
}

}  // namespace urr
