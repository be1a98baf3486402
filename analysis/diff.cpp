#include "analysis/diff.hpp"

#include <cstring>

#include "analysis/pairing.hpp"
#include "analysis/sharing.hpp"
#include "analysis/value_text.hpp"
#include "spirv/formulas.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

using Kind = Difference::Kind;
using Sort = Value::Sort;
using Pair = std::array<ItemId, 2>;
using Texts = std::array<std::string, 2>;

/// The order in which things happen at one item.
enum class Phase : std::uint8_t { call, input, result };
using Position = std::pair<ItemId, Phase>;
/// The changes that either run recorded of one allocation.
using Steps = std::map<Position, std::array<std::vector<const Block*>, 2>>;

bool are_in_one_place(const Value& left, const Value& right) {
  return left.field == right.field && left.parent == right.parent && left.index == right.index;
}

/// Null unless the value is an argument of a kernel that has SPIR-V.
const spirv::Parameter* parameter_of(const KernelCode* code, const Value& value) {
  if (code == nullptr || value.field != Field::none) return nullptr;
  const std::vector<spirv::Parameter>& all = code->facts.parameters;
  return value.index >= 0 && std::cmp_less(value.index, all.size()) ? &all[value.index] : nullptr;
}

/// The ranges, cut to the pages in which the two differ.
Ranges differing_pages(const Ranges& ranges, Bytes first, Bytes second) {
  Ranges found;
  for (const Range range : ranges) {
    for_each_part(range, page_size, [&](Range page) {
      if (std::memcmp(&first[page.begin], &second[page.begin], page.size()) != 0)
        found.append(page);
    });
  }
  return found;
}

bool has_data(const trace::Reader& reader) {
  const fb::Process* process = reader.summary().process();
  return process == nullptr || !process->no_data();
}

class Differ {
 public:
  Differ(trace::Reader& first, trace::Reader& second) : runs_{Outline(first), Outline(second)} {}

  DiffReport run() {
    report_.incompleteness = {runs_[0].incompleteness, runs_[1].incompleteness};
    if (pairing_.has_threads()) {
      compare_sets();
    } else {
      compare_sequences();
    }
    std::uint64_t done = 0;
    for (const auto& [item, blocks] : runs_[0].blocks) {
      Progress::of_pass(done++, runs_[0].blocks.size());
      compare_blocks(item, blocks);
    }
    if (has_data(runs_[0].reader) && has_data(runs_[1].reader)) {
      for (const auto& [item, allocation] : runs_[0].allocations) compare_changes(allocation);
    } else {
      report_.notes.emplace_back("a trace was recorded with --no-data, so no memory was compared");
    }
    for (const auto& [item, allocation] : runs_[0].allocations) compare_frees(allocation);
    add_notes();
    return std::move(report_);
  }

 private:
  const Item& item(int side, ItemId id) const { return runs_[side].items[id]; }
  bool is_whole(int side) const { return runs_[side].incompleteness.empty(); }
  bool comes_first(Position position) const { return !report_.difference || position < position_; }

  Difference describe(Kind kind, Pair pair, std::string what, Texts values) const {
    Difference difference{kind, std::move(what)};
    for (const int side : {0, 1}) {
      difference.sides[side].value = std::move(values[side]);
      if (pair[side] >= runs_[side].items.size()) continue;
      const Item& at = item(side, pair[side]);
      difference.sides[side] = {at.call, at.thread, at.function,
                                at.code != nullptr ? at.code->name : "",
                                difference.sides[side].value};
    }
    return difference;
  }

  void found(Position position, Difference difference) {
    if (!comes_first(position)) return;
    position_ = position;
    report_.difference = std::move(difference);
  }

  /// A program that polls may or may not come to wait, as the timing falls.
  bool is_chance_wait(int side, ItemId id) const {
    const Outline& run = runs_[side];
    const auto was_polled = [&](ItemId target) {
      const ItemId other = pairing_.partner(side, target);
      return target != no_item &&
             (item(side, target).polled != CallId::none ||
              (other != no_item && item(1 - side, other).polled != CallId::none));
    };
    const Item& wait = item(side, id);
    if (wait.function == Function::urEventWait)
      return std::ranges::all_of(run.events_of(wait), was_polled);
    return wait.is_wait() && !wait.values.empty() && was_polled(run.values_of(wait).front().object);
  }

  void compare_sequences() {
    for (Pair at{}; !report_.difference; ++at[0], ++at[1]) {
      std::array<bool, 2> has_ended{};
      for (const int side : {0, 1}) {
        const std::size_t count = runs_[side].items.size();
        while (at[side] < count && is_chance_wait(side, at[side])) ++at[side];
        has_ended[side] = at[side] == count;
      }
      if (has_ended[0] || has_ended[1]) {
        if (has_ended[0] != has_ended[1] && is_whole(has_ended[0] ? 0 : 1))
          add_call_difference(at, at[0]);
        return;
      }
      pairing_.join(at[0], at[1]);
      compare_items(at);
    }
  }

  void compare_sets() {
    Pair unpaired{no_item, no_item};
    for (const int side : {0, 1}) {
      for (ItemId id = runs_[side].items.size(); is_whole(1 - side) && id-- > 0;) {
        if (!item(side, id).only_orders() && pairing_.partner(side, id) == no_item)
          unpaired[side] = id;
      }
    }
    for (ItemId id = 0; id < runs_[0].items.size() && id < unpaired[0] && !report_.difference;
         ++id) {
      const ItemId other = pairing_.partner(0, id);
      if (!item(0, id).only_orders() && other != no_item) compare_items({id, other});
    }
    if (unpaired[0] != no_item) {
      // Its likeliest counterpart is the first of its kind that is left over too.
      for (ItemId id = runs_[1].items.size(); id-- > 0;) {
        if (pairing_.partner(1, id) == no_item && are_one_kind({unpaired[0], id})) unpaired[1] = id;
      }
      if (unpaired[1] != no_item) compare_items(unpaired);
      add_call_difference(unpaired, unpaired[0]);
    } else if (unpaired[1] != no_item) {
      ItemId next = unpaired[1];
      while (next < runs_[1].items.size() && pairing_.partner(1, next) == no_item) ++next;
      add_call_difference(unpaired, pairing_.partner(1, next));
    }
  }

  bool are_one_kind(Pair pair) const {
    const Item& left = item(0, pair[0]);
    const Item& right = item(1, pair[1]);
    return work_of(left) == work_of(right) && (left.code == nullptr) == (right.code == nullptr) &&
           (left.code == nullptr || left.code->facts.name == right.code->facts.name);
  }

  void add_call_difference(Pair pair, ItemId place) {
    found({place, Phase::call}, describe(Kind::call, pair, "the call", {}));
  }

  void compare_items(Pair pair) {
    if (!are_one_kind(pair)) return add_call_difference(pair, pair[0]);
    const Item& left = item(0, pair[0]);
    const Item& right = item(1, pair[1]);
    const auto differs = [&](Kind kind, std::string what, Texts values) {
      found({pair[0], Phase::call}, describe(kind, pair, std::move(what), std::move(values)));
    };
    const auto ours = runs_[0].values_of(left);
    const auto theirs = runs_[1].values_of(right);
    for (std::size_t index = 0; index < std::max(ours.size(), theirs.size()); ++index) {
      const Value* first = index < ours.size() ? &ours[index] : nullptr;
      const Value* second = index < theirs.size() ? &theirs[index] : nullptr;
      if (first != nullptr && second != nullptr && !are_in_one_place(*first, *second)) {
        const bool comes_later = std::ranges::any_of(
            theirs.subspan(index),
            [&](const Value& value) { return are_in_one_place(*first, value); });
        (comes_later ? first : second) = nullptr;
      }
      if (first != nullptr && second != nullptr && first->sort == Sort::bytes &&
          second->sort == Sort::bytes && first->size == second->size) {
        if (!compare_bytes(pair, *first, *second)) return;
      } else if (first == nullptr || second == nullptr || !are_equal(*first, *second)) {
        return differs(Kind::argument, name_of(first != nullptr ? *first : *second),
                       {text_of(runs_[0], first), text_of(runs_[1], second)});
      }
    }
    if (!pairing_.has_threads() && !(waits_no_more(0, pair) && waits_no_more(1, pair))) {
      return differs(Kind::argument, "what it waits for",
                     {events_text(0, left), events_text(1, right)});
    }
    if (left.result && right.result && left.result != right.result) {
      return differs(Kind::call, "its result",
                     {result_name(*left.result), result_name(*right.result)});
    }
    if (left.build != right.build && !other_code_) {
      other_code_ = describe(Kind::code, pair,
                             "the kernel's module, build options or specialisation constants", {});
    }
    ++report_.calls;
  }

  bool are_equal(const Value& left, const Value& right) const {
    if (left.sort != right.sort || left.sort == Sort::bytes) return false;
    if (left.sort == Sort::text) {
      return std::ranges::equal(runs_[0].bytes_of(left), runs_[1].bytes_of(right));
    }
    const bool is_numbered = left.sort != Sort::handle || !pairing_.has_threads();
    return pairing_.correspond(left.object, right.object) &&
           (!is_numbered || left.number == right.number);
  }

  /// A runtime drops from a wait list the events that it has found complete.
  bool waits_no_more(int side, Pair pair) const {
    const Item& other = item(1 - side, pair[1 - side]);
    return std::ranges::all_of(runs_[side].events_of(item(side, pair[side])), [&](ItemId event) {
      const ItemId partner = pairing_.partner(side, event);
      if (partner == no_item) return false;
      const CallId polled = item(1 - side, partner).polled;
      return std::ranges::binary_search(runs_[1 - side].events_of(other), partner) ||
             (polled != CallId::none && polled < other.call);
    });
  }

  std::string events_text(int side, const Item& at) const {
    std::string text;
    for (const ItemId event : runs_[side].events_of(at)) {
      text += format("{}call {}", text.empty() ? "" : ", ", item(side, event).call);
    }
    return text.empty() ? "nothing" : text;
  }

  /// The parts of a struct that its kernel uses; the rest is padding, which may hold anything.
  Ranges used_parts(const KernelCode* code, const Value& value) {
    const Range whole{0, value.size};
    if (code == nullptr || !code->spirv || value.field != Field::none) return whole;
    const auto [at, is_new] = formulas_.try_emplace(code);
    if (is_new) at->second = spirv::find_formulas(spirv::Module(*code->spirv), code->facts);
    if (!at->second) return whole;
    Ranges used;
    for (std::size_t index = 0; index < at->second->inputs.size(); ++index) {
      const spirv::Input& input = at->second->inputs[index];
      if (std::cmp_equal(input.argument, value.index) &&
          (at->second->inputs_used >> index % 64 & 1) != 0) {
        used = used | Range{input.offset, std::uint64_t{input.offset} + input.size};
      }
    }
    return used & whole;
  }

  bool compare_bytes(Pair pair, const Value& left, const Value& right) {
    const Bytes ours = runs_[0].bytes_of(left);
    const Bytes theirs = runs_[1].bytes_of(right);
    if (std::ranges::equal(ours, theirs)) return true;
    for (const Range part :
         used_parts(item(0, pair[0]).code, left) | used_parts(item(1, pair[1]).code, right)) {
      const auto mismatch = pairing_.compare(
          ours.subspan(part.begin, part.size()), theirs.subspan(part.begin, part.size()),
          {pair, part.begin, true, parameter_of(item(0, pair[0]).code, left)});
      if (!mismatch) continue;
      const std::uint64_t offset = part.begin + mismatch->offset;
      const bool is_short = left.size <= 8;
      found({pair[0], Phase::call},
            describe(Kind::argument, pair,
                     name_of(left) + (is_short ? "" : format(", at byte {}", offset / 4 * 4)),
                     {data_text(0, pair[0], ours, offset, is_short),
                      data_text(1, pair[1], theirs, offset, is_short)}));
      return false;
    }
    return true;
  }

  std::string data_text(int side, ItemId time, Bytes bytes, std::uint64_t offset,
                        bool is_short) const {
    const std::uint64_t start = offset / 8 * 8;
    const Address word = start + 8 <= bytes.size() ? load<Address>(&bytes[start]) : 0;
    const Allocation* target = runs_[side].allocation_at(word, time);
    if (target == nullptr) return text_of(bytes, offset, is_short);
    return format("a pointer to {}+{}", runs_[side].name_of_memory(target->item),
                  word - target->addresses.begin);
  }

  /// Compares bytes that stand at `start` in their memory. A difference adds to `total`.
  void compare_data(Pair pair, const Block& about, std::uint64_t start, std::array<Bytes, 2> bytes,
                    std::optional<Difference>& total) {
    report_.bytes += bytes[0].size();
    const auto mismatch = pairing_.compare(bytes[0], bytes[1], {pair, start});
    if (!mismatch) return;
    if (!total) {
      const std::string memory = runs_[0].name_of_memory(about.object);
      const bool is_input =
          about.role == Block::Role::input || about.role == Block::Role::host_write;
      std::string what = format("what it left in {}", memory);
      if (about.role == Block::Role::input) what = "the data that it was given";
      if (about.role == Block::Role::host_write)
        what = format("what the host wrote to {} before it", memory);
      total = describe(is_input ? Kind::input : Kind::result, pair, what,
                       {data_text(0, pair[0], bytes[0], mismatch->offset, false),
                        data_text(1, pair[1], bytes[1], mismatch->offset, false)});
      total->memory = memory;
      total->offset = start + mismatch->offset;
    }
    total->bytes += mismatch->bytes;
  }

  /// Compares what both runs recorded of one item.
  void compare_blocks(ItemId id, const std::vector<Block>& ours) {
    const Pair pair{id, pairing_.partner(0, id)};
    const auto theirs = runs_[1].blocks.find(pair[1]);
    if (theirs == runs_[1].blocks.end()) return;
    std::optional<Difference> total;
    for (const Block& left : ours) {
      const Position position{id, left.role == Block::Role::input ? Phase::input : Phase::result};
      if (!comes_first(position) || left.runs.empty()) continue;
      const bool has_partner =
          std::ranges::count(theirs->second, pairing_.partner(0, left.object), &Block::object) != 0;
      for (const Block& right : theirs->second) {
        const bool is_counterpart = has_partner ? pairing_.partner(0, left.object) == right.object
                                                : pairing_.correspond(left.object, right.object);
        if (left.role == right.role && is_counterpart && !right.runs.empty() &&
            left.runs.front().begin < right.runs.back().end &&
            right.runs.front().begin < left.runs.back().end) {
          compare_runs(pair, left, right, total);
        }
      }
      const Block* next = &left != &ours.back() ? &left + 1 : nullptr;
      if (total && (next == nullptr || next->role != left.role || next->object != left.object)) {
        return found(position, std::move(*total));
      }
    }
  }

  void compare_runs(Pair pair, const Block& left, const Block& right,
                    std::optional<Difference>& total) {
    const std::array data{runs_[0].reader.read(left.extents), runs_[1].reader.read(right.extents)};
    std::array<Bytes, 2> rest{data[0], data[1]};
    std::array runs{std::span(left.runs), std::span(right.runs)};
    while (!runs[0].empty() && !runs[1].empty()) {
      const std::array here{runs[0].front(), runs[1].front()};
      if (here[0].size() > rest[0].size() || here[1].size() > rest[1].size()) {
        throw trace::Damaged("recorded contents are shorter than their place");
      }
      if (const Range both = here[0].clipped(here[1]); !both.empty()) {
        compare_data(pair, left, both.begin,
                     {rest[0].subspan(both.begin - here[0].begin, both.size()),
                      rest[1].subspan(both.begin - here[1].begin, both.size())},
                     total);
      }
      const int side = here[0].end <= here[1].end ? 0 : 1;
      rest[side] = rest[side].subspan(here[side].size());
      runs[side] = runs[side].subspan(1);
    }
  }

  /// Host-visible memory is recorded as changes, so the two contents are built up side by side.
  void compare_changes(const Allocation& ours) {
    const auto theirs = runs_[1].allocations.find(pairing_.partner(0, ours.item));
    if (theirs == runs_[1].allocations.end() ||
        ours.addresses.size() != theirs->second.addresses.size())
      return;
    const std::array<const Allocation*, 2> allocations{&ours, &theirs->second};
    Steps steps;
    bool is_unsure = pairing_.has_threads();
    bool keeps_order = true;
    for (const int side : {0, 1}) {
      ItemId latest = 0;
      for (const Block& block : allocations[side]->changes) {
        const ItemId place = side == 0 ? block.item : pairing_.partner(1, block.item);
        const Position position{
            place, block.role == Block::Role::host_write ? Phase::input : Phase::result};
        steps[position][side].push_back(&block);
        is_unsure = is_unsure || block.is_unsure;
        keeps_order = keeps_order && std::exchange(latest, place) <= place;
      }
    }
    if (steps.empty()) return;
    if (!is_unsure) return compare_steps(allocations, steps, false);

    std::optional<Difference> at_end;
    if (is_whole(0) && is_whole(1)) at_end = compare_final_contents(allocations);
    (keeps_order ? has_unsure_writes_ : has_unordered_writes_) = true;
    if (at_end || keeps_order) compare_steps(allocations, steps, !at_end);
    if (at_end) found({no_item, Phase::result}, std::move(*at_end));
  }

  /// With `is_shared`, other parties write too, at times that vary from run to run. Only the bytes
  /// that a command is sure to use are then its own.
  void compare_steps(std::array<const Allocation*, 2> allocations, const Steps& steps,
                     bool is_shared) {
    const Allocation& ours = *allocations[0];
    std::array contents{Contents(runs_[0], ours), Contents(runs_[1], *allocations[1])};
    std::array<bool, 2> is_midway{};
    for (const auto& [position, blocks] : steps) {
      const Pair pair{position.first, pairing_.partner(0, position.first)};
      if (!comes_first(position) || pair[1] == no_item) break;
      // A run that was cut may not have come to record this step.
      if ((blocks[0].empty() && !is_whole(0)) || (blocks[1].empty() && !is_whole(1))) break;
      Ranges changed;
      for (const int side : {0, 1}) {
        for (const Block* block : blocks[side]) {
          contents[side].apply(*block);
          is_midway[side] = block->is_midway;
          Ranges runs;
          // With the whole of any pointer that reaches into the run.
          for (const Range run : block->runs) {
            runs.append({round_down(run.begin - std::min<std::uint64_t>(run.begin, 7), 8),
                         std::min(run.end + 7, ours.addresses.size())});
          }
          changed = changed | runs;
        }
      }
      const auto part = [&](int side, Range run) {
        return contents[side].bytes().subspan(run.begin, run.size());
      };
      if (is_shared) {
        const bool is_one_sided =
            position.second == Phase::result && (blocks[0].empty() || blocks[1].empty());
        if (is_midway[0] || is_midway[1] || is_one_sided) continue;
        changed = differing_pages(changed, contents[0].bytes(), contents[1].bytes());
        for (int side = 0; side < 2 && !changed.empty(); ++side) {
          changed = sharing_[side].used_by(pair[side], *allocations[side], changed);
        }
      }
      Block about{position.second == Phase::input ? Block::Role::host_write : Block::Role::result};
      about.object = ours.item;
      std::optional<Difference> total;
      for (const Range run : changed) {
        compare_data(pair, about, run.begin, {part(0, run), part(1, run)}, total);
      }
      if (!total) continue;
      if (is_shared && took_turns(allocations)) return;
      return found(position, std::move(*total));
    }
  }

  /// Threads that take turns with the same kernel look alike, so their launches pair in any order.
  bool took_turns(std::array<const Allocation*, 2> allocations) {
    const auto ours = sharing_[0].hash_of_turns(*allocations[0]);
    return ours && ours == sharing_[1].hash_of_turns(*allocations[1]);
  }

  std::optional<Difference> compare_final_contents(std::array<const Allocation*, 2> allocations) {
    std::array contents{Contents(runs_[0], *allocations[0]), Contents(runs_[1], *allocations[1])};
    Pair last{no_item, no_item};
    for (const int side : {0, 1}) {
      for (const Block& block : allocations[side]->changes) {
        contents[side].apply(block);
        last[side] = block.item;
      }
    }
    std::optional<Difference> total;
    compare_data(last, {.role = Block::Role::result, .object = allocations[0]->item}, 0,
                 {contents[0].bytes(), contents[1].bytes()}, total);
    return total;
  }

  void compare_frees(const Allocation& ours) {
    const Pair pair{ours.item, pairing_.partner(0, ours.item)};
    const auto theirs = runs_[1].allocations.find(pair[1]);
    if (theirs == runs_[1].allocations.end() || !is_whole(0) || !is_whole(1) || report_.difference)
      return;
    if ((ours.freed == CallId::none) == (theirs->second.freed == CallId::none)) return;
    const auto text = [](CallId freed) {
      return freed != CallId::none ? format("freed by call {}", freed) : "never freed";
    };
    found({no_item, Phase::result},
          describe(Kind::call, pair,
                   format("whether {} is freed", runs_[0].name_of_memory(ours.item)),
                   {text(ours.freed), text(theirs->second.freed)}));
  }

  void add_notes() {
    std::vector<std::string>& notes = report_.notes;
    // A change to any kernel of a module changes it for all, which would hide where it matters.
    if (other_code_ && !report_.difference) {
      report_.difference = std::move(other_code_);
    } else if (other_code_) {
      notes.push_back(
          format("kernel \"{}\" is the first whose module, build options or "
                 "specialisation constants differ",
                 other_code_->sides[0].kernel));
    }
    const auto compare = [&](std::string_view what, const auto& text) {
      const Texts both{text(runs_[0].reader.summary()), text(runs_[1].reader.summary())};
      if (both[0] != both[1])
        notes.push_back(format("{}: \"{}\" and \"{}\"", what, both[0], both[1]));
    };
    compare("the devices differ", [](const trace::Summary& summary) {
      std::set<std::string> names;
      for (const fb::Device* device : summary.devices()) {
        names.insert(
            format("{} {}", trace::text_of(device->name()), trace::text_of(device->driver())));
      }
      std::string text;
      for (const std::string& name : names) text += text.empty() ? name : ", " + name;
      return text;
    });
    compare("the releases differ", [](const trace::Summary& summary) {
      return summary.process() != nullptr ? trace::text_of(summary.process()->release()) : "";
    });
    compare("the recording options differ, and only what both hold is compared",
            [](const trace::Summary& summary) {
              const fb::Process* process = summary.process();
              if (process == nullptr) return std::string();
              return format("--outputs {} --fill {}{}", process->all_outputs() ? "all" : "observed",
                            process->fill() >= 0 ? format("{}", process->fill()) : "none",
                            process->overlap() ? " --overlap" : "");
            });
    if (pairing_.has_threads()) {
      notes.emplace_back(
          "several threads call UR, so the order of calls, waits, barriers and wait lists is not "
          "compared, and objects that were made alike count as the same");
    }
    if (has_unsure_writes_) {
      notes.emplace_back(
          "host-visible memory that several parties may write at once was compared at its end, "
          "and before that only where a command is sure to use it");
    }
    if (has_unordered_writes_) {
      notes.emplace_back(
          "host-visible memory that threads used in another order was compared at its end only");
    }
    if (pairing_.guessed_words != 0) {
      notes.push_back(format("{} differed but looked like addresses outside USM",
                             counted(pairing_.guessed_words, "8-byte word")));
    }
  }

  std::array<Outline, 2> runs_;
  Pairing pairing_{runs_[0], runs_[1]};
  DiffReport report_;
  Position position_;
  std::optional<Difference> other_code_;
  bool has_unsure_writes_ = false;
  bool has_unordered_writes_ = false;
  std::array<Sharing, 2> sharing_{Sharing(runs_[0]), Sharing(runs_[1])};
  std::unordered_map<const KernelCode*, std::optional<spirv::Formulas>> formulas_;
};

}  // namespace

std::string_view name_of(Difference::Kind kind) {
  constexpr std::array names = {"call", "argument", "code", "input", "result"};
  return names.at(static_cast<std::size_t>(kind));
}

DiffReport diff(trace::Reader& first, trace::Reader& second) {
  return Differ(first, second).run();
}

}  // namespace urr::analysis
