#include "analysis/misuse.hpp"

#include "support/text.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

using Kind = Finding::Kind;

/// glibc puts a large block 16 bytes into pages of its own, where no driver puts an allocation.
bool looks_like_malloc(Address address) {
  return address % page_size == 16;
}

/// Drivers take smaller blocks from malloc's heap, where one may start a page by chance.
bool has_own_pages(const Memory& usm) {
  return usm.address % page_size == 0 && usm.size >= 2 * page_size;
}

constexpr std::string_view malloc_may_own_it =
    "The address is that of freed memory, unless malloc has handed it out again.";

bool is_within_ordinary_memory(const Operation& operation) {
  return std::ranges::all_of(operation.accesses, [](const Access& side) {
    return side.memory->kind == Memory::Kind::ordinary;
  });
}

/// The address of freed USM may be ordinary memory by now, which a copy may well use.
std::optional<LateUse> late_use_of(const Operation& operation, const Regions::Stray& stray,
                                   bool has_failed) {
  const Access& access = *stray.access;
  const Memory& freed = *access.freed;
  const Address address = access.box.start;
  if (access.mem != 0) return LateUse::certain;
  if (address != freed.address && looks_like_malloc(address)) return std::nullopt;
  if (!access.is_known()) return stray.is_used ? LateUse::certain : LateUse::possible;
  if (address != freed.address && access.hull().end > freed.address + freed.size) {
    return std::nullopt;
  }
  const bool is_its_start = address == freed.address;
  if (has_failed || (is_its_start && has_own_pages(freed))) return LateUse::certain;
  // Few programs ask a queue to copy within ordinary memory, so that needs the freed side.
  const bool needs_it = is_within_ordinary_memory(operation);
  return needs_it && (is_its_start || has_own_pages(freed)) ? LateUse::presumed : LateUse::possible;
}

}  // namespace

void Misuse::add_command(const Operation& operation, Strays strays, const Actor& actor,
                         bool has_died) {
  add_strays(operation, strays, actor, has_died);
  const auto is_dismissed = [&](const Regions::Stray& stray) {
    return stray.access->freed != nullptr && !late_use_of(operation, stray, false);
  };
  if (operation.launch == nullptr && operation.accesses.size() == 2 &&
      is_within_ordinary_memory(operation) && std::ranges::all_of(strays, is_dismissed)) {
    copies_ordinary_memory_ = true;
  }
}

void Misuse::add_strays(const Operation& operation, Strays strays, const Actor& actor,
                        bool has_failed) {
  for (const Regions::Stray& stray : strays) {
    const Access& access = *stray.access;
    const std::int32_t argument =
        access.is_known() || access.route == Access::Route::device_global ? -1 : access.argument;
    const std::string_view action = stray.writes ? "writes" : "reads";
    if (access.freed != nullptr) {
      if (const auto use = late_use_of(operation, stray, has_failed)) {
        add_late_use(*use, *access.freed, actor, stray.is_used ? action : "may use", argument);
      }
      continue;
    }
    const Kind kind = access.is_known() ? Kind::out_of_range : Kind::possible_out_of_range;
    Finding* finding = findings_->count(kind, 0, actor, access.memory);
    if (finding == nullptr) continue;
    const Range part =
        access.mem != 0 ? accesses_->find_mem(access.mem).second : Range{0, access.memory->size};
    std::string reason = format("It has only {}.", counted(part.size(), "byte"));
    if (access.memory->kind == Memory::Kind::image) {
      reason = "The region does not lie within the image.";
    } else if (part.size() != access.memory->size) {
      reason = format("The sub-buffer has only bytes {} to {}.", part.begin, part.end - 1);
    }
    if (!access.is_known()) reason += " The kernel's index arithmetic leads outside.";
    *finding = {kind,
                {party_of(actor, action, argument)},
                access.memory->name(),
                stray.first,
                static_cast<std::uint64_t>(stray.end - stray.first),
                reason};
  }
}

void Misuse::check_is_held(Handle mem, const Actor& actor) {
  const Memory* memory = accesses_->find_mem(mem).first;
  if (memory == nullptr || memory->is_live()) return;
  add_late_use(LateUse::certain, *memory, actor,
               actor.function == Function::urMemRetain ? "retains" : "frees");
}

void Misuse::add_late_use(LateUse use, const Memory& memory, const Actor& actor,
                          std::string_view action, std::int32_t argument) {
  const Kind kind = use == LateUse::possible ? Kind::possible_use_after_free : Kind::use_after_free;
  if (use == LateUse::possible && actor.code == nullptr) used_as_ordinary_.insert(&memory);
  Finding* finding = findings_->count(kind, static_cast<int>(use), actor, &memory);
  if (finding == nullptr) return;
  const Function freeing = memory.is_usm() ? Function::urUSMFree : Function::urMemRelease;
  *finding = {kind, {party_of(actor, action, argument)}, memory.name(), 0, memory.size};
  if (!memory.is_live()) {
    auto& parties = finding->parties;
    parties.insert(parties.begin(), {.call = memory.freed, .function = freeing, .action = "frees"});
  }
  if (use == LateUse::certain) {
    finding->reason = "The memory was freed before this use.";
  } else if (use == LateUse::presumed) {
    finding->reason =
        "The memory was freed before this use. Had malloc handed it out again, this would be a "
        "copy within ordinary memory, which the program makes nowhere else.";
    presumed_uses_.emplace_back(finding, &memory);
  } else {
    finding->reason = actor.code != nullptr
                          ? "The kernel is given freed memory, but may not use it."
                          : malloc_may_own_it;
  }
}

void Misuse::add_leaks() {
  std::size_t listed = 0;
  Finding* last = nullptr;
  for (const Memory& memory : accesses_->memories()) {
    if (!memory.is_live() || memory.number == 0) continue;
    if (last != nullptr && listed == Findings::most_apart) {
      ++last->count;
      continue;
    }
    ++listed;
    last = &findings_->add(
        {Kind::leak,
         {{.call = memory.created, .function = memory.created_by, .action = "allocates"}},
         memory.name(),
         0,
         memory.size != Memory::unbounded ? memory.size : 0,
         memory.is_usm() ? "It was never freed." : "It was never released."});
  }
}

void Misuse::doubt_presumed_uses() {
  for (const auto& [finding, memory] : presumed_uses_) {
    if (!copies_ordinary_memory_ && !used_as_ordinary_.contains(memory)) continue;
    finding->kind = Kind::possible_use_after_free;
    finding->reason = malloc_may_own_it;
  }
}

}  // namespace urr::analysis
