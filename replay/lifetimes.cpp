#include "replay/lifetimes.hpp"

#include "support/error.hpp"

namespace urr::replay {

using namespace schema;

namespace {

HandleType type_of(const FieldInfo& field) {
  return static_cast<HandleType>(field.type.index);
}

/// Replay holds devices, events and command buffers for itself.
bool is_followed(const FieldInfo& field) {
  if (field.type.kind != Kind::handle) return false;
  switch (type_of(field)) {
    case HandleType::context:
    case HandleType::queue:
    case HandleType::mem:
    case HandleType::sampler:
    case HandleType::program:
    case HandleType::kernel:
    case HandleType::usm_pool: return true;
    default: return false;
  }
}

}  // namespace

const Lifetimes::Pointer& Lifetimes::find(HandleType type, Handle recorded) const {
  static const Pointer none;
  const auto& objects = objects_[static_cast<int>(type)];
  const auto found = objects.find(recorded);
  return found != objects.end() ? found->second : none;
}

void Lifetimes::require(const Object* object) {
  if (object == nullptr || object->ended_by == CallId::none) return;
  throw Unsupported("it uses a {} that call {} had released", name_of(object->type),
                    object->ended_by);
}

void Lifetimes::require(HandleType type, Handle recorded) const {
  require(find(type, recorded).get());
}

void Lifetimes::require_inputs(const Record& record) const {
  for (const FieldInfo& field : record.table().fields) {
    if (field.is_output) continue;
    if (field.type.kind == Kind::structure || field.type.kind == Kind::chain) {
      for (std::size_t index = 0; index < record.count(field.name); ++index) {
        require_inputs(record.child(field.name, index));
      }
    } else if (is_followed(field) && field.is_inline()) {
      require(type_of(field), record.get(field.name));
    } else if (is_followed(field)) {
      for (const Handle handle : record.array(field.name)) require(type_of(field), handle);
    }
  }
}

void Lifetimes::release(Object* object, CallId call) {
  if (object == nullptr || object->references == 0) return;
  --object->references;
  while (object != nullptr && object->references == 0 && object->children == 0) {
    object->ended_by = call;
    object->arguments.clear();
    object = object->parent.get();
    if (object != nullptr) --object->children;
  }
}

void Lifetimes::add_outputs(const Record& call) {
  for (const FieldInfo& field : call.table().fields) {
    const Handle made = field.is_output && is_followed(field) ? call.get(field.name) : 0;
    if (made == 0) continue;
    Pointer parent =
        type_of(field) == HandleType::kernel ? find(HandleType::program, call.get(Field::hProgram))
        : call.has(Field::hBuffer)           ? find(HandleType::mem, call.get(Field::hBuffer))
                                             : find(HandleType::context, call.get(Field::hContext));
    if (parent) ++parent->children;
    objects_[field.type.index][made] =
        std::make_shared<Object>(Object{.type = type_of(field), .parent = std::move(parent)});
  }
}

void Lifetimes::set_argument(Object& kernel, const ArgumentSetting& setting) const {
  if (setting.kind == ArgumentKind::mem) {
    kernel.arguments[setting.index] = find(HandleType::mem, setting.word);
  } else if (setting.kind == ArgumentKind::sampler) {
    kernel.arguments[setting.index] = find(HandleType::sampler, setting.word);
  } else {
    kernel.arguments.erase(setting.index);
  }
}

void Lifetimes::require_arguments(Handle kernel, const Record& launch) const {
  const Pointer& object = find(HandleType::kernel, kernel);
  if (!object) return;
  for (std::size_t at = 0, count = count_carried_arguments(launch); at < count; ++at) {
    set_argument(*object, carried_argument(launch, at));
  }
  for (const auto& [index, argument] : object->arguments) require(argument.get());
}

void Lifetimes::follow(const trace::Call& call) {
  const FunctionInfo& about = info(call.function());
  const Record& record = call.arguments;
  const auto object_in = [&](Field name) {
    return find(type_of(*about.table.find(name)), record.get(name)).get();
  };
  if (about.releases != Field::none) return release(object_in(about.releases), call.id);
  require_inputs(record);

  if (about.retains != Field::none) {
    if (Object* object = object_in(about.retains)) ++object->references;
  } else if (call.function() == Function::urUSMPoolDestroyExp) {
    if (Object* pool = object_in(Field::hPool)) pool->references = 1;
    release(object_in(Field::hPool), call.id);
  } else if (about.role == Role::set_argument) {
    if (Object* kernel = object_in(Field::hKernel)) set_argument(*kernel, argument_set_by(record));
  } else if (takes_kernel(record)) {
    require_arguments(record.get(Field::hKernel), record);
  } else if (call.function() == Function::urCommandBufferUpdateKernelLaunchExp) {
    for (const Record& change : record.children(Field::pUpdateKernelLaunch)) {
      require_arguments(change.get(Field::hNewKernel), {});
    }
  } else {
    add_outputs(record);
  }
}

}  // namespace urr::replay
