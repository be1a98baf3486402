#pragma once

#include "support/ids.hpp"

namespace urr {

/// How many bytes at the start surely hold no 8-byte word from `lowest` to `lowest + span`, among
/// the words at multiples of 8. It is one itself, and at most 256 short of the first such word.
std::size_t skip_words_outside(Bytes bytes, std::uint64_t lowest, std::uint64_t span);

}  // namespace urr
