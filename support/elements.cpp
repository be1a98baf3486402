#include "support/elements.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "support/format.hpp"
#include "support/ids.hpp"

namespace urr {
namespace {

struct About {
  std::uint32_t size;
  /// The first is urr's own.
  std::array<std::string_view, 3> names;
};

constexpr std::array<About, element_type_count> types{{
    {1, {"bytes", "byte", "hex"}},
    {1, {"i8", "int8", "char"}},
    {1, {"u8", "uint8", "uchar"}},
    {2, {"i16", "int16", "short"}},
    {2, {"u16", "uint16", "ushort"}},
    {4, {"i32", "int32", "int"}},
    {4, {"u32", "uint32", "uint"}},
    {8, {"i64", "int64", "long"}},
    {8, {"u64", "uint64", "ulong"}},
    {2, {"f16", "float16", "half"}},
    {2, {"bf16", "bfloat16", "bfloat"}},
    {4, {"f32", "float32", "float"}},
    {8, {"f64", "float64", "double"}},
}};

float half_value(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int fraction = bits & 0x3ff;
  float magnitude = fraction != 0 ? NAN : INFINITY;
  if (exponent != 0x1f) {
    magnitude = std::ldexp(static_cast<float>(exponent != 0 ? fraction + 0x400 : fraction),
                           std::max(exponent, 1) - 25);
  }
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

std::size_t wrapped(std::int64_t offset, std::size_t period) {
  const auto size = static_cast<std::int64_t>(period);
  return (offset % size + size) % size;
}

}  // namespace

std::string_view name_of(ElementType type) {
  return types.at(static_cast<int>(type)).names.front();
}

std::optional<ElementType> parse_element_type(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  for (int index = 0; index < element_type_count; ++index) {
    if (std::ranges::count(types.at(index).names, lower) != 0) {
      return static_cast<ElementType>(index);
    }
  }
  return std::nullopt;
}

std::string element_type_names() {
  std::string list;
  for (const About& type : types) list += format("{}{}", list.empty() ? "" : ", ", type.names[0]);
  return list;
}

std::uint32_t size_of(ElementType type) {
  return types.at(static_cast<int>(type)).size;
}

double element_value(ElementType type, const std::byte* element) {
  switch (type) {
    case ElementType::i8: return load<std::int8_t>(element);
    case ElementType::i16: return load<std::int16_t>(element);
    case ElementType::u16: return load<std::uint16_t>(element);
    case ElementType::i32: return load<std::int32_t>(element);
    case ElementType::u32: return load<std::uint32_t>(element);
    case ElementType::i64: return static_cast<double>(load<std::int64_t>(element));
    case ElementType::u64: return static_cast<double>(load<std::uint64_t>(element));
    case ElementType::f16: return half_value(load<std::uint16_t>(element));
    case ElementType::bf16:
      return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(element)} << 16);
    case ElementType::f32: return load<float>(element);
    case ElementType::f64: return load<double>(element);
    default: return load<std::uint8_t>(element);
  }
}

std::string element_text(ElementType type, const std::byte* element) {
  const double value = element_value(type, element);
  switch (type) {
    case ElementType::bytes: return format("{:#04x}", load<std::uint8_t>(element));
    case ElementType::i64: return format("{}", load<std::int64_t>(element));
    case ElementType::u64: return format("{}", load<std::uint64_t>(element));
    case ElementType::f16: return format("{:.5g}", value);
    case ElementType::bf16: return format("{:.4g}", value);
    case ElementType::f32: return format("{}", static_cast<float>(value));
    case ElementType::f64: return format("{}", value);
    default: return format("{}", static_cast<std::int64_t>(value));
  }
}

void Layout::add(ElementType type, std::int64_t offset, std::uint64_t stride) {
  const std::uint32_t size = size_of(type);
  // A shorter stride only says that the place is not known. Elements are aligned all the same.
  if (stride < size || stride > max_period) stride = size;
  std::vector<Slot> slots(stride);
  for (std::uint32_t byte = 0; byte < size; ++byte) {
    slots[byte] = {type, static_cast<std::uint8_t>(byte), true};
  }
  merge(slots, offset);
}

void Layout::add(const Layout& other, std::int64_t offset) {
  if (!other.empty()) merge(other.slots_, offset);
}

void Layout::merge(const std::vector<Slot>& other, std::int64_t offset) {
  constexpr Slot disputed{.is_claimed = true};
  const std::size_t period = std::lcm(std::max<std::size_t>(slots_.size(), 1), other.size());
  if (period > max_period) {
    slots_ = {disputed};
    return;
  }
  std::vector<Slot> merged(period);
  for (std::size_t byte = 0; byte < period; ++byte) {
    const Slot mine = empty() ? Slot{} : slots_[byte % slots_.size()];
    const Slot theirs = other[wrapped(static_cast<std::int64_t>(byte) - offset, other.size())];
    const bool agree = !mine.is_claimed || !theirs.is_claimed || mine == theirs;
    merged[byte] = agree ? (mine.is_claimed ? mine : theirs) : disputed;
  }
  // An element that lost a byte is none.
  slots_ = merged;
  for (std::size_t byte = 0; byte < period; ++byte) {
    const Slot slot = merged[byte];
    for (std::uint32_t part = 0; slot.is_claimed && part < size_of(slot.type); ++part) {
      const Slot whole{slot.type, static_cast<std::uint8_t>(part), true};
      if (merged[(byte + period + part - slot.before) % period] != whole) slots_[byte] = disputed;
    }
  }
  for (std::size_t shorter = 1; shorter <= period / 2; ++shorter) {
    if (period % shorter == 0 && std::ranges::equal(std::span(slots_).subspan(shorter),
                                                    std::span(slots_).first(period - shorter))) {
      return slots_.resize(shorter);
    }
  }
}

Layout::Element Layout::at(std::int64_t offset) const {
  if (empty()) return {};
  const Slot slot = slots_[wrapped(offset, slots_.size())];
  return {slot.type, slot.before};
}

ElementType Layout::uniform_type() const {
  std::optional<ElementType> found;
  for (const Slot slot : slots_) {
    if (!slot.is_claimed) continue;
    if (found.value_or(slot.type) != slot.type) return ElementType::bytes;
    found = slot.type;
  }
  return found.value_or(ElementType::bytes);
}

std::string Layout::text() const {
  if (period() <= size_of(uniform_type())) return std::string(name_of(uniform_type()));
  std::string list;
  for (std::size_t byte = 0, run = 0; byte < slots_.size(); byte += run) {
    const ElementType type = slots_[byte].type;
    for (run = 1; byte + run < slots_.size() && slots_[byte + run].type == type;) ++run;
    const std::size_t count = (run + size_of(type) - 1) / size_of(type);
    list += format("{}{}{}", list.empty() ? "" : ", ", name_of(type),
                   count > 1 ? format("[{}]", count) : "");
  }
  return format("{{{}}}", list);
}

}  // namespace urr
