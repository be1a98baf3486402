#include "spirv/memory.hpp"

#include <algorithm>

namespace urr::spirv {

using Kind = Origin::Kind;

Origin Memory::allocate() {
  objects_.emplace_back();
  return {Kind::object, static_cast<std::uint32_t>(objects_.size() - 1)};
}

void Memory::put(std::uint32_t object, Offsets bytes, Origin origin) {
  std::vector<Cell>& cells = objects_[object];
  progress_.spend(1 + cells.size() / 4);
  std::size_t variants = 0;
  for (const Cell& cell : cells) {
    if (!cell.origin.same_place(origin)) continue;
    const Origin there = cell.origin.further(Offsets::at(bytes.first - cell.bytes.first));
    if (cell.bytes.contains(bytes) && there.covers(origin)) return;
    variants += cell.bytes.overlaps(bytes) ? 1 : 0;
  }
  // A pointer that a loop advances in memory would gain an offset in every round.
  if (variants >= 16) origin = origin.anywhere();
  cells.push_back({bytes, origin});
  progress_.changed = true;
}

Origins Memory::load(const Access& from) {
  Origins value;
  for (const Cell& cell : read(from)) {
    progress_.add(value, cell.origin.further(Offsets::at(-cell.bytes.first)));
  }
  // A pointer that is put together from pieces need not be the one that was taken apart.
  if (from.size < 8) value.add({Kind::computed});
  return value;
}

void Memory::store(const Access& to, const Origins& value) {
  std::vector<Cell> cells;
  for (const Origin& origin : value) cells.push_back({Offsets{}.extent(to.size), origin});
  write(to, cells);
}

void Memory::copy(const Access& to, const Access& from) {
  write(to, read(from));
}

std::vector<Memory::Cell> Memory::read(const Access& from) {
  const Offsets all = Offsets{}.extent(from.size);
  std::vector<Cell> found;
  for (const Origin& pointer : from.pointer) {
    if (pointer.kind == Kind::address) continue;
    if (pointer.kind == Kind::constant) {
      found.push_back({all, {Kind::computed}});
    } else if (pointer.kind != Kind::object) {
      note_access(pointer, false);
      found.push_back({all, Origin{Kind::loaded}.moved(from.alignment)});
    } else {
      const Offsets wanted = pointer.offsets + all;
      progress_.spend(1 + objects_[pointer.index].size());
      for (const Cell& cell : objects_[pointer.index]) {
        if (!cell.bytes.overlaps(wanted)) continue;
        const Origin origin = cell.origin.moved(from.alignment);
        if (!pointer.offsets.is_exact() || wanted == Offsets::any()) {
          found.push_back({all, origin.further(Offsets::any())});
          continue;
        }
        const std::int64_t first = std::max(cell.bytes.first, wanted.first);
        const std::int64_t last = std::min(cell.bytes.last, wanted.last);
        found.push_back({{first - wanted.first, last - wanted.first},
                         origin.further(Offsets::at(first - cell.bytes.first))});
      }
    }
  }
  return found;
}

void Memory::write(const Access& to, const std::vector<Cell>& cells) {
  for (const Origin& pointer : to.pointer) {
    if (pointer.kind == Kind::address || pointer.kind == Kind::constant) continue;
    progress_.spend(1 + cells.size());
    if (pointer.kind != Kind::object) {
      note_access(pointer, true);
      for (const Cell& cell : cells) publish(cell.origin);
      continue;
    }
    for (const Cell& cell : cells) {
      const Offsets bytes = pointer.offsets + cell.bytes;
      const bool exact = pointer.offsets.is_exact() && bytes != Offsets::any();
      put(pointer.index, bytes,
          cell.origin.moved(to.alignment).further(exact ? Offsets{} : Offsets::any()));
    }
  }
}

void Memory::note_access(const Origin& pointer, bool writes) {
  switch (pointer.kind) {
    case Kind::argument_bytes:
      if (const std::int64_t offset = pointer.offsets.first;
          pointer.offsets.is_exact() && offset >= 0 &&
          offset + 8 <= kernel_.parameters[pointer.index].size) {
        used_pointers_.emplace(pointer.index, offset);
      }
      [[fallthrough]];
    case Kind::argument: kernel_.parameters[pointer.index].may_write |= writes; break;
    case Kind::device_global: kernel_.may_use_device_globals = true; break;
    case Kind::loaded_unaligned: kernel_.may_load_unaligned_pointers = true; [[fallthrough]];
    default:
      kernel_.may_follow_pointers = kernel_.may_inspect_addresses = true;
      kernel_.may_write_through_followed_pointers |= writes;
  }
}

void Memory::publish(const Origin& origin) {
  if (origin.kind == Kind::address) kernel_.may_inspect_addresses = true;
  if (origin.kind == Kind::argument || origin.kind == Kind::argument_bytes) {
    published_.insert(origin.index);
  }
  if (origin.kind == Kind::object) published_object_ = true;
}

void Memory::finish() {
  // A followed pointer could then lead back to an object, and change it unseen.
  if (published_object_ && kernel_.may_follow_pointers) throw Undecidable{};
  if (kernel_.may_write_through_followed_pointers) {
    for (const std::uint32_t index : published_) kernel_.parameters[index].may_write = true;
  }
  for (const auto& [index, offset] : used_pointers_) {
    kernel_.parameters[index].used_pointers.push_back(offset);
  }
}

}  // namespace urr::spirv
