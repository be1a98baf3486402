#include "analysis/pairing.hpp"

#include <cstring>

#include "support/limits.hpp"
#include "trace/hash.hpp"

namespace urr::analysis {
namespace {

using Sort = Value::Sort;
using Hashes = std::vector<std::uint64_t>;

/// Where a program starts that is not position-independent.
constexpr Address lowest_address = 0x400000;

bool is_on_main_stack(Address address) {
  return address >> 34 == 0x7fffULL >> 2;
}

std::uint64_t size_that_fits(const Allocation& allocation) {
  limits::require_memory(allocation.addresses.size(), "an allocation of the trace");
  return allocation.addresses.size();
}

bool has_pointer_at(const spirv::Parameter& parameter, std::uint64_t offset) {
  if (parameter.kind == spirv::Parameter::Kind::global_pointer) return offset == 0;
  return std::ranges::count(parameter.pointer_offsets, offset) != 0;
}

/// Leaves out the words that may be addresses.
std::uint64_t fingerprint(const Outline& run, Bytes bytes) {
  std::uint64_t hash = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
    const auto word = load<Address>(&bytes[at]);
    if (word >> 46 != 1 || (!is_on_main_stack(word) && !run.is_near_known_address(word))) continue;
    hash = trace::hash(bytes.data() + start, at - start, hash).low;
    start = at + 8;
  }
  return trace::hash(bytes.data() + start, bytes.size() - start, hash).low;
}

/// What the calls are, without the bytes that they pass.
Hashes shapes_of(const Outline& run) {
  Hashes shapes;
  for (const Item& item : run.items) {
    std::uint64_t hash = static_cast<std::uint64_t>(work_of(item));
    if (item.code != nullptr) hash = mixed(hash, std::hash<std::string>()(item.code->name));
    for (const Value& value : run.values_of(item)) {
      hash = mixed(mixed(hash, static_cast<std::uint64_t>(value.field)), value.index);
      if (value.object != no_item) hash = mixed(hash, shapes[value.object]);
      if (value.sort == Sort::text) hash = mixed(hash, fingerprint(run, run.bytes_of(value)));
      if (value.sort != Sort::handle && value.sort != Sort::text && value.sort != Sort::bytes) {
        hash = mixed(hash, value.number);
      }
    }
    shapes.push_back(hash);
  }
  return shapes;
}

/// Hashes of each item that take in less and less: all that happens to its objects; its data; the
/// bytes of its arguments; only its short arguments, which have no padding.
std::array<Hashes, 4> keys_of(const Outline& run, const Hashes& shapes) {
  std::array<Hashes, 4> keys{shapes, shapes, shapes, shapes};
  auto& [whole, with_data, with_bytes, with_numbers] = keys;
  Hashes uses(shapes.size());
  for (ItemId id = 0; id < shapes.size(); ++id) {
    for (const Value& value : run.values_of(run.items[id])) {
      if (value.sort != Sort::bytes) continue;
      const std::uint64_t print = fingerprint(run, run.bytes_of(value));
      with_bytes[id] = mixed(with_bytes[id], print);
      if (value.size <= 8) with_numbers[id] = mixed(with_numbers[id], print);
    }
    with_data[id] = with_bytes[id];
    if (const auto blocks = run.blocks.find(id); blocks != run.blocks.end()) {
      for (const Block& block : blocks->second) {
        with_data[id] += fingerprint(run, run.reader.read(block.extents));
      }
    }
    for (const Value& value : run.values_of(run.items[id])) {
      if (value.object != no_item && !run.items[id].only_orders())
        uses[value.object] += with_data[id];
    }
  }
  for (const auto& [id, allocation] : run.allocations) {
    if (allocation.changes.empty()) continue;
    Contents contents(run, allocation);
    for (const Block& block : allocation.changes) contents.apply(block);
    uses[id] += fingerprint(run, contents.bytes());
  }
  for (ItemId id = 0; id < shapes.size(); ++id) {
    whole[id] = mixed(with_data[id], uses[id]);
    for (const Value& value : run.values_of(run.items[id])) {
      // Not queues and contexts, which threads tend to share or to take as they come.
      const bool is_memory = value.sort == Sort::pointer || value.field != schema::Field::hQueue;
      if (value.object != no_item && is_memory && value.field != schema::Field::hContext) {
        whole[id] = mixed(whole[id], uses[value.object]);
      }
    }
  }
  return keys;
}

}  // namespace

Contents::Contents(const Outline& run, const Allocation& allocation)
    : reader_(&run.reader), size_(size_that_fits(allocation)), bytes_(size_) {
  const fb::Process* process = run.reader.summary().process();
  if (process != nullptr && process->fill() > 0) std::memset(bytes_.data(), process->fill(), size_);
}

void Contents::apply(const Block& block) {
  const std::vector<std::byte> data = reader_->read(block.extents);
  Bytes rest = data;
  for (const Range run : block.runs) {
    if (run.begin > run.end || run.end > size_ || run.size() > rest.size()) {
      throw trace::Damaged("recorded contents lie outside their allocation");
    }
    std::memcpy(bytes_.data() + run.begin, rest.data(), run.size());
    rest = rest.subspan(run.size());
  }
}

Pairing::Pairing(const Outline& first, const Outline& second) : runs_{&first, &second} {
  for (const int side : {0, 1}) partners_[side].assign(runs_[side]->items.size(), no_item);
  if (has_threads()) pair_by_contents();
}

void Pairing::pair_by_contents() {
  shapes_ = {shapes_of(*runs_[0]), shapes_of(*runs_[1])};
  const auto pair_by = [&](const Hashes& first, const Hashes& second) {
    std::unordered_map<std::uint64_t, std::vector<ItemId>> waiting;
    for (ItemId id = second.size(); id-- > 0;) {
      if (partners_[1][id] == no_item) waiting[second[id]].push_back(id);
    }
    for (ItemId id = 0; id < first.size(); ++id) {
      const auto found = partners_[0][id] == no_item ? waiting.find(first[id]) : waiting.end();
      if (found == waiting.end() || found->second.empty()) continue;
      join(id, found->second.back());
      found->second.pop_back();
    }
  };
  const auto first = keys_of(*runs_[0], shapes_[0]);
  const auto second = keys_of(*runs_[1], shapes_[1]);
  for (std::size_t level = 0; level < first.size(); ++level) pair_by(first[level], second[level]);
  pair_by(shapes_[0], shapes_[1]);
}

void Pairing::join(ItemId first, ItemId second) {
  partners_[0][first] = second;
  partners_[1][second] = first;
}

bool Pairing::correspond(ItemId first, ItemId second) const {
  if (first == no_item || second == no_item) return first == second;
  return partners_[0][first] == second ||
         (has_threads() && shapes_[0][first] == shapes_[1][second]);
}

bool Pairing::point_alike(Address first, Address second, std::array<ItemId, 2> times) const {
  const Allocation* left = runs_[0]->allocation_at(first, times[0]);
  const Allocation* right = left != nullptr ? runs_[1]->allocation_at(second, times[1]) : nullptr;
  return right != nullptr && correspond(left->item, right->item) &&
         first - left->addresses.begin == second - right->addresses.begin;
}

bool Pairing::look_like_addresses(Address first, Address second, const Source& source,
                                  std::size_t at) const {
  const std::uint64_t offset = source.offset + at;
  if (source.parameter != nullptr && has_pointer_at(*source.parameter, offset)) {
    // A union may hold a number there.
    return std::min(first, second) >= lowest_address && std::max(first, second) >> 47 == 0;
  }
  if (offset % 8 != 0) return false;
  // Where the upper halves agree, the stack is no likelier than a pair of integers.
  const bool allows_stack = source.is_argument || first >> 32 != second >> 32;
  // The heap of a program that is not position-independent lies among everyday counts.
  const bool allows_low = source.is_argument && source.parameter == nullptr;
  const auto looks = [&](const Outline& run, Address word) {
    return (allows_stack && is_on_main_stack(word)) ||
           ((allows_low || word >> 40 != 0) && run.is_near_known_address(word));
  };
  return looks(*runs_[0], first) && looks(*runs_[1], second);
}

std::optional<Pairing::Mismatch> Pairing::compare(Bytes first, Bytes second, const Source& source) {
  const std::array<ItemId, 2> times = source.times;
  const std::size_t size = std::min(first.size(), second.size());
  if (size == 0 || std::memcmp(first.data(), second.data(), size) == 0) return std::nullopt;
  const auto is_live = [&](int side, Address word) {
    const Outline& run = *runs_[side];
    const Allocation* allocation = run.allocation_at(word, times[side]);
    return allocation != nullptr &&
           (allocation->freed == CallId::none ||
            (times[side] < run.items.size() && allocation->freed > run.items[times[side]].call));
  };
  // The end of the address that covers a byte, or zero.
  const auto past_address = [&](std::size_t at) -> std::size_t {
    for (std::size_t start = at - std::min<std::size_t>(at, 7); start <= at && start + 8 <= size;
         ++start) {
      const auto left = load<Address>(&first[start]);
      const auto right = load<Address>(&second[start]);
      if ((left | right) >> 57 != 0) continue;
      if (point_alike(left, right, times)) return start + 8;
      if (!look_like_addresses(left, right, source, start)) continue;
      if (is_live(0, left) && is_live(1, right)) continue;
      ++guessed_words;
      return start + 8;
    }
    return 0;
  };
  std::optional<Mismatch> mismatch;
  for (std::size_t at = 0; at < size;) {
    if (first[at] == second[at]) {
      ++at;
    } else if (const std::size_t end = past_address(at)) {
      at = end;
    } else {
      if (!mismatch) mismatch = {at, 0};
      ++mismatch->bytes;
      ++at;
    }
  }
  return mismatch;
}

}  // namespace urr::analysis
