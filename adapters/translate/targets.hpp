// The names of what the translator makes code for: "cuda:sm_90", "hip:gfx90a".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace urr::translate {

/// 90 for "cuda:sm_90" and "cuda:sm_90a". Zero for any target that is not of that form.
int cuda_architecture(std::string_view target);

/// "gfx90a" for "hip:gfx90a" and for "hip:gfx90a:sramecc+:xnack-": translated code suits either
/// setting of those features. Empty for any target that is not of that form.
std::string_view hip_processor(std::string_view target);

/// Empty if the translator has this target. Otherwise a message that lists those it has.
std::string why_no_target(std::string_view target);

/// How many work-items run in step: 64 on AMD's gfx9 family, and else 32.
std::uint32_t warp_size(std::string_view target);

/// Zero if code that was made for one target does not run on a GPU of the other. Of code that
/// runs, the greater suits it better. PTX runs on every later architecture, and AMD's on its own.
int fit(std::string_view made_for, std::string_view gpu);

/// How the name of a file with such code ends: "sm_90.ptx", "gfx90a.hsaco". It holds only letters,
/// digits, '_' and '.', whatever the target is.
std::string code_extension(std::string_view target);

}  // namespace urr::translate
