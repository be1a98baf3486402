#include "adapters/translate/targets.hpp"

#include <algorithm>
#include <array>

namespace urr::translate {
namespace {

/// The first that schedules each thread by itself, as the sub-groups need.
constexpr int oldest_cuda_architecture = 70;

/// Those that LLVM 19 knows, from the first that ROCm 5 runs on.
constexpr std::array<std::string_view, 31> hip_processors{
    "gfx900",  "gfx902",  "gfx904",  "gfx906",  "gfx908",  "gfx909",  "gfx90a",  "gfx90c",
    "gfx940",  "gfx941",  "gfx942",  "gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx1030",
    "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx1100", "gfx1101",
    "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1200", "gfx1201"};

bool is_made_of(std::string_view text, std::string_view letters, std::size_t longest) {
  return !text.empty() && text.size() <= longest &&
         text.find_first_not_of(letters) == std::string_view::npos;
}

}  // namespace

int cuda_architecture(std::string_view target) {
  constexpr std::string_view prefix = "cuda:sm_";
  if (!target.starts_with(prefix)) return 0;
  if (target.ends_with('a') || target.ends_with('f')) target.remove_suffix(1);
  const std::string digits(target.substr(prefix.size()));
  return is_made_of(digits, "0123456789", 3) ? std::stoi(digits) : 0;
}

std::string_view hip_processor(std::string_view target) {
  if (!target.starts_with("hip:gfx")) return {};
  target.remove_prefix(target.find('g'));
  for (const std::string_view feature : {":xnack+", ":xnack-", ":sramecc+", ":sramecc-"}) {
    if (target.ends_with(feature)) target.remove_suffix(feature.size());
  }
  return is_made_of(target.substr(3), "0123456789abcdef", 4) ? target : std::string_view();
}

std::string why_no_target(std::string_view target) {
  const std::string_view processor = hip_processor(target);
  if (cuda_architecture(target) >= oldest_cuda_architecture ||
      std::ranges::count(hip_processors, processor) != 0) {
    return {};
  }
  std::string message = "cannot translate for \"" + std::string(target) + "\"; the targets are ";
  if (processor.empty()) {
    return message + "cuda:sm_NN, from cuda:sm_" + std::to_string(oldest_cuda_architecture) +
           " on, and hip:gfxNNN, such as hip:gfx90a";
  }
  message += "hip: and one of";
  for (const std::string_view known : hip_processors) (message += ' ') += known;
  return message;
}

std::uint32_t warp_size(std::string_view target) {
  return hip_processor(target).starts_with("gfx9") ? 64 : 32;
}

int fit(std::string_view made_for, std::string_view gpu) {
  if (const std::string_view processor = hip_processor(made_for); !processor.empty()) {
    return processor == hip_processor(gpu) ? 1 : 0;
  }
  const int architecture = cuda_architecture(made_for);
  return architecture <= cuda_architecture(gpu) ? architecture : 0;
}

std::string code_extension(std::string_view target) {
  const std::string processor(hip_processor(target));
  if (!processor.empty()) return processor + ".hsaco";
  return "sm_" + std::to_string(cuda_architecture(target)) + ".ptx";
}

}  // namespace urr::translate
