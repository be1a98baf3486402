#include "replay/buffers.hpp"

#include <algorithm>

#include "replay/bounds.hpp"
#include "support/text.hpp"

namespace urr::replay {

std::string Buffers::Mem::description() const {
  return format("the {} from call {} ({})", shape.is_image ? "image" : "buffer", made_by,
                byte_count(shape.bytes()));
}

void Buffers::create(const Call& call) {
  const Record& arguments = call.arguments;
  check_new_mem(arguments);
  const Invocation invocation(context_->release, call.function(), arguments, context_->objects);
  const Handle context = invocation.get(Field::hContext);
  const auto& devices = context_->context_devices[context];
  Mem mem{call.id, shape_of(arguments), {context, devices.empty() ? 0 : devices.front()}};

  const Box host = initial_contents(arguments);
  const Ranges contents = host.ranges();
  if (!contents.empty()) {
    // A driver may take the padding after the last row too.
    const Range span{host.start, contents.hull().end + std::max(host.row_pitch, host.slice_pitch) *
                                                           (mem.shape.is_image ? 1 : 0)};
    mem.storage = std::make_shared<Staging>(Ranges(span));
    inputs_->deliver(call, contents, *mem.storage);
    const Native holder =
        mem.shape.is_image ? Native(invocation) : invocation.child(Field::pProperties);
    holder.set({Field::pHost, mem.storage->at(span)});
  }
  context_->check(context_->issue(invocation));
  context_->objects.bind_outputs(arguments, invocation);

  const Handle live = invocation.pointee(Field::phBuffer) | invocation.pointee(Field::phMem);
  if (contents.empty() && context_->fill >= 0 &&
      (!commands_->device_is_free() ||
       context_->side_queues.fill(mem.place, live, mem.shape,
                                  static_cast<std::byte>(context_->fill)) != ur::result::success)) {
    context_->note_unfilled(call.id);
  }
  if ((arguments.get(Field::flags) & ur::mem_flag::use_host_pointer) == 0) mem.storage.reset();
  forget(live);
  mems_[live] = std::move(mem);
}

void Buffers::partition(const Call& call) {
  const Mem& parent = find(call.arguments.get(Field::hBuffer));
  Mem mem{call.id, shape_of(call.arguments), parent.place, parent.storage};
  check_inside(call.arguments.child(Field::pRegion).get(Field::origin), mem.shape.bytes(), parent);
  context_->repeat(call);
  find(call.arguments.get(Field::phMem)) = std::move(mem);
}

void Buffers::forget(Handle live) {
  const auto found = mems_.find(live);
  if (found == mems_.end()) return;
  if (found->second.storage) commands_->keep_while_in_use(found->second.storage);
  mems_.erase(found);
}

std::shared_ptr<void> Buffers::hold(Handle live) {
  using Held = std::pair<std::shared_ptr<Staging>, std::shared_ptr<void>>;
  return std::make_shared<Held>(
      mems_[live].storage,
      context_->hold(Function::urMemRetain, Function::urMemRelease, {Field::hMem, live}));
}

void Buffers::map(const Call& call) {
  const Record& arguments = call.arguments;
  Mem& mem = find(arguments.get(Field::hBuffer));
  const Range part{arguments.get(Field::offset),
                   arguments.get(Field::offset) + arguments.get(Field::size)};
  check_inside(part.begin, part.size(), mem);
  const Invocation invocation(context_->release, call.function(), arguments, context_->objects);
  Command command{.time = &context_->board.transfers};
  context_->check(commands_->enqueue(invocation, command));

  const Range recorded{arguments.get(Field::ppRetMap),
                       arguments.get(Field::ppRetMap) + part.size()};
  // The map's results may be compared after the program has released the buffer.
  const std::shared_ptr<Staging> mapped(
      new Staging(recorded, invocation.pointee(Field::ppRetMap)),
      [held = hold(invocation.get(Field::hBuffer))](Staging* staging) { delete staging; });
  command.host = {.staging = mapped,
                  .writes = recorded,
                  .source = mem.description(),
                  .start = recorded.begin - part.begin};
  mem.maps.emplace_back(recorded, command.host.staging);
  commands_->add(call, std::move(command));
}

void Buffers::unmap(const Call& call) {
  auto& maps = find(call.arguments.get(Field::hMem)).maps;
  const Address address = call.arguments.get(Field::pMappedPtr);
  const auto is_it = [&](const auto& map) { return map.first.begin == address; };
  const auto last = std::ranges::find_if(maps.rbegin(), maps.rend(), is_it);
  if (last == maps.rend()) throw Unsupported("it unmaps memory that no recorded call mapped");

  // Where the recording had two maps at one address, replay may have them apart.
  const Ranges written = inputs_->covered(call);
  for (const auto& map : maps) {
    if (is_it(map) && map.first.contains(written.hull()))
      inputs_->deliver(call, written, *map.second);
  }
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  invocation.set({Field::pMappedPtr, last->second->at({address, address})});
  last->second->revoke();
  maps.erase(std::next(last).base());
  Command command{.time = &context_->board.transfers};
  context_->check(commands_->enqueue(invocation, command));
  commands_->add(call, std::move(command));
}

}  // namespace urr::replay
