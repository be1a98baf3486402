// The types of the numbers in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace urr {

/// `bytes` stands for an unknown type.
enum class ElementType : std::uint8_t {
  bytes,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64
};
inline constexpr int element_type_count = 13;

std::string_view name_of(ElementType type);
/// Takes those names and C's and NumPy's (float, half, int32), in any letter case.
std::optional<ElementType> parse_element_type(std::string_view name);
/// "bytes, i8, u8, ...", for messages.
std::string element_type_names();

std::uint32_t size_of(ElementType type);
constexpr bool is_floating(ElementType type) {
  return type >= ElementType::f16;
}

/// These read one element, at any alignment. A 64-bit integer may be rounded by the first.
double element_value(ElementType type, const std::byte* element);
/// The shortest text that tells it from its neighbours.
std::string element_text(ElementType type, const std::byte* element);

/// What an array holds: a record of numbers that repeats, such as one float or a struct.
class Layout {
 public:
  /// No record is longer.
  static constexpr std::uint32_t max_period = 4096;

  /// Nothing is known.
  Layout() = default;
  explicit Layout(ElementType type) { add(type, 0, size_of(type)); }

  /// Says that an element of this type lies at `offset`, and at every multiple of `stride` from
  /// there. Bytes that get two types, or one type out of step, have none from then on.
  void add(ElementType type, std::int64_t offset, std::uint64_t stride);
  /// Adds all of another layout, whose record starts `offset` bytes after this one's.
  void add(const Layout& other, std::int64_t offset = 0);

  struct Element {
    ElementType type = ElementType::bytes;
    /// How many of its bytes precede the one asked for.
    std::uint32_t before = 0;
  };
  /// The element that covers a byte, counted from the start of any record.
  Element at(std::int64_t offset) const;

  bool empty() const { return slots_.empty(); }
  std::uint32_t period() const { return slots_.size(); }
  /// The type of all known elements, or `bytes` if they have several or none.
  ElementType uniform_type() const;
  /// "f32", or "{f32, f32, i32}".
  std::string text() const;
  bool operator==(const Layout&) const = default;

 private:
  /// One byte of the record.
  struct Slot {
    ElementType type = ElementType::bytes;
    std::uint8_t before = 0;
    bool is_claimed = false;

    bool operator==(const Slot&) const = default;
  };
  void merge(const std::vector<Slot>& other, std::int64_t offset);

  std::vector<Slot> slots_;
};

}  // namespace urr
