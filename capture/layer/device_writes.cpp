#include "capture/layer/device_writes.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "capture/layer/process.hpp"
#include "capture/layer/session.hpp"

namespace urr::capture {
namespace {

/// These may also compute on the thread that calls them. `loads` counts the libraries that the
/// process had loaded when this was last asked; the answer is no if that has not changed.
bool has_new_library_with_host_code(std::uint64_t& loads) {
  const auto count = [](dl_phdr_info* library, std::size_t, void* into) {
    *static_cast<std::uint64_t*>(into) = library->dlpi_adds;
    return 1;
  };
  const std::uint64_t before = loads;
  dl_iterate_phdr(count, &loads);
  const auto matches = [](dl_phdr_info* library, std::size_t, void*) {
    const std::string_view path = library->dlpi_name;
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return name.starts_with("libmkl_sycl") || name.starts_with("libdnnl") ? 1 : 0;
  };
  return loads != before && dl_iterate_phdr(matches, nullptr) != 0;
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

void DeviceWrites::add(const AllocationPointer& allocation) {
  if (!session_->devices.is_cpu(allocation->place.device)) return;
  if (!has_host_code_ && has_new_library_with_host_code(library_loads_)) {
    has_host_code_ = true;
    begin();
  }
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
                            "command may write the same allocation is not recorded, nor is a write "
                            "of the value that was there");
}

void DeviceWrites::begin() {
  if (!std::exchange(is_on_, true) && session_->records_data) watch_all();
}

void DeviceWrites::watch_all() {
  if (!is_on_) return;
  for (auto& [address, entry] : watched_) watch(entry);
  for (Command* command : session_->commands.unfinished()) {
    std::vector<AllocationPointer> written;
    for (const auto& [address, entry] : watched_) {
      const Allocation& allocation = *entry.allocation;
      if (command->may_write_anywhere || allocation.last_writer == command->call ||
          allocation.last_use == command->call) {
        written.push_back(entry.allocation);
      }
    }
    command->hold = hold(std::move(written));
  }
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

std::shared_ptr<Hold> DeviceWrites::hold(std::vector<AllocationPointer> allocations) {
  if (allocations.empty()) return nullptr;
  for (const AllocationPointer& allocation : allocations) ++watched_.at(allocation.get()).users;
  return {new Hold{std::move(allocations)}, [this](Hold* ended) {
            release(*ended);
            delete ended;
          }};
}

void DeviceWrites::release(const Hold& hold) {
  for (const AllocationPointer& allocation : hold.allocations) {
    const auto found = watched_.find(allocation.get());
    if (found == watched_.end() || --found->second.users != 0 || !found->second.shadow) continue;
    const Ranges changed = catch_up(found->second);
    if (hold.kernel == CallId::none || changed.empty()) continue;
    if (hold.ran_alone || allocation->last_writer == hold.kernel) {
      if (!session_->settings.all_outputs) store(found->second, changed, hold.kernel);
    } else {
      store(found->second, changed, std::nullopt);
      session_->journal.problem(fb::Severity::unchecked, hold.kernel,
                                "either this kernel, through a pointer in memory, or host code on "
                                "another thread wrote device USM; replay writes those bytes",
                                changed.bytes());
    }
  }
}

void DeviceWrites::store(const Watched& entry, const Ranges& changed,
                         std::optional<CallId> kernel) {
  Journal& journal = session_->journal;
  const auto source = [&](Range run) {
    const Bytes bytes(entry.shadow->copy() + (run.begin - entry.allocation->range.begin),
                      run.size());
    if (!kernel) session_->memory.mark_escapes(bytes);
    return bytes;
  };
  journal.contents(changed, source, [&](Builder& builder, auto contents, Range) {
    if (kernel)
      return journal.note(builder, fb::CreateOutput(builder, number(*kernel), 0, contents));
    journal.note(builder, fb::CreatePreset(builder, 0, contents));
  });
}

std::shared_ptr<Hold> DeviceWrites::record_and_hold(Access& access, std::uint64_t& changed) {
  std::vector<AllocationPointer> written;
  // A pointer among the changes may extend the command's reach.
  for (std::size_t reached = 0; reached != access.touches.size();) {
    reached = access.touches.size();
    written.clear();
    for (const auto& [address, touch] : access.touches) {
      const auto found = watched_.find(touch.allocation.get());
      if (found == watched_.end() || !found->second.shadow) continue;
      if (touch.kernel_writes || !touch.written.empty()) written.push_back(touch.allocation);
      const Ranges by_host = found->second.users == 0 ? catch_up(found->second) : Ranges();
      if (by_host.empty()) continue;
      changed += by_host.bytes();
      has_host_code_ = true;
      store(found->second, by_host, std::nullopt);
    }
    if (changed != 0) session_->memory.add_reachable(access);
  }
  return hold(std::move(written));
}

void DeviceWrites::report(CallId command, std::uint64_t changed) {
  session_->journal.problem(
      fb::Severity::unchecked, command,
      "host code wrote device USM that this command uses, as oneMKL does on a CPU device; replay "
      "writes those bytes and does not compute them",
      changed);
}

}  // namespace urr::capture
