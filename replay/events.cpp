#include "replay/events.hpp"

namespace urr::replay {
namespace {

constexpr std::size_t most_let_go = 4096;

bool has_device_globals(const trace::Summary& summary) {
  return summary.function_calls[static_cast<int>(Function::urEnqueueDeviceGlobalVariableWrite)] !=
         0;
}

}  // namespace

Events::Events(Context& context)
    : context_(&context), keeps_transfers_(has_device_globals(context.reader.summary())) {}

void Events::give_back(Handle live) const {
  if (live != 0) context_->runtime.call(Function::urEventRelease, {{Field::hEvent, live}});
}

void Events::bind(const Call& call, Handle live) {
  const Handle recorded = call.arguments.get(Field::phEvent);
  if (recorded == 0) return;
  context_->runtime.call(Function::urEventRetain, {{Field::hEvent, live}});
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
  if (let_go_.size() <= most_let_go) return;
  const auto [oldest, live] = let_go_.front();
  let_go_.pop_front();
  if (objects.unbind(HandleType::event, oldest, live)) give_back(live);
}

}  // namespace urr::replay
