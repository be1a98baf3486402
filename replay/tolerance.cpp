#include "replay/tolerance.hpp"

#include <cfloat>
#include <charconv>
#include <cmath>
#include <cstring>

#include "support/error.hpp"

namespace urr::replay {
namespace {

/// Orders numbers as integers, with both zeros at the same place.
std::uint64_t rank(ElementType type, const std::byte* element) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, element, size_of(type));
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(type) - 1);
  return (bits & sign) != 0 ? sign - (bits ^ sign) : sign + bits;
}

}  // namespace

std::uint64_t ulp_distance(ElementType type, const std::byte* one, const std::byte* other) {
  const std::uint64_t first = rank(type, one);
  const std::uint64_t second = rank(type, other);
  return std::max(first, second) - std::min(first, second);
}

bool Tolerance::allows(ElementType type, const std::byte* expected, const std::byte* actual,
                       double typical_size) const {
  const double wanted = element_value(type, expected);
  const double found = element_value(type, actual);
  if (std::isnan(wanted) || std::isnan(found)) return std::isnan(wanted) && std::isnan(found);
  if (std::isinf(wanted) || std::isinf(found)) return wanted == found;
  return std::abs(wanted - found) <= atol + scaled * typical_size + rtol * std::abs(wanted) ||
         ulp_distance(type, expected, actual) <= ulp;
}

std::string Tolerance::text() const {
  std::string limits;
  const auto add = [&](bool is_set, const std::string& limit) {
    if (is_set) limits += (limits.empty() ? "" : ", ") + limit;
  };
  add(ulp != 0 || (rtol == 0 && atol == 0), format("{} ulp", ulp));
  add(rtol != 0, format("rtol {:g}", rtol));
  add(atol != 0, format("atol {:.3g}", atol));
  add(scaled != 0, format("{:g} of the typical value", scaled));
  return limits;
}

// Each atol is the least normal number, as some devices flush what is smaller to zero. Fast and
// native math, which icpx uses by default, is thousands of ulp off on a CPU.
Tolerance default_tolerance(ElementType type) {
  switch (type) {
    case ElementType::f16: return {.ulp = 1, .rtol = 4e-3, .atol = 0x1p-14, .scaled = 4e-3};
    case ElementType::bf16: return {.ulp = 1, .atol = FLT_MIN, .scaled = 4e-3};
    case ElementType::f32: return {.ulp = 4, .rtol = 5e-4, .atol = FLT_MIN, .scaled = 1e-4};
    default: return {.ulp = 4, .rtol = 1e-9, .atol = DBL_MIN, .scaled = 1e-10};
  }
}

TypeChoice TypeChoice::parse(std::string_view text) {
  const auto refuse = [text](std::string_view cause) {
    return Error(
        "--as takes TYPE or CALL=TYPE, such as f16, 12=f32 or 12=f32,f32,i32; in \"{}\", {}", text,
        cause);
  };
  TypeChoice choice;
  if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
    std::uint64_t call = 0;
    if (std::from_chars(&text.front(), &text[equals], call).ptr != &text[equals] || call == 0) {
      throw refuse("CALL must be the number of the call that made the memory");
    }
    choice.memory = CallId{call};
    text.remove_prefix(equals + 1);
  }

  // Several types are the members of a C struct.
  std::vector<std::pair<ElementType, std::uint64_t>> members;
  std::uint64_t end = 0;
  std::uint64_t alignment = 1;
  for (std::size_t start = 0; start <= text.size();) {
    const std::string_view name = text.substr(start, text.find(',', start) - start);
    const auto type = parse_element_type(name);
    if (!type) throw refuse(format("\"{}\" is none of {}", name, element_type_names()));
    members.emplace_back(*type, round_up(end, size_of(*type)));
    end = members.back().second + size_of(*type);
    alignment = std::max<std::uint64_t>(alignment, size_of(*type));
    start += name.size() + 1;
  }
  if (end > Layout::max_period) throw refuse("the struct is too long");
  for (const auto& [type, offset] : members) {
    choice.layout.add(type, static_cast<std::int64_t>(offset), round_up(end, alignment));
  }
  return choice;
}

}  // namespace urr::replay
