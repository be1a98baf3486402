#include "replay/nan.hpp"

#include "replay/contents.hpp"
#include "trace/cursor.hpp"

namespace urr::replay {
namespace {

/// `word` is four bytes that end in the sign and the exponent.
bool may_be_nan(std::uint32_t word) {
  word &= 0x7fffffff;
  return word == 0x7fc00000 || word == 0x7fffffff || word == 0x7ff80000;
}

bool may_be_half_nan(std::uint16_t half) {
  half &= 0x7fff;
  return half == 0x7e00 || half == 0x7fc0 || half == 0x7fff;
}

/// Without a branch, so that it becomes vector code.
bool may_hold_nan(const std::byte* block, std::size_t size, bool with_halves) {
  unsigned found = 0;
  for (std::size_t at = 0; at < size; at += 4)
    found |= may_be_nan(load<std::uint32_t>(block + at)) ? 1 : 0;
  if (!with_halves) return found != 0;
  for (std::size_t at = 0; at < size; at += 2)
    found |= may_be_half_nan(load<std::uint16_t>(block + at)) ? 1 : 0;
  return found != 0;
}

/// Only the plain quiet NaN counts, as the type of the host's data is not known.
bool holds_nan(Bytes bytes, ElementType type) {
  std::uint64_t nan = 0x7ff8000000000000;
  if (type != ElementType::f64) nan = type == ElementType::f32 ? 0x7fc00000 : 0x7fc0;
  if (type == ElementType::f16) nan = 0x7e00;
  const std::size_t size = size_of(type);
  for (std::size_t at = 0; at + size <= bytes.size(); at += size) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], size);
    if ((bits & ~(std::uint64_t{1} << (8 * size - 1))) == nan) return true;
  }
  return false;
}

}  // namespace

std::uint64_t next_possible_nan(Bytes bytes, std::uint64_t start, bool with_halves) {
  constexpr std::size_t block = 256;
  for (std::uint64_t at = start; at + 2 <= bytes.size(); at += 2) {
    while (at % block == 0 && at + block + 2 <= bytes.size() &&
           !may_hold_nan(&bytes[at], block, with_halves)) {
      at += block;
    }
    if ((at % 4 == 2 && may_be_nan(load<std::uint32_t>(&bytes[at - 2]))) ||
        (with_halves && may_be_half_nan(load<std::uint16_t>(&bytes[at])))) {
      return at;
    }
  }
  return bytes.size();
}

CallId first_to_supply_nan(trace::Reader& reader, std::uint64_t records, ElementType type,
                           Board& board) {
  CallId last{};
  for (trace::Cursor cursor(reader); records-- != 0 && cursor.next(); board.step()) {
    if (const trace::Call* call = cursor.call()) {
      last = call->id;
      if (holds_nan(call->arguments.array<std::byte>(schema::Field::pPattern), type)) return last;
      continue;
    }
    const fb::Input* input = cursor.note()->body_as_Input();
    const fb::Change* change = cursor.note()->body_as_Change();
    const fb::Contents* contents = input != nullptr ? input->contents() : nullptr;
    if (change != nullptr && change->writer() == fb::Writer::host) contents = change->contents();
    if (holds_nan(Contents(reader, contents).bytes(), type)) return CallId{number(last) + 1};
  }
  return CallId::none;
}

}  // namespace urr::replay
