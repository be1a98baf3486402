#include "replay/objects.hpp"

#include <algorithm>

namespace urr::replay {

Handle Objects::bind(HandleType type, Handle recorded, Handle live, int references) {
  if (recorded == 0) return 0;
  ++bindings_[static_cast<int>(type)];
  return std::exchange(objects_[static_cast<int>(type)][recorded], {live, references}).live;
}

bool Objects::unbind(HandleType type, Handle recorded, Handle live) {
  auto& objects = objects_[static_cast<int>(type)];
  const auto found = objects.find(recorded);
  if (found == objects.end() || found->second.live != live || found->second.references != 0) {
    return false;
  }
  objects.erase(found);
  ++bindings_[static_cast<int>(type)];
  return true;
}

void Objects::bind_outputs(const Record& call, const Native& issued) {
  for (const FieldInfo& field : call.table().fields) {
    if (!field.is_output || field.type.kind != Kind::handle) continue;
    bind(static_cast<HandleType>(field.type.index), call.get(field.name),
         issued.pointee(field.name));
  }
}

int Objects::retain(HandleType type, Handle recorded) {
  resolve(type, recorded);
  return ++objects_[static_cast<int>(type)][recorded].references;
}

int Objects::release(HandleType type, Handle recorded) {
  auto& objects = objects_[static_cast<int>(type)];
  // The entry stays: another object may keep this one alive, and a query hand it out again.
  const auto found = objects.find(recorded);
  return found == objects.end() || found->second.references == 0 ? -1 : --found->second.references;
}

bool Objects::is_held(HandleType type, Handle recorded) const {
  const auto& objects = objects_[static_cast<int>(type)];
  const auto found = objects.find(recorded);
  return found != objects.end() && found->second.references > 0;
}

Handle Objects::resolve(HandleType type, Handle recorded) {
  const auto& objects = objects_[static_cast<int>(type)];
  if (const auto found = objects.find(recorded); found != objects.end()) return found->second.live;
  if (type == HandleType::device) return fallback_device;
  if (type == HandleType::event) {
    throw Unsupported(
        "it uses an event ({:#x}) that no recorded call made, or that was released before",
        recorded);
  }
  throw Unsupported("it uses a {} ({:#x}) that no recorded call made", name_of(type), recorded);
}

void remove_repeated_devices(const Native& call) {
  const FieldInfo* list = call.table().find(Field::phDevices);
  if (list == nullptr || call.get(*list) == 0) return;
  const FieldInfo& count = call.table().fields[list->count_field];
  auto* devices = pointer_to<Handle>(call.get(*list));
  std::size_t kept = 0;
  for (std::size_t index = 0; index < call.get(count); ++index) {
    if (std::find(devices, devices + kept, devices[index]) != devices + kept) continue;
    for (const Field parallel : {Field::phDevices, Field::pLengths, Field::ppBinaries}) {
      if (auto* words = pointer_to<std::uint64_t>(call.get(parallel))) words[kept] = words[index];
    }
    ++kept;
  }
  call.set({count.name, kept});
}

}  // namespace urr::replay
