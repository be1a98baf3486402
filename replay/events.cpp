#include "replay/events.hpp"

#include "runtime/events.hpp"
#include "support/fast_paths.hpp"

namespace urr::replay {
namespace {

constexpr std::size_t most_let_go = 4096;

bool has_device_globals(const trace::Summary& summary) {
  return summary.function_calls[static_cast<int>(Function::urEnqueueDeviceGlobalVariableWrite)] !=
         0;
}

}  // namespace

Events::Events(Context& context)
    : context_(&context),
      keeps_transfers_(has_device_globals(context.reader.summary())),
      drops_unused_(!keeps_transfers_ && takes_fast_path(FastPath::calls)) {}

void Events::give_back(Handle live) const {
  if (live != 0) runtime::release_event(context_->runtime, live);
}

bool Events::goes_unused(const Call& call) {
  if (!drops_unused_) return false;
  constexpr std::size_t reach = 16;
  const Handle event = call.arguments.get(Field::phEvent);
  for (const Call& next : upcoming_.first(std::min(reach, upcoming_.size()))) {
    if (!next.arguments || info(next.function()).function_class == FunctionClass::query) continue;
    if (next.arguments.get(Field::hEvent) == event) {
      if (next.function() != Function::urEventRelease || next.stamp.failed()) return false;
      unused_ = call.id;
      return true;
    }
    if (std::ranges::count(next.arguments.array(Field::phEventWaitList), event) != 0) return false;
  }
  return false;
}

void Events::bind(const Call& call, Handle live) {
  const Handle recorded = call.arguments.get(Field::phEvent);
  if (recorded == 0) return;
  if (Objects& objects = context_->objects; call.id == unused_) {
    // The handle no longer stands for the event that had it before.
    if (!objects.is_bound(HandleType::event, recorded)) return;
    give_back(objects.bind(HandleType::event, recorded, 0, 0));
    objects.unbind(HandleType::event, recorded, 0);
    return;
  }
  runtime::retain_event(context_->runtime, live);
  // So many that the program's releases never use them up.
  constexpr int for_ever = 1 << 30;
  const bool is_kept = keeps_transfers_ && info(call.function()).role != Role::launch;
  give_back(context_->objects.bind(HandleType::event, recorded, live, is_kept ? for_ever : 1));
}

void Events::retain(Handle recorded) {
  Objects& objects = context_->objects;
  if (objects.is_bound(HandleType::event, recorded)) objects.retain(HandleType::event, recorded);
}

void Events::release(Handle recorded) {
  Objects& objects = context_->objects;
  if (objects.release(HandleType::event, recorded) != 0) return;
  let_go_.emplace_back(recorded, objects.resolve(HandleType::event, recorded));
  ++times_let_go_[recorded];
  if (let_go_.size() <= most_let_go) return;
  const auto [oldest, live] = let_go_.front();
  let_go_.pop_front();
  const auto times = times_let_go_.find(oldest);
  if (--times->second != 0) return;
  times_let_go_.erase(times);
  if (objects.unbind(HandleType::event, oldest, live)) give_back(live);
}

}  // namespace urr::replay
