#include "capture/layer/margins.hpp"

#include <algorithm>

#include "support/format.hpp"

namespace urr::capture {

bool begins_own_work(Function function) {
  const FunctionInfo& about = info(function);
  const auto makes_object = [](const FieldInfo& field) {
    return field.is_output && field.type.kind == Kind::handle;
  };
  return about.function_class != FunctionClass::query &&
         (about.role == Role::allocate || std::ranges::any_of(about.table.fields, makes_object));
}

void check_for_inherited_objects(Session& session, Call& call) {
  if (call.about.function_class != FunctionClass::replayed || call.about.releases != Field::none ||
      !call.succeeded()) {
    return;
  }
  const Handle context = call.given.get(Field::hContext);
  const Handle queue = call.given.get(Field::hQueue);
  std::unique_lock lock(session.mutex);
  const bool inherits_queue = queue != 0 && session.commands.queue(queue)->place.context == 0;
  const bool inherits_context = context != 0 && session.devices.of_context(context).empty();
  lock.unlock();
  if (!inherits_queue && !inherits_context) return;
  session.journal.problem(
      fb::Severity::unreplayable, call.place(),
      format("{}: it uses a {} that this process's parent made before it forked",
             call.about.table.name, inherits_queue ? "queue" : "context"));
}

bool matters_after_closing(Function function) {
  switch (function) {
    case Function::urContextRelease:
    case Function::urEventGetInfo:
    case Function::urEventGetProfilingInfo:
    // A new queue may get the handle of one that the layer had changed.
    case Function::urQueueCreate:
    case Function::urQueueGetInfo:
    case Function::urQueueRelease:
    case Function::urQueueRetain:
    case Function::urUSMGetMemAllocInfo: return true;
    default: return info(function).role == Role::free;
  }
}

}  // namespace urr::capture
