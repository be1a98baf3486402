#include "analysis/dependencies.hpp"

#include <array>
#include <utility>

namespace urr::analysis {

using namespace schema;

namespace {

bool answers(const Record& query, std::uint32_t property) {
  return query.get(Field::propName) == property && query.count(Field::pPropValue) != 0;
}

}  // namespace

bool is_queued(Function function) {
  static const auto queued = [] {
    std::array<bool, function_count> flags{};
    for (unsigned index = 1; index < function_count; ++index) {
      const FunctionInfo& about = info(static_cast<Function>(index));
      flags[index] = about.role != Role::append && about.table.find(Field::hQueue) != nullptr &&
                     about.table.find(Field::phEvent) != nullptr;
    }
    return flags;
  }();
  return queued[static_cast<unsigned>(function)];
}

const Step* Dependencies::add(const trace::Call& call) {
  if (call.stamp.failed()) return nullptr;
  const Record& record = call.arguments;
  const Function function = call.function();
  if (is_queued(function)) {
    add_command(call);
    return &step_;
  }
  if (!call.stamp.result) return nullptr;

  switch (function) {
    case Function::urEventWait: add_wait(call, record.array(Field::phEventWaitList), 0); break;
    case Function::urQueueFinish: add_wait(call, {}, record.get(Field::hQueue)); break;
    case Function::urEventGetInfo:
      if (!answers(record, ur::event_info::command_execution_status) ||
          record.get(Field::pPropValue) != ur::event_status::complete) {
        return nullptr;
      }
      add_wait(call, std::array{record.get(Field::hEvent)}, 0);
      break;
    case Function::urQueueGetInfo:
      if (!answers(record, ur::queue_info::empty) || record.get(Field::pPropValue) == 0) {
        return nullptr;
      }
      add_wait(call, {}, record.get(Field::hQueue));
      break;
    case Function::urQueueCreate:
    case Function::urQueueCreateWithNativeHandle: {
      Queue& queue = queues_[record.get(Field::phQueue)];
      while (!queue.open.empty()) close(queue.open.back());
      hold(queue.barrier, none);
      hold(queue.wait, none);
      queue.in_order = (record.child(Field::pProperties).get(Field::flags) &
                        ur::queue_flag::out_of_order_exec_mode_enable) == 0;
      return nullptr;
    }
    case Function::urEventCreateWithNativeHandle:
      hold(events_.try_emplace(record.get(Field::phEvent), none).first->second, none);
      return nullptr;
    case Function::urCommandBufferCreateExp:
      hold(last_runs_.try_emplace(record.get(Field::phCommandBuffer), none).first->second, none);
      return nullptr;
    default: return nullptr;
  }
  return &step_;
}

std::optional<std::uint32_t> Dependencies::slot_of(Handle event) const {
  const auto found = events_.find(event);
  if (found == events_.end() || found->second == none) return std::nullopt;
  return found->second;
}

void Dependencies::add_command(const trace::Call& call) {
  const Record& record = call.arguments;
  const Function function = call.function();
  const FunctionInfo& about = info(function);
  begin(call, record.get(Field::hQueue));
  step_.is_command = true;
  step_.blocks = about.blocking != Field::none && record.get(about.blocking) != 0;
  Queue& queue = queues_[step_.queue];
  step_.is_in_order = queue.in_order;
  step_.previous.reset();
  if (queue.in_order && !queue.open.empty()) step_.previous = queue.open.back();

  const auto wait_list = record.array(Field::phEventWaitList);
  for (const Handle event : wait_list) {
    const Slot slot = slot_of(event).value_or(none);
    follow(slot, Link::event);
    if (slot != none && nodes_[slot].open_in == &queue) close(slot);
  }
  const bool is_marker =
      about.role == Role::marker && function != Function::urEnqueueTimestampRecordingExp;
  if (queue.in_order || (wait_list.empty() && (is_marker || about.role == Role::barrier))) {
    follow_all(queue);
  }
  follow(queue.barrier, Link::barrier);
  if (about.role == Role::barrier && !queue.in_order) hold(queue.barrier, step_.slot);
  if (about.role == Role::run_graph) {
    Slot& last = last_runs_.try_emplace(record.get(Field::hCommandBuffer), none).first->second;
    follow(last, Link::command_buffer);
    hold(last, step_.slot);
  }

  Node& node = nodes_[step_.slot];
  node.open_in = &queue;
  node.position = queue.open.size();
  ++node.references;
  queue.open.push_back(step_.slot);
  if (const Handle event = record.get(Field::phEvent)) {
    hold(events_.try_emplace(event, none).first->second, step_.slot);
  }
  end(call);
}

void Dependencies::add_wait(const trace::Call& call, std::span<const Handle> events, Handle queue) {
  begin(call, queue);
  step_.is_command = false;
  step_.blocks = true;
  for (const Handle event : events) {
    const Slot slot = slot_of(event).value_or(none);
    follow(slot, Link::event);
    Queue* open_in = slot != none ? nodes_[slot].open_in : nullptr;
    if (open_in == nullptr || open_in->in_order) continue;
    close(slot);
    hold(open_in->wait, step_.slot);
  }
  if (queue != 0) {
    Queue& finished = queues_[queue];
    if (!finished.in_order) {
      follow_all(finished);
      hold(finished.wait, step_.slot);
    } else if (!finished.open.empty()) {
      follow(finished.open.back(), Link::queue);
    }
  }
  end(call);
}

void Dependencies::begin(const trace::Call& call, Handle queue) {
  if (free_slots_.empty()) {
    free_slots_.push_back(nodes_.size());
    nodes_.emplace_back();
  }
  step_.call = call.id;
  step_.slot = free_slots_.back();
  step_.queue = queue;
  step_.after.clear();
  free_slots_.pop_back();
  nodes_[step_.slot] = {.call = call.id, .listed_by = call.id, .references = 1};
}

void Dependencies::end(const trace::Call& call) {
  Slot& last = last_waits_.try_emplace(call.stamp.thread, none).first->second;
  follow(last, Link::host);
  if (step_.blocks) hold(last, step_.slot);
  release(step_.slot);
}

void Dependencies::follow(Slot slot, Link link) {
  if (slot == none || std::exchange(nodes_[slot].listed_by, step_.call) == step_.call) return;
  step_.after.push_back({nodes_[slot].call, slot, link});
}

void Dependencies::follow_all(Queue& queue) {
  for (const Slot slot : queue.open) {
    follow(slot, Link::queue);
    nodes_[slot].open_in = nullptr;
    release(slot);
  }
  queue.open.clear();
  follow(queue.wait, Link::host);
}

void Dependencies::close(Slot slot) {
  std::vector<Slot>& open = std::exchange(nodes_[slot].open_in, nullptr)->open;
  const std::uint32_t position = nodes_[slot].position;
  open[position] = open.back();
  nodes_[open[position]].position = position;
  open.pop_back();
  release(slot);
}

void Dependencies::hold(Slot& holder, Slot slot) {
  if (slot != none) ++nodes_[slot].references;
  if (holder != none) release(holder);
  holder = slot;
}

void Dependencies::release(Slot slot) {
  if (--nodes_[slot].references == 0) free_slots_.push_back(slot);
}

}  // namespace urr::analysis
