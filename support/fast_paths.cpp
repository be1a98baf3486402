#include "support/fast_paths.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "support/error.hpp"

namespace urr {
namespace {

constexpr std::array<std::string_view, 8> path_names{
    "threads", "vectors", "pages", "calls", "fills", "device-hash", "uploads", "references"};

}  // namespace

FastPathUse fast_path_use(FastPath path, std::string_view setting) {
  FastPathUse use = FastPathUse::where_it_pays;
  while (!setting.empty()) {
    const std::string_view part = setting.substr(0, setting.find(','));
    setting.remove_prefix(std::min(setting.size(), part.size() + 1));
    const std::size_t sign = part.find('=');
    const bool is_general = sign == std::string_view::npos;
    const std::string_view name = part.substr(0, sign);
    const std::string_view value = is_general ? part : part.substr(sign + 1);
    if ((value != "off" && value != "all") ||
        (!is_general && std::ranges::find(path_names, name) == path_names.end())) {
      throw Error(
          "URR_FAST_PATHS holds \"{}\"; it takes off, all, or NAME=off or NAME=all for threads, "
          "vectors, pages, calls, fills, device-hash, uploads or references, with commas between",
          part);
    }
    if (is_general || name == path_names.at(static_cast<int>(path))) {
      use = value == "off" ? FastPathUse::off : FastPathUse::all;
    }
  }
  return use;
}

FastPathUse fast_path_use(FastPath path) {
  static const auto uses = [] {
    const char* setting = std::getenv("URR_FAST_PATHS");
    std::array<FastPathUse, path_names.size()> all{};
    for (std::size_t index = 0; index < all.size(); ++index) {
      all.at(index) =
          fast_path_use(static_cast<FastPath>(index), setting != nullptr ? setting : "");
    }
    return all;
  }();
  return uses.at(static_cast<int>(path));
}

VectorCode vector_code() {
  if (!takes_fast_path(FastPath::vectors)) return VectorCode::baseline;
  if (__builtin_cpu_supports("avx512f") != 0) return VectorCode::avx512;
  return __builtin_cpu_supports("avx2") != 0 ? VectorCode::avx2 : VectorCode::baseline;
}

}  // namespace urr
