#include "capture/layer/device_writes.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "capture/layer/process.hpp"
#include "capture/layer/session.hpp"

namespace urr::capture {
namespace {

/// These may also compute on the thread that calls them.
bool has_library_with_host_code() {
  const auto matches = [](dl_phdr_info* library, std::size_t, void*) {
    const std::string_view path = library->dlpi_name;
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return name.starts_with("libmkl_sycl") || name.starts_with("libdnnl") ? 1 : 0;
  };
  return dl_iterate_phdr(matches, nullptr) != 0;
}

bool lies_in(const void* address, std::string_view library) {
  Dl_info about;
  return dladdr(address, &about) != 0 && about.dli_fname != nullptr &&
         std::string_view(about.dli_fname).find(library) != std::string_view::npos;
}

}  // namespace

bool runs_host_tasks(void* (*start)(void*), void* argument) {
  // A std::thread starts in the C++ library, on an object whose class belongs to its maker.
  const auto* code = reinterpret_cast<const void*>(start);
  return lies_in(code, "libsycl") ||
         (lies_in(code, "libstdc++") && is_readable(address_of(argument), sizeof(void*)) &&
          lies_in(load<const void*>(argument), "libsycl"));
}

DeviceWrites::DeviceWrites(Session& session)
    : session_(&session), is_on_(has_library_with_host_code()) {}

void DeviceWrites::add(const AllocationPointer& allocation) {
  const Handle device = allocation->place.device;
  const auto [is_cpu, is_new] = is_cpu_.try_emplace(device);
  if (is_new) {
    is_cpu->second = session_->runtime.query<std::uint32_t>(
                         Function::urDeviceGetInfo,
                         {{Field::hDevice, device}, {Field::propName, ur::device_info::type}}) ==
                     ur::device_type::cpu;
  }
  if (!is_cpu->second) return;
  Watched& entry = watched_[allocation.get()] = {allocation};
  allocation->is_watched = is_on_ && session_->records_data;
  if (allocation->is_watched) watch(entry);
}

void DeviceWrites::watch(Watched& entry) {
  const Range range = entry.allocation->range;
  if (!is_readable(range.begin, range.size())) return;
  const Handle context = entry.allocation->place.context;
  // The tracker's test would wait behind a kernel that spins.
  const bool is_tracked = PageTracker::is_wanted_for(range.size()) && !has_outside_writers() &&
                          !session_->commands.any_may_wait_for_host();
  entry.shadow = std::make_unique<Shadow>(
      std::span(pointer_to(range.begin), range.size()), std::byte{},
      is_tracked ? session_->tracking.tracker_for(context, session_->devices.of_context(context),
                                                  runtime::UsmKind::shared)
                 : nullptr);
  entry.shadow->suspect(entry.shadow->whole());
  catch_up(entry);
  session_->memory.follow(entry.allocation);
  if (std::exchange(has_warned_, true)) return;
  session_->journal.problem(fb::Severity::caveat, CallId::none,
                            "host code may write a CPU device's USM here; what it writes while a "
                            "command uses the same allocation is not recorded");
}

void DeviceWrites::begin() {
  if (!std::exchange(is_on_, true) && session_->records_data) watch_all();
}

void DeviceWrites::watch_all() {
  if (!is_on_) return;
  std::vector<AllocationPointer> all;
  for (auto& [address, entry] : watched_) {
    watch(entry);
    all.push_back(entry.allocation);
  }
  // What the commands in flight use was not noted.
  session_->commands.give_to_all(hold(std::move(all)));
}

const std::byte* DeviceWrites::copy_of(const Allocation& allocation) const {
  const auto found = watched_.find(&allocation);
  if (found == watched_.end() || !found->second.shadow || found->second.users != 0) return nullptr;
  return found->second.shadow->copy();
}

Ranges DeviceWrites::catch_up(Watched& entry) {
  Shadow& shadow = *entry.shadow;
  const Ranges changed = shadow.take_differences(shadow.whole());
  for (const Range run : changed) {
    std::memcpy(shadow.copy() + run.begin, shadow.memory() + run.begin, run.size());
  }
  return changed.shifted(entry.allocation->range.begin);
}

DeviceWrites::Use DeviceWrites::hold(std::vector<AllocationPointer> allocations) {
  for (const AllocationPointer& allocation : allocations) ++watched_.at(allocation.get()).users;
  return {this, [this, held = std::move(allocations)](void*) {
            for (const AllocationPointer& allocation : held) {
              const auto found = watched_.find(allocation.get());
              if (found == watched_.end() || --found->second.users != 0) continue;
              if (found->second.shadow) catch_up(found->second);
            }
          }};
}

DeviceWrites::Use DeviceWrites::record_and_use(Access& access, std::uint64_t& changed) {
  Journal& journal = session_->journal;
  std::vector<AllocationPointer> used;
  // A pointer among the changes may extend the command's reach.
  for (std::size_t reached = 0; reached != access.touches.size();) {
    reached = access.touches.size();
    used.clear();
    for (const auto& [address, touch] : access.touches) {
      const auto found = watched_.find(touch.allocation.get());
      if (found == watched_.end() || !found->second.shadow) continue;
      used.push_back(touch.allocation);
      if (found->second.users != 0) continue;
      const Ranges written = catch_up(found->second);
      if (written.empty()) continue;
      changed += written.bytes();
      const auto source = [&](Range run) {
        const Bytes bytes(found->second.shadow->copy() + (run.begin - address), run.size());
        session_->memory.mark_escapes(bytes);
        return bytes;
      };
      journal.contents(written, source, [&](Builder& builder, auto contents, Range) {
        journal.note(builder, fb::CreatePreset(builder, 0, contents));
      });
    }
    if (changed != 0) session_->memory.add_reachable(access);
  }
  return used.empty() ? nullptr : hold(std::move(used));
}

void DeviceWrites::report(CallId command, std::uint64_t changed) {
  session_->journal.problem(
      fb::Severity::unchecked, command,
      "host code wrote device USM that this command uses, as oneMKL does on a CPU device; replay "
      "writes those bytes and does not compute them",
      changed);
}

}  // namespace urr::capture
