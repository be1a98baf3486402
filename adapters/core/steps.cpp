#include "adapters/core/steps.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace urr::adapters {
namespace {

using backend::Copy;
using backend::Fill;

/// The shortest start of the pattern that makes up all of it when repeated.
std::span<const std::byte> shortest_period(std::span<const std::byte> pattern) {
  for (std::size_t size = 1; size <= pattern.size() / 2; ++size) {
    if (pattern.size() % size == 0 &&
        std::equal(pattern.begin() + size, pattern.end(), pattern.begin())) {
      return pattern.first(size);
    }
  }
  return pattern;
}

}  // namespace

void Steps::add(const backend::Command& command, const backend::Abilities& abilities) {
  if (const auto* copy = std::get_if<Copy>(&command)) return add_copy(*copy, abilities);
  if (const auto* fill = std::get_if<Fill>(&command)) return add_fill(*fill, abilities);
  if (const auto* launch = std::get_if<backend::Launch>(&command)) {
    if (std::ranges::count(launch->range.global, 0) != 0) return;
  }
  commands.push_back(command);
}

void Steps::add_copy(Copy copy, const backend::Abilities& abilities) {
  if (copy.width == 0 || copy.rows == 0 || copy.slices == 0 ||
      (copy.to == copy.from && copy.rows * copy.slices == 1)) {
    return;
  }
  if (copy.to_slice_pitch == copy.rows * copy.to_pitch &&
      copy.from_slice_pitch == copy.rows * copy.from_pitch) {
    copy.rows *= std::exchange(copy.slices, 1);
  }
  if (copy.to_pitch == copy.width && copy.from_pitch == copy.width) {
    copy.width *= std::exchange(copy.rows, 1);
  }

  const std::size_t pitch = std::max({copy.to_pitch, copy.from_pitch, copy.width});
  const std::size_t at_once =
      abilities.rows ? std::clamp<std::size_t>(abilities.max_rows_extent / pitch, 1, copy.rows) : 1;
  for (std::size_t slice = 0; slice < copy.slices; ++slice) {
    for (std::size_t row = 0; row < copy.rows; row += at_once) {
      commands.emplace_back(Copy{copy.to + slice * copy.to_slice_pitch + row * copy.to_pitch,
                                 copy.from + slice * copy.from_slice_pitch + row * copy.from_pitch,
                                 copy.width, std::min(at_once, copy.rows - row), copy.to_pitch,
                                 copy.from_pitch});
    }
  }
}

void Steps::add_fill(Fill fill, const backend::Abilities& abilities) {
  if (fill.width == 0 || fill.rows == 0) return;
  if (fill.pitch == fill.width) fill.width *= std::exchange(fill.rows, 1);
  if (fill.rows == 1) fill.pitch = 0;
  fill.pattern = shortest_period(fill.pattern);

  const std::size_t period = fill.pattern.size();
  if (!std::has_single_bit(period) || period > abilities.max_pattern ||
      (reinterpret_cast<std::uintptr_t>(fill.to) | fill.width | fill.pitch) % period != 0) {
    return add_fill_by_copies(fill, abilities);
  }
  if (abilities.rows && !abilities.fills_rows) {
    commands.emplace_back(Fill{fill.to, fill.pattern, fill.width});
    return repeat_rows(fill, 1, abilities);
  }
  const std::size_t at_once = abilities.rows ? fill.rows : 1;
  for (std::size_t row = 0; row < fill.rows; row += at_once) {
    commands.emplace_back(
        Fill{fill.to + row * fill.pitch, fill.pattern, fill.width, at_once, fill.pitch});
  }
}

// Uploads a few repetitions, and then keeps doubling what is there.
void Steps::add_fill_by_copies(const Fill& fill, const backend::Abilities& abilities) {
  constexpr std::size_t upload_size = 4096;
  const std::size_t period = fill.pattern.size();
  const std::size_t seed =
      std::min(fill.width, std::max<std::size_t>(upload_size / period, 1) * period);
  backend::Bytes& source = *sources.emplace_back(std::make_shared<backend::Bytes>(seed + period));
  for (std::size_t i = 0; i < source.size(); ++i) source[i] = fill.pattern[i % period];

  // The pattern runs on from one row to the next, so rows are alike only if it divides them.
  const std::size_t distinct_rows = fill.width % period == 0 ? 1 : fill.rows;
  for (std::size_t row = 0; row < distinct_rows; ++row) {
    std::byte* start = fill.to + row * fill.pitch;
    commands.emplace_back(Copy{start, source.data() + row * fill.width % period, seed});
    for (std::size_t done = seed; done < fill.width; done *= 2) {
      commands.emplace_back(Copy{start + done, start, std::min(done, fill.width - done)});
    }
  }
  repeat_rows(fill, distinct_rows, abilities);
}

void Steps::repeat_rows(const Fill& fill, std::size_t done, const backend::Abilities& abilities) {
  for (; done < fill.rows; done *= 2) {
    add_copy({fill.to + done * fill.pitch, fill.to, fill.width, std::min(done, fill.rows - done),
              fill.pitch, fill.pitch},
             abilities);
  }
}

}  // namespace urr::adapters
