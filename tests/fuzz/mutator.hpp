#pragma once

#include <random>

#include "tests/bad_files/loose_trace.hpp"

namespace urr::tests {

/// Changes one aligned word to a number near it, to another word of `source`, or to an extreme.
void mutate_word(std::span<std::byte> bytes, std::size_t word_size, Bytes source,
                 std::minstd_rand& random);

/// Changes an argument, or the order or the results of the records. They stay well-formed.
void mutate(LooseTrace& trace, std::minstd_rand& random);

}  // namespace urr::tests
