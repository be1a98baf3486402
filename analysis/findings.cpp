#include "analysis/findings.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

using Kind = Finding::Kind;

constexpr std::size_t most_pairs_weighed = 4;
constexpr std::size_t most_changes = 256;

bool is_free(const Use& use) {
  return info(use.actor.function).role == Role::free;
}

std::string_view action_of(const Region& region) {
  if (region.is_use_assumed || region.is_write_assumed)
    return region.writes ? "may write" : "may read";
  if (region.is_atomic) return region.writes ? "writes atomically" : "reads atomically";
  return region.writes ? "writes" : "reads";
}

Party party_in(const Use& use) {
  return party_of(use.actor, is_free(use) ? "frees" : action_of(use.region), use.region.argument);
}

void describe(Finding& finding, Conflict conflict, const Use& first, const Use& second) {
  finding.parties = {party_in(first), party_in(second)};
  finding.memory = first.region.memory->name();
  finding.offset = conflict.bytes.begin;
  finding.bytes = conflict.bytes.size();
  finding.reason = finding.kind == Kind::free_in_use
                       ? "The program had not waited for the command when it freed the memory. "
                         "Only some adapters wait in its place."
                       : explain(conflict.grounds);
}

}  // namespace

Party party_of(const Actor& actor, std::string_view action, std::int32_t argument) {
  return {.call = actor.call,
          .appended_by = actor.appended_by,
          .function = actor.function,
          .kernel = actor.code != nullptr ? actor.code->name : "",
          .queue = actor.queue != 0 ? format("queue#{}", actor.queue) : "",
          .thread = actor.thread,
          .argument = argument >= 0 ? std::optional<std::uint32_t>(argument) : std::nullopt,
          .action = action};
}

Finding* Findings::count(Kind kind, int grounds, const Actor& actor, const Memory* memory) {
  const auto [group, is_new] = group_of(kind, grounds, {}, actor, memory);
  return is_new ? &group->finding : nullptr;
}

bool Findings::add_conflict(Conflict conflict, const Use& first, const Use& second) {
  const bool frees = is_free(second);
  const Kind kind = conflict.is_race() ? (frees ? Kind::free_in_use : Kind::race)
                    : frees            ? Kind::possible_use_after_free
                                       : Kind::possible_race;
  const auto [group, is_new] = group_of(kind, static_cast<int>(conflict.grounds), first.actor,
                                        second.actor, first.region.memory);
  if (is_new) describe(group->finding, conflict, first, second);
  if (!frees && conflict.depends_on_outputs() && group->pairs.size() < most_pairs_weighed) {
    group->pairs.emplace_back(conflict, first, second);
  }
  return is_new;
}

std::pair<Findings::Group*, bool> Findings::group_of(Kind kind, int grounds, const Actor& first,
                                                     const Actor& second, const Memory* memory) {
  const auto site = [](const Actor& actor) {
    return actor.code != nullptr ? address_of(actor.code) : static_cast<Address>(actor.function);
  };
  GroupKey key{kind, grounds, std::min(site(first), site(second)),
               std::max(site(first), site(second)), memory};
  if (groups_.size() >= most_apart && !by_key_.contains(key)) {
    std::get<const Memory*>(key) = nullptr;
  }
  Cases& cases = by_key_[key];
  const bool is_new = cases.group == nullptr;
  const std::array calls{first.call, first.appended_by, second.call, second.appended_by};
  if (is_new) {
    cases.group = &groups_.emplace_back(Finding{kind});
  } else if (calls != cases.latest) {
    ++cases.group->finding.count;
  }
  cases.latest = calls;
  return {cases.group, is_new};
}

void Findings::weigh_outputs(trace::Reader& reader) {
  const fb::Process* process = reader.summary().process();
  const bool has_all_outputs = process != nullptr && process->all_outputs();
  Changes changes;
  for (const Group& group : groups_) {
    for (const auto& [conflict, first, second] : group.pairs) {
      const Memory& memory = *first.region.memory;
      const bool is_host_visible = memory.is_usm() && memory.kind != Memory::Kind::device_usm;
      if ((!has_all_outputs && !is_host_visible) || changes.size() >= most_changes) continue;
      for (const Use* use : {&first, &second}) changes[{use->actor.call, memory.created}];
    }
  }
  if (changes.empty()) return;
  find_changes(reader, changes);
  for (Group& group : groups_) {
    std::optional<Conflict> worst;
    for (const auto& [conflict, first, second] : group.pairs) {
      const Conflict weighed = reconsider(conflict, first, second, changes);
      if (worst && worst->grounds <= weighed.grounds) continue;
      worst = weighed;
      group.finding.kind = weighed.is_race() ? Kind::race : Kind::possible_race;
      describe(group.finding, weighed, first, second);
    }
  }
}

std::vector<Finding> Findings::take() {
  std::vector<Finding> all;
  all.reserve(groups_.size());
  for (Group& group : groups_) all.push_back(std::move(group.finding));
  std::ranges::stable_sort(all, {}, &Finding::kind);
  return all;
}

}  // namespace urr::analysis
