#include "capture/layer/ledger.hpp"

#include "spirv/variables.hpp"
#include "support/format.hpp"

namespace urr::capture {
namespace {

HandleType handle_type_of(const FieldInfo& field) {
  return static_cast<HandleType>(field.type.index);
}

/// The output that is a new object. A graph's commands are parts of the graph.
const FieldInfo* output_of(const Record& call) {
  for (const FieldInfo& field : call.table().fields) {
    if (!field.is_output || field.type.kind != Kind::handle || call.get(field.name) == 0) continue;
    const HandleType type = handle_type_of(field);
    if (type != HandleType::event && type != HandleType::exp_command_buffer_command) return &field;
  }
  return nullptr;
}

/// Says what a call sets, without the values that it sets there.
void describe_targets(const Record& record, std::string& key) {
  for (const FieldInfo& field : record.table().fields) {
    if (!record.has(field.name)) continue;
    key += format("{} ", static_cast<int>(field.name));
    switch (field.name) {
      case Field::argIndex:
      case Field::hCommand:
      case Field::hDevice:
      case Field::hNewKernel:
      case Field::id:
      case Field::propName: key += format("={} ", record.get(field.name)); continue;
      case Field::pGlobalVariableName: key += record.text(field.name); continue;
      default: break;
    }
    if (field.type.kind != Kind::structure || !field.is_vector) continue;
    for (const Record& item : record.children(field.name)) describe_targets(item, key);
  }
}

std::string key_of(const Record& call) {
  std::string key(name_of(call.function()));
  describe_targets(call, key);
  return key;
}

Variables variables_in(const Native& given) try {
  if (given.get(Field::pIL) == 0) return {};
  Variables variables{.are_all_known = true};
  for (const spirv::Variable& variable :
       spirv::read_variables({pointer_to(given.get(Field::pIL)), given.get(Field::length)})) {
    variables.sizes[variable.name] = variable.size;
  }
  return variables;
} catch (const spirv::InvalidModule&) {
  return {};
}

template <typename Visit>
void for_each_need(const Object& object, const Visit& visit) {
  for (const Step& step : object.steps) std::ranges::for_each(step.needs, visit);
  for (const auto& [key, step] : object.settings) std::ranges::for_each(step.needs, visit);
}

}  // namespace

Object* Object::made_from(HandleType wanted) const {
  const auto& needs = steps.front().needs;
  const auto found = std::ranges::find(needs, wanted, &Object::type);
  return found != needs.end() ? found->get() : nullptr;
}

ObjectPointer Ledger::find(HandleType type, Handle handle) const {
  if (const auto found = held_.find({type, handle}); found != held_.end()) return found->second;
  const auto found = released_.find({type, handle});
  return found != released_.end() ? found->second.lock() : nullptr;
}

void Ledger::count(Function function, const Native& given) {
  const FunctionInfo& about = info(function);
  const bool retains = about.retains != Field::none;
  const FieldInfo& field = *about.table.find(retains ? about.retains : about.releases);
  const Key key(handle_type_of(field), given.get(field));
  const ObjectPointer object = find(key.first, key.second);
  if (!object || (!retains && object->references == 0)) return;
  (retains ? object->retains : object->releases) = function;
  object->references += retains ? 1 : -1;
  if (retains) {
    held_[key] = object;
  } else if (object->references == 0) {
    object->released_at = ++order_;
    held_.erase(key);
    // A dynamic link ends with the last of its programs.
    std::erase_if(settings_, [](const auto& item) {
      const Step& step = item.second;
      return step.call.get().function() == Function::urProgramDynamicLinkExp &&
             std::ranges::none_of(step.needs, [](const ObjectPointer& need) {
               return need->type == HandleType::program && need->references > 0;
             });
    });
    if (object.use_count() > 1) released_[key] = object;
  }
  if (released_.size() <= prune_at_) return;
  std::erase_if(released_, [](const auto& item) { return item.second.expired(); });
  prune_at_ = 2 * released_.size() + 64;
}

void Ledger::add_needs(const Record& record, std::vector<ObjectPointer>& needs) const {
  for (const FieldInfo& field : record.table().fields) {
    if (field.is_output || !record.has(field.name)) continue;
    const std::size_t count = field.is_vector ? record.count(field.name) : 1;
    for (std::size_t index = 0; index < count; ++index) {
      if (field.type.kind == Kind::structure || field.type.kind == Kind::chain) {
        if (const Record child = record.child(field.name, index)) add_needs(child, needs);
        continue;
      }
      if (field.type.kind != Kind::handle) break;
      const Handle handle =
          field.is_vector ? record.array(field.name)[index] : record.get(field.name);
      if (ObjectPointer object = find(handle_type_of(field), handle)) needs.push_back(object);
    }
  }
}

Step Ledger::make_step(Bytes call, CallId original, Withheld withheld) {
  Step step{++order_, original, OwnedRecord(call), std::move(withheld)};
  add_needs(step.call.get(), step.needs);
  return step;
}

ObjectPointer Ledger::owner_of(const Record& call) const {
  for (const Field name : {Field::hCommandBuffer, Field::hKernel, Field::hProgram, Field::hPool,
                           Field::hMem, Field::hQueue, Field::hContext}) {
    const FieldInfo* field = call.table().find(name);
    if (field == nullptr) continue;
    if (ObjectPointer owner = find(handle_type_of(*field), call.get(name))) return owner;
  }
  return nullptr;
}

void Ledger::add(const Call& call, CallId original, Withheld withheld) {
  const FunctionInfo& about = call.about;
  const Record record = call.record();
  if (about.retains != Field::none || about.releases != Field::none) return;
  if (about.function_class == FunctionClass::query && withheld.notes.empty()) return;
  if (about.role == Role::set_argument) return set_argument(call, original);
  if (about.role == Role::free) {
    const auto found = allocations_.find(record.get(Field::pMem));
    if (found != allocations_.end() && !found->second.allocation->is_live)
      allocations_.erase(found);
    return;
  }
  if (about.role == Role::allocate) {
    return add_allocation(make_step(call.buffer(), original, std::move(withheld)));
  }
  name_variable(call);
  if (about.is_command() && !call.is_lost_to_capture) return add_command(call, original);
  const bool waits = about.function_class == FunctionClass::replayed && about.role == Role::plain &&
                     (record.has(Field::hQueue) || record.has(Field::phEventWaitList));
  if (waits) return;

  Step step = make_step(call.buffer(), original, std::move(withheld));
  const FieldInfo* output = output_of(record);
  // A device's own pool is only looked up, and ends with its context.
  const bool finds_pool = call.function == Function::urUSMPoolGetDefaultDevicePoolExp ||
                          call.function == Function::urUSMPoolGetDevicePoolExp;
  if (output != nullptr && !finds_pool) return add_object(call, *output, std::move(step));

  if (record.has(Field::peerDevice)) {
    const std::string key =
        format("{} {}", record.get(Field::commandDevice), record.get(Field::peerDevice));
    settings_.erase(key);
    if (call.function == Function::urUsmP2PEnablePeerAccessExp) {
      settings_.emplace(key, std::move(step));
    }
    return;
  }
  if (call.function == Function::urProgramDynamicLinkExp) {
    settings_.emplace(format("link {}", order_), std::move(step));
    return;
  }
  const ObjectPointer owner = owner_of(record);
  std::erase(step.needs, owner);
  if (!owner) {
    if (about.function_class != FunctionClass::replayed) {
      settings_.insert_or_assign(key_of(record), std::move(step));
    }
  } else if (call.function == Function::urUSMPoolDestroyExp) {
    if (owner->type == HandleType::usm_pool) held_.erase({owner->type, owner->handle});
  } else if (owner->type == HandleType::exp_command_buffer &&
             about.function_class == FunctionClass::replayed) {
    add_to_graph(*owner, std::move(step));
  } else if (about.role == Role::build ||
             call.function == Function::urProgramSetSpecializationConstants) {
    owner->steps.push_back(std::move(step));
  } else if (finds_pool || call.function == Function::urProgramGetGlobalVariablePointer) {
    // Later steps may rely on the first answer.
    owner->settings.try_emplace(key_of(record) + format(" {}", record.get(Field::pPool)),
                                std::move(step));
  } else {
    owner->settings.insert_or_assign(key_of(record), std::move(step));
  }
}

void Ledger::add_object(const Call& call, const FieldInfo& output, Step step) {
  const auto object = std::make_shared<Object>(handle_type_of(output));
  object->variables = variables_in(call.given);
  if (call.about.role == Role::build) {
    object->variables.are_all_known = true;
    for (const ObjectPointer& part : step.needs) {
      if (part->type != HandleType::program) continue;
      object->variables.sizes.insert(part->variables.sizes.begin(), part->variables.sizes.end());
      object->variables.are_all_known &= part->variables.are_all_known;
    }
  }
  object->steps.push_back(std::move(step));
  object->handle = object->creation().get(output.name);
  // A partition makes several devices.
  for (const Handle handle : object->creation().array(output.name)) {
    released_.erase({object->type, handle});
    held_[{object->type, handle}] = object;
  }
}

void Ledger::add_to_graph(Object& graph, Step step) {
  const Record call = step.call.get();
  const std::size_t first = graph.steps.size();
  // A launch takes its kernel's arguments as they stand.
  if (const ObjectPointer kernel = find(HandleType::kernel, call.get(Field::hKernel))) {
    for (const auto& [index, argument] : kernel->arguments) {
      if (argument.object && argument.object->expired()) continue;
      graph.steps.push_back(make_step(argument.call, argument.original));
    }
    step.order = ++order_;
  }
  const auto pin_buffers = [&](const Step& user) {
    for (const ObjectPointer& need : user.needs) {
      if (need->type != HandleType::mem || need->is_pinned() || need->references == 0) continue;
      runtime_->call(Function::urMemRetain, {{Field::hMem, need->handle}});
      need->pin = {nullptr, [runtime = runtime_, mem = need->handle](void*) {
                     runtime->call(Function::urMemRelease, {{Field::hMem, mem}});
                   }};
    }
  };
  std::ranges::for_each(std::span(graph.steps).subspan(first), pin_buffers);
  pin_buffers(step);
  if (call.function() == Function::urCommandBufferUpdateKernelLaunchExp) {
    const std::string key = key_of(call);
    graph.settings.insert_or_assign(key, std::move(step));
  } else {
    graph.steps.push_back(std::move(step));
  }
}

void Ledger::add_command(const Call& call, CallId original) {
  const Record record = call.record();
  if (call.about.role == Role::map) {
    if (const ObjectPointer mem = find(HandleType::mem, record.get(Field::hBuffer))) {
      mem->maps.push_back({++order_, original, OwnedRecord(call.buffer())});
    }
  } else if (call.about.role == Role::unmap) {
    const ObjectPointer mem = find(HandleType::mem, record.get(Field::hMem));
    if (!mem) return;
    const auto map =
        std::ranges::find(mem->maps.rbegin(), mem->maps.rend(), record.get(Field::pMappedPtr),
                          [](const Step& step) { return step.call.get().get(Field::ppRetMap); });
    if (map != mem->maps.rend()) mem->maps.erase(std::next(map).base());
  }
}

void Ledger::add_allocation(Step step) {
  const Address address = step.call.get().get(Field::ppMem);
  const AllocationPointer allocation = memory_->find(address);
  if (!allocation || !allocation->is_live || allocation->range.begin != address) return;
  // An asynchronous allocation is made again as a plain one, without its queue and its pool.
  const bool is_plain = !step.call.get().has(Field::hQueue);
  std::erase_if(step.needs, [&](const ObjectPointer& need) {
    return !is_plain || need->type == HandleType::context;
  });
  allocations_.insert_or_assign(address, Usm{std::move(step), allocation,
                                             find(HandleType::context, allocation->place.context)});
}

void Ledger::set_argument(const Call& call, CallId original) {
  const Record record = call.record();
  const auto kernel = held_.find({HandleType::kernel, record.get(Field::hKernel)});
  if (kernel == held_.end()) return;
  Object::Argument& argument = kernel->second->arguments[record.get(Field::argIndex)];
  argument.call.assign(call.buffer().begin(), call.buffer().end());
  argument.original = original;
  argument.object.reset();
  if (const Handle handle = record.get(Field::hArgValue)) {
    argument.object = find(handle_type_of(*record.table().find(Field::hArgValue)), handle);
  }
}

void Ledger::name_variable(const Call& call) {
  const Record record = call.record();
  const bool by_address = record.has(Field::pGlobalVariableName);
  if (!by_address && !record.has(Field::name)) return;
  const ObjectPointer program = find(HandleType::program, record.get(Field::hProgram));
  if (!program) return;
  std::uint64_t& size =
      program->variables
          .sizes[std::string(record.text(by_address ? Field::pGlobalVariableName : Field::name))];
  size = std::max(size, by_address ? call.forwarded.pointee(Field::pGlobalVariableSizeRet)
                                   : record.get(Field::offset) + record.get(Field::count));
  if (const Object* context = program->made_from(HandleType::context); by_address && context) {
    program->variables.places.insert({context->handle, record.get(Field::hDevice)});
  }
}

std::vector<Object*> Ledger::programs_of(HandleType type, Handle handle) const {
  const ObjectPointer object = find(type, handle);
  if (!object) return {};
  if (type == HandleType::program) return {object.get()};
  std::vector<Object*> programs;
  const auto add_program = [&](const ObjectPointer& kernel) {
    if (kernel->type != HandleType::kernel) return;
    if (Object* program = kernel->made_from(HandleType::program)) programs.push_back(program);
  };
  add_program(object);
  for_each_need(*object, add_program);
  return programs;
}

std::vector<Object*> Ledger::objects() const {
  std::set<Object*> seen;
  std::vector<Object*> found;
  const auto add = [&](const ObjectPointer& object) {
    if (seen.insert(object.get()).second) found.push_back(object.get());
  };
  for (const auto& [key, object] : held_) add(object);
  for (const auto& [key, step] : settings_) std::ranges::for_each(step.needs, add);
  for (const Usm* usm : allocations()) {
    add(usm->context.lock());
    std::ranges::for_each(usm->step.needs, add);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (std::size_t next = 0; next < found.size(); ++next) for_each_need(*found[next], add);
  std::ranges::sort(found, {}, [](const Object* object) { return object->steps.front().order; });
  return found;
}

std::vector<const Ledger::Usm*> Ledger::allocations() const {
  std::vector<const Usm*> live;
  for (const auto& [address, usm] : allocations_) {
    if (usm.allocation->is_live && !usm.context.expired()) live.push_back(&usm);
  }
  std::ranges::sort(live, {}, [](const Usm* usm) { return usm->step.order; });
  return live;
}

void Ledger::clear() {
  held_.clear();
  released_.clear();
  allocations_.clear();
  settings_.clear();
}

}  // namespace urr::capture
