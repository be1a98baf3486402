#include "trace/completions.hpp"

#include "trace/frames.hpp"
#include "trace/varint.hpp"

namespace urr::trace {

std::vector<std::uint8_t> encode_completions(std::span<const Completion> completions) {
  std::vector<std::uint8_t> rows(completions.size() * 3 * longest_varint);
  std::uint8_t* end = rows.data();
  std::uint64_t call = 0;
  std::uint64_t start = 0;
  for (const Completion& row : completions) {
    end = put_varint(end, zigzag(number(row.call) - call));
    call = number(row.call);
    end = put_varint(end, row.timed ? row.end - row.start + 1 : 0);
    if (!row.timed) continue;
    end = put_varint(end, zigzag(row.start - start));
    start = row.start;
  }
  rows.resize(end - rows.data());
  return rows;
}

std::vector<Completion> decode_completions(std::span<const std::uint8_t> rows) {
  const auto take = [&] {
    std::uint64_t value = 0;
    if (!take_varint(rows, value)) throw Damaged("a list of finished commands is cut");
    return value;
  };
  std::vector<Completion> completions;
  std::uint64_t call = 0;
  std::uint64_t start = 0;
  while (!rows.empty()) {
    Completion& row = completions.emplace_back(CallId{call += unzigzag(take())});
    if (const std::uint64_t length = take(); length != 0) {
      start += unzigzag(take());
      row = {row.call, true, start, start + length - 1};
    }
  }
  return completions;
}

}  // namespace urr::trace
