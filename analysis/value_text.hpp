// How diff words what a call was given.
#pragma once

#include "analysis/outline.hpp"

namespace urr::analysis {

/// Up to 8 bytes around an offset, with the number that they most likely are.
std::string text_of(Bytes bytes, std::uint64_t offset, bool is_whole);
/// Null stands for a value that the call lacks.
std::string text_of(const Outline& run, const Value* value);
/// Such as "argument 2" or "pGlobalWorkSize[0]".
std::string name_of(const Value& value);

}  // namespace urr::analysis
