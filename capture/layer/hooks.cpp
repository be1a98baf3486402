#include "capture/layer/hooks.hpp"

#include "support/format.hpp"

namespace urr::capture {
namespace {

bool asks_if_empty(const Call& call) {
  return call.function == Function::urQueueGetInfo &&
         call.given.get(Field::propName) == ur::queue_info::empty;
}

void adopt_program(Session& session, const Call& call) {
  const Native& given = call.given;
  Kernels::Facts facts;
  if (given.get(Field::pIL) != 0) {
    facts = Kernels::read_facts({pointer_to(given.get(Field::pIL)), given.get(Field::length)});
  }
  const std::lock_guard lock(session.mutex);
  session.kernels.add_program(given.pointee(Field::phProgram), std::move(facts));
}

void adopt_kernel(Session& session, Call& call) {
  const Handle program = call.given.get(Field::hProgram);
  const Handle kernel = call.given.pointee(Field::phKernel);
  const std::string name(call.record().text(Field::pKernelName));
  std::unique_lock lock(session.mutex);
  const auto facts = session.kernels.add_kernel(kernel, program, name).facts;
  lock.unlock();
  call.place();
  announce_kernel(session.journal, session.runtime, program, kernel, *facts);
}

void adopt_node(Session& session, Call& call) {
  const bool has_events =
      call.given.get(Field::numEventsInWaitList) != 0 || call.given.get(Field::phEvent) != 0;
  if (has_events && call.about.capture_twin == Function::none) {
    session.journal.problem(fb::Severity::unreplayable, call.place(),
                            format("{}: {}", call.about.table.name,
                                   info(Function::urCommandBufferUpdateWaitEventsExp).reason));
  }
  const std::lock_guard lock(session.mutex);
  session.graphs.append(call);
}

void adopt_sub_devices(Session& session, Call& call) {
  call.place();
  const std::lock_guard lock(session.mutex);
  session.devices.add_sub_devices(call.given.get(Field::hDevice),
                                  call.record().array(Field::phSubDevices));
}

void limit_work_groups(const Session& session, const Call& call) {
  const std::uint64_t limit = session.settings.max_work_group_size;
  if (limit == 0) return;
  const std::uint64_t question = call.given.get(Field::propName);
  const bool asks = call.function == Function::urKernelGetGroupInfo
                        ? question == ur::kernel_group_info::work_group_size
                        : question == ur::device_info::max_work_group_size ||
                              question == ur::device_info::max_work_item_sizes;
  auto* sizes = pointer_to<std::uint64_t>(call.given.get(Field::pPropValue));
  if (!asks || sizes == nullptr) return;
  const std::uint64_t most = question == ur::device_info::max_work_item_sizes ? 3 : 1;
  for (std::uint64_t& size :
       std::span(sizes, std::min(most, call.given.get(Field::propSize) / 8))) {
    size = std::min(size, limit);
  }
}

/// The hooks that only update the session's tables.
void note_success(Session& session, const Call& call, CallId last_command) {
  const Record record = call.record();
  const auto locked = [&]() { return std::unique_lock(session.mutex); };
  switch (call.function) {
    case Function::urContextCreate: {
      const auto lock = locked();
      return session.devices.add_context(call.given.pointee(Field::phContext),
                                         record.array(Field::phDevices));
    }
    case Function::urProgramLink:
    case Function::urProgramLinkExp: {
      const auto lock = locked();
      return session.kernels.link(call.given.pointee(Field::phProgram),
                                  record.array(Field::phPrograms));
    }
    case Function::urProgramSetSpecializationConstants:
    case Function::urKernelSetSpecializationConstants: {
      const auto lock = locked();
      for (const Record& constant : record.children(Field::pSpecConstants)) {
        session.memory.mark_escapes(constant.array<std::byte>(Field::pValue));
      }
      return;
    }
    case Function::urQueueRetain: {
      const auto lock = locked();
      ++session.commands.queue(record.get(Field::hQueue))->references;
      return;
    }
    case Function::urQueueFinish: {
      const auto lock = locked();
      return session.commands.finish_queue(record.get(Field::hQueue), last_command);
    }
    case Function::urEventWait: {
      const auto lock = locked();
      return session.commands.finish_events(record.array(Field::phEventWaitList));
    }
    case Function::urDeviceWaitExp: {
      const auto lock = locked();
      return session.commands.poll_device(record.get(Field::hDevice));
    }
    case Function::urCommandBufferUpdateKernelLaunchExp: {
      const auto lock = locked();
      return session.graphs.update(record);
    }
    default: return;
  }
}

}  // namespace

void Hooks::before() {
  Session& session = *session_;
  Call& call = *call_;
  const Role role = call.about.role;
  if (session.native_buffers.has_doubts()) {
    const std::lock_guard lock(session.mutex);
    session.native_buffers.settle(call);
  }
  if (call.is_lost_to_capture) return;
  if (role == Role::host_task && session.records_data) host_task_.emplace(session, call);
  if (role == Role::allocate) enlarge_allocation(session, call);
  if (role == Role::free) freed_ = forget_allocation(session, call);
  if (call.about.is_command()) {
    submission_.emplace(session, call);
    return;
  }
  if (call.function == Function::urQueueFinish || asks_if_empty(call)) {
    const std::lock_guard lock(session.mutex);
    auto& pending = session.commands.queue(call.given.get(Field::hQueue))->pending;
    if (!pending.empty()) last_command_ = pending.back().call;
  }
  switch (call.function) {
    case Function::urQueueCreate: return turn_on_profiling(session, call);
    case Function::urQueueRelease: return before_queue_release(session, call);
    case Function::urEventSetCallback: return wrap_event_callback(session, call);
    case Function::urProgramGetGlobalVariablePointer:
      if (call.given.get(Field::pGlobalVariableSizeRet) != 0) return;
      return call.forwarded.set({Field::pGlobalVariableSizeRet, &call.substitute_output});
    case Function::urContextRelease:
      session.side_queues.release(call.given.get(Field::hContext));
      [[fallthrough]];
    case Function::urAdapterRelease: {
      const std::lock_guard lock(session.mutex);
      return session.commands.poll_all();
    }
    default: return;
  }
}

void Hooks::after() {
  Call& call = *call_;
  if (call.succeeded() && session_->capture.follows(call.function)) {
    const std::lock_guard lock(session_->mutex);
    session_->capture.after(call);
  }
  if (call.is_lost_to_capture) {
    if (!call.succeeded()) return;
    session_->journal.problem(
        fb::Severity::unreplayable, call.place(),
        format("{}: urr cannot follow this in a captured graph", call.about.table.name));
  } else if (submission_) {
    submission_->finish();
    submission_.reset();
    if (host_task_ && call.succeeded()) host_task_->await();
    host_task_.reset();
  } else if (call.about.role == Role::allocate) {
    adopt_allocation(*session_, call,
                     {call.given.get(Field::hContext), call.given.get(Field::hDevice)});
  } else if (call.succeeded()) {
    after_success();
  }
}

void Hooks::after_success() {
  Session& session = *session_;
  Call& call = *call_;
  const bool is_unreplayable = call.about.function_class == FunctionClass::unreplayable;
  if (is_unreplayable || call.about.role == Role::native_access) {
    const std::string_view reason =
        is_unreplayable ? call.about.reason : "the program may use the native API unseen";
    return session.journal.problem(
        is_unreplayable ? fb::Severity::unreplayable : fb::Severity::caveat, call.place(),
        format("{}: {}", call.about.table.name, reason));
  }
  switch (call.about.role) {
    case Role::set_argument: {
      const std::lock_guard lock(session.mutex);
      return session.kernels.set_argument(call.record());
    }
    case Role::free: {
      const std::lock_guard lock(session.mutex);
      if (freed_) session.commands.poll_users(*freed_);
      return;
    }
    case Role::create_memory: return adopt_mem(session, call);
    case Role::create_program: return adopt_program(session, call);
    case Role::create_graph: {
      const std::lock_guard lock(session.mutex);
      return session.graphs.add(call.given.pointee(Field::phCommandBuffer));
    }
    case Role::append: return adopt_node(session, call);
    default: break;
  }
  switch (call.function) {
    case Function::urDeviceGetInfo:
    case Function::urKernelGetGroupInfo: return limit_work_groups(session, call);
    case Function::urMemGetNativeHandle: {
      const std::lock_guard lock(session.mutex);
      return session.native_buffers.hand_out(call);
    }
    case Function::urDevicePartition: return adopt_sub_devices(session, call);
    case Function::urMemBufferPartition: return adopt_mem(session, call);
    case Function::urUSMGetMemAllocInfo: return hide_enlargement(session, call);
    case Function::urProgramGetGlobalVariablePointer: return adopt_device_global(session, call);
    case Function::urKernelCreate: return adopt_kernel(session, call);
    case Function::urQueueCreate: return adopt_queue(session, call);
    case Function::urQueueGetInfo: return after_queue_query(session, call, last_command_);
    case Function::urEventGetInfo: return after_event_query(session, call);
    case Function::urEventGetProfilingInfo: return after_profiling_query(session, call);
    default: return note_success(session, call, last_command_);
  }
}

}  // namespace urr::capture
