#include "reproduce/objects.hpp"

namespace urr::reproduce {

using namespace schema;

Objects::Object* Objects::find(HandleType type, Handle handle) {
  const auto& known = by_handle_[static_cast<int>(type)];
  const auto found = known.find(handle);
  return found != known.end() ? found->second : nullptr;
}

Objects::Object* Objects::find(const Record& call, Field field) {
  const FieldInfo* about = call.table().find(field);
  return about != nullptr ? find(static_cast<HandleType>(about->type.index), call.get(field))
                          : nullptr;
}

void Objects::add_uses(const Record& record) {
  for (const FieldInfo& field : record.table().fields) {
    const Kind kind = field.type.kind;
    if (field.is_output) continue;
    if (kind == Kind::structure || kind == Kind::chain) {
      for (const Record& child : record.children(field.name)) add_uses(child);
    } else if (kind == Kind::bytes) {
      state_->find_pointers(record.array<std::byte>(field.name), 1, pointed_to_);
    } else if (kind == Kind::address) {
      const Address address = record.get(field.name);
      state_->find_pointers(trace::bytes_of(address), 8, pointed_to_);
    } else if (kind == Kind::handle) {
      const Handle single = record.get(field.name);
      for (const Handle handle :
           field.is_vector ? record.array(field.name) : std::span(&single, 1)) {
        Object* object = find(static_cast<HandleType>(field.type.index), handle);
        if (object != nullptr) step_.uses.push_back(object);
      }
    }
  }
}

void Objects::look_at(const trace::Call& call) {
  step_.call = call.id;
  step_.uses.clear();
  pointed_to_.clear();
  if (info(call.function()).function_class != FunctionClass::replayed) return;
  add_uses(call.arguments);
  for (const Memory* memory : pointed_to_) {
    if (const auto found = by_memory_.find(memory); found != by_memory_.end()) {
      step_.uses.push_back(found->second);
    }
  }
}

void Objects::keep(const Step& step) {
  kept_->add(step.call);
  for (Object* object : step.uses) keep(*object, step.call);
}

void Objects::keep(Object& object, CallId user) {
  object.is_kept = true;
  object.last_use = std::max(object.last_use, user);
  std::ranges::copy(std::exchange(object.downloads, {}), std::back_inserter(awaited_downloads));
  for (const Step& step : std::exchange(object.steps, {})) keep(step);
}

void Objects::keep(const Memory& memory, CallId user) {
  if (const auto found = by_memory_.find(&memory); found != by_memory_.end()) {
    keep(*found->second, user);
  }
}

void Objects::keep_releases() {
  for (const Object& object : objects_) {
    if (object.is_kept && object.references <= 0 && object.released_by > object.last_use) {
      kept_->add(object.released_by);
    }
  }
}

void Objects::count_references(const trace::Call& call) {
  const FunctionInfo& about = info(call.function());
  if (Object* retained = find(call.arguments, about.retains)) ++retained->references;
  Object* released = find(call.arguments, about.releases);
  if (released != nullptr && --released->references == 0) released->released_by = call.id;
}

void Objects::add(const trace::Call& call, bool keeps) {
  const FunctionInfo& about = info(call.function());
  if (about.function_class != FunctionClass::replayed) return;
  if (about.retains != Field::none || about.releases != Field::none) return count_references(call);
  if (Object* kernel = about.role == Role::launch ? find(call.arguments, Field::hKernel) : nullptr;
      kernel != nullptr && keeps) {
    for (const auto& [key, setting] : kernel->settings) keep(setting);
  }
  change(call);
  if (keeps) keep(step_);
  make(call, kept_->contains(call.id));
}

/// Files the call with the object that it changes.
void Objects::change(const trace::Call& call) {
  const Record& arguments = call.arguments;
  const Role role = info(call.function()).role;
  const auto file_with = [&](Object* object) {
    if (object != nullptr) object->steps.push_back(step_);
    return object;
  };
  const auto end = [&](Object* object) {
    if (file_with(object) != nullptr && object->is_kept) keep(*object, call.id);
  };
  Object* kernel = find(arguments, Field::hKernel);
  const auto tell_program = [&](const Object* object) {
    if (object == nullptr || pointed_to_.empty()) return;
    known_to_[object == kernel ? object->program : object->made_by].merge(pointed_to_);
  };

  if (role == Role::set_argument && kernel != nullptr) {
    kernel->settings[{false, arguments.get(Field::argIndex)}] = step_;
  } else if (call.function() == Function::urKernelSetExecInfo && kernel != nullptr) {
    kernel->settings[{true, arguments.get(Field::propName)}] = step_;
  } else if (call.function() == Function::urKernelSetSpecializationConstants) {
    tell_program(file_with(kernel));
  } else if (role == Role::free) {
    const auto found = by_memory_.find(state_->accesses().find(arguments.get(Field::pMem)));
    if (found != by_memory_.end() && found->first->freed == call.id) end(found->second);
  } else if (call.function() == Function::urUSMPoolDestroyExp) {
    end(find(arguments, Field::hPool));
  } else if (role == Role::pool) {
    file_with(find(arguments, Field::hPool));
  } else if (call.function() == Function::urUsmP2PEnablePeerAccessExp ||
             call.function() == Function::urUsmP2PDisablePeerAccessExp) {
    keep(step_);
  } else if (arguments.has(Field::hQueue) && role != Role::append && role != Role::close_graph) {
    return;
  } else if (Object* graph = file_with(find(arguments, Field::hCommandBuffer))) {
    if (kernel == nullptr) return;
    for (const auto& [key, setting] : kernel->settings) graph->steps.push_back(setting);
  } else if (call.function() != Function::urKernelCreate) {
    tell_program(file_with(find(arguments, Field::hProgram)));
  }
}

void Objects::make(const trace::Call& call, bool keeps) {
  const Record& arguments = call.arguments;
  const auto made = [&]() -> Object& {
    Object& object = objects_.emplace_back(Object{.made_by = call.id, .is_kept = keeps});
    if (!keeps) object.steps.push_back(step_);
    return object;
  };
  if (info(call.function()).role == Role::allocate) {
    const Memory* memory = state_->accesses().find(arguments.get(Field::ppMem));
    if (memory != nullptr && memory->created == call.id) by_memory_[memory] = &made();
  }
  if (const Address variable = arguments.get(Field::ppGlobalVariablePointerRet)) {
    Object* program = find(arguments, Field::hProgram);
    if (program != nullptr) by_memory_[state_->accesses().find(variable)] = program;
  }
  for (const FieldInfo& field : arguments.table().fields) {
    if (!field.is_output || field.type.kind != Kind::handle) continue;
    const auto type = static_cast<HandleType>(field.type.index);
    auto& known = by_handle_[field.type.index];
    for (const Handle handle : arguments.array(field.name)) {
      // A wait for an event does not keep its command.
      if (type == HandleType::event && !keeps) {
        known.erase(handle);
        continue;
      }
      Object& object = *(known[handle] = &made());
      if (const Object* program = find(arguments, Field::hProgram))
        object.program = program->made_by;
      if (type == HandleType::mem) {
        std::ranges::copy(state_->awaited_downloads(),
                          std::back_inserter(keeps ? awaited_downloads : object.downloads));
      }
    }
  }
  for (const Handle part : arguments.array(Field::phPrograms)) {
    const Object* linked = find(HandleType::program, part);
    if (linked != nullptr) known_to_[call.id].merge(std::set(known_to_[linked->made_by]));
  }
}

}  // namespace urr::reproduce
