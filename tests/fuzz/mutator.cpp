#include "tests/fuzz/mutator.hpp"

namespace urr::tests {
namespace {

/// Replay passes over queries, so they are seldom worth a change.
std::size_t pick(const LooseTrace& trace, std::minstd_rand& random) {
  for (int attempt = 0;; ++attempt) {
    const std::size_t index = random() % trace.records.size();
    const unsigned function = schema::peek_function(trace.records[index].bytes);
    if (attempt == 3 || function == 0 || function >= schema::function_count ||
        schema::api.functions[function].function_class != schema::FunctionClass::query) {
      return index;
    }
  }
}

void mutate_argument(LooseRecord& record, Bytes source, std::minstd_rand& random) {
  for (int attempt = 0; attempt < 8; ++attempt) {
    LooseRecord changed = record;
    // Two bytes may be an entry of a vtable, which a zero makes a null pointer.
    constexpr std::array<std::size_t, 6> sizes{8, 8, 8, 4, 4, 2};
    mutate_word(changed.bytes, sizes.at(random() % sizes.size()), source, random);
    if (!changed.is_well_formed() || changed.bytes == record.bytes) continue;
    record = std::move(changed);
    return;
  }
}

}  // namespace

void mutate_word(std::span<std::byte> bytes, std::size_t word_size, Bytes source,
                 std::minstd_rand& random) {
  if (bytes.size() < word_size || source.size() < word_size) return;
  std::byte* place = &bytes[random() % (bytes.size() / word_size) * word_size];
  std::uint64_t word = 0;
  std::memcpy(&word, place, word_size);
  const std::uint64_t power = std::uint64_t{1} << random() % (random() % 2 != 0 ? 12 : 64);
  switch (random() % 8) {
    case 0: word += power; break;
    case 1: word -= power; break;
    case 2: word = random() % 2 != 0 ? word * 2 : word / 2; break;
    case 3: word = random() % 5; break;
    case 4: word = power - random() % 2; break;
    case 5: word = random() % 2 != 0 ? 0 : -power; break;
    default:
      std::memcpy(&word, &source[random() % (source.size() / word_size) * word_size], word_size);
  }
  std::memcpy(place, &word, word_size);
}

void mutate(LooseTrace& trace, std::minstd_rand& random) {
  auto& records = trace.records;
  if (records.empty()) return;
  const auto first = records.begin() + pick(trace, random);
  const auto second = records.begin() + pick(trace, random);
  // The first three keep most calls' numbers, which notes refer to.
  switch (random() % 20) {
    case 0:
    case 1: *first = LooseRecord(*second); break;
    case 2: std::iter_swap(first, second); break;
    case 3:
      first->stamp.result = random() % 2 != 0 ? std::optional(random() % 2) : std::nullopt;
      break;
    case 4: records.insert(first, LooseRecord(*second)); break;
    case 5: records.erase(first); break;
    case 6: trace.variant = random(); break;
    case 7: mutate_word(trace.data, 8, first->bytes, random); break;
    case 8: first->stamp.thread = random() % 3; break;
    default: mutate_argument(*first, second->bytes, random);
  }
}

}  // namespace urr::tests
