// What single instructions mean, as terms.
#pragma once

#include <functional>

#include "spirv/terms.hpp"

namespace urr::spirv {

/// The result of an instruction on integers or truth values, or nothing if no term expresses it.
/// `term` gives an operand's.
std::optional<TermId> arithmetic(const Module& module, Terms& terms, const Instruction& in,
                                 const std::function<TermId(Id)>& term);

/// What an instruction other than a load, a store, a copy or an atomic does through its pointers.
Use::Mode effect_of(const Instruction& in);

}  // namespace urr::spirv
