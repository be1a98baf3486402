#include "replay/executor.hpp"

#include "replay/graphs.hpp"
#include "replay/programs.hpp"
#include "replay/queues.hpp"
#include "replay/usm.hpp"
#include "support/text.hpp"
#include "trace/cursor.hpp"

namespace urr::replay {
namespace {

void stop(Board& board, Verdict verdict, CallId call, std::string_view reason) {
  if (board.stop) return;
  board.stop = verdict;
  board.stop_reason.call = call;
  board.stop_reason.text.set(reason);
}

/// Turns the exception being handled into the reason why replay stops.
void stop_for_exception(Board& board, const trace::Summary& summary) {
  const bool was_waiting = board.awaited.call != CallId::none;
  const CommandName command = was_waiting ? board.awaited : board.issuing;
  std::string subject;
  if (!was_waiting && board.function != Function::none)
    subject = format("{}: ", name_of(board.function));
  if (command.kernel != no_kernel) {
    subject += format("kernel \"{}\": ", demangle(summary.kernels[command.kernel].name));
  }
  try {
    throw;
  } catch (const trace::Damaged& error) {
    stop(board, Verdict::partial, command.call, format("the trace is damaged: {}", error.what()));
  } catch (const BackendFailure& error) {
    stop(board, Verdict::crashed, command.call, subject + error.what());
  } catch (const std::bad_alloc&) {
    stop(board, Verdict::unsupported, command.call, subject + "this machine lacks the memory");
  } catch (const std::exception& error) {
    stop(board, Verdict::unsupported, command.call, subject + error.what());
  }
}

class Executor {
 public:
  Executor(trace::Reader& reader, const Options& options, Board& board)
      : context_(reader, options, board), board_(&board) {
    const DeviceChoice& choice = context_.choice;
    std::string devices;
    for (const Device& device : choice.devices) {
      const std::string name = format("{} ({})", device.selector(), device.about.name);
      if (devices.find(name) == std::string::npos) devices += (devices.empty() ? "" : ", ") + name;
    }
    board.adapter.set(choice.backend.adapter);
    board.device.set(devices);
    board.driver.set(format("{} {}, UR of oneAPI {}", choice.fallback.about.platform,
                            choice.fallback.about.driver, context_.release.name));
    if (reader.summary().atomics) {
      board.add_caveat(CallId::none,
                       "kernels use atomics, so their results may vary from run to run");
    }
    if (reader.summary().inspects_addresses) {
      board.add_caveat(CallId::none,
                       "kernels use pointers held in memory; one to malloc's memory, or a number "
                       "taken for one, would fail like this (see --list-relocations)");
    }
    if (context_.fill < 0) {
      board.add_caveat(CallId::none,
                       "new memory is not filled, so bytes that nothing writes may differ");
    }
  }

  void run() {
    trace::Reader& reader = context_.reader;
    const fb::Problem* obstacle = reader.summary().obstacle();
    trace::Cursor cursor(reader);
    while (cursor.next()) {
      board_->step();
      const Call* call = cursor.call();
      if (call == nullptr) {
        apply(*cursor.note(), cursor.buffer());
      } else if (obstacle != nullptr && obstacle->call() == number(call->id)) {
        return stop(*board_, Verdict::unsupported, call->id, obstacle->reason()->str());
      } else {
        replay(*call);
      }
    }
    board_->function = Function::none;
    const std::string cut = cursor.damage().empty() ? reader.incompleteness() : cursor.damage();
    if (const auto stuck = commands_.drain()) {
      board_->add_unchecked(stuck->call, 0, "this command was still running where the trace ends");
    }
    if (!cut.empty()) {
      stop(*board_, Verdict::partial, board_->issuing.call, format("the trace ends here: {}", cut));
    }
  }

 private:
  void apply(const fb::Note& note, Bytes buffer) {
    switch (note.body_type()) {
      case fb::Body::Device: return queues_.add_device(*note.body_as_Device());
      case fb::Body::Kernel:
        programs_.check_sub_group_size(*note.body_as_Kernel());
        return kernels_.describe(*note.body_as_Kernel());
      case fb::Body::Translation: return programs_.add_translation(*note.body_as_Translation());
      case fb::Body::Input: return inputs_.add(buffer);
      case fb::Body::Completed: return commands_.complete(*note.body_as_Completed());
      case fb::Body::Change: return host_usm_.apply(*note.body_as_Change());
      case fb::Body::Download: return transfers_.check_download(*note.body_as_Download());
      case fb::Body::Output: {
        const fb::Output& output = *note.body_as_Output();
        return output.mem() != 0 ? buffers_.check_output(output) : usm_.check_output(output);
      }
      case fb::Body::Preset: {
        const fb::Preset& preset = *note.body_as_Preset();
        return preset.mem() != 0 ? buffers_.preset(preset) : usm_.preset(preset);
      }
      case fb::Body::Problem: return pass_on(*note.body_as_Problem());
      case fb::Body::Process:
      case fb::Body::Clock:
      case fb::Body::Origin:
      case fb::Body::End: return;
      default: throw Unsupported("a later urr added a note here that this one cannot act on");
    }
  }

  void pass_on(const fb::Problem& problem) {
    const CallId call{problem.call()};
    if (problem.severity() == fb::Severity::caveat) {
      board_->add_caveat(call, problem.reason()->string_view());
    } else {
      board_->add_unchecked(call, problem.bytes(), problem.reason()->string_view());
    }
  }

  /// A call that never returned is issued too, since it may be what the program died in. But
  /// what it would have read from host memory, or put out, was never recorded.
  bool can_repeat_open(const Call& call) {
    const FunctionInfo& about = info(call.function());
    switch (about.role) {
      case Role::launch:
      case Role::build:
      case Role::set_argument: return true;
      case Role::transfer:
        return (transfers_.operands_of(call.arguments).host.reads - inputs_.covered(call)).empty();
      default: return call.function() == Function::urKernelCreate;
    }
  }

  void replay(const Call& call) {
    const FunctionInfo& about = info(call.function());
    board_->issuing = {call.id};
    board_->function = call.function();
    if (call.stamp.failed()) {
      ++board_->failed_calls;
    } else if (about.function_class == FunctionClass::unreplayable) {
      throw Unsupported("{}", about.reason);
    } else if (about.function_class == FunctionClass::replayed &&
               (call.stamp.result || can_repeat_open(call))) {
      const bool compiles = about.role == Role::build || about.role == Role::create_program ||
                            call.function() == Function::urKernelCreate;
      board_->is_compiling.store(compiles, std::memory_order_relaxed);
      board_->recorded_nanoseconds.store(call.stamp.exit - call.stamp.entry,
                                         std::memory_order_relaxed);
      dispatch(call, about);
      board_->is_compiling.store(false, std::memory_order_relaxed);
      ++board_->calls_replayed;
    }
    inputs_.discard(call);
  }

  void dispatch(const Call& call, const FunctionInfo& about) {
    if (about.retains != Field::none || about.releases != Field::none) return count(call, about);
    switch (about.role) {
      case Role::pool: return usm_.manage_pool(call);
      case Role::allocate: return usm_.allocate(call);
      case Role::free: return usm_.free(call);
      case Role::create_memory: return buffers_.create(call);
      case Role::create_program: return programs_.create(call);
      case Role::build: return programs_.build(call);
      case Role::set_argument: return kernels_.set_argument(call);
      case Role::launch: return kernels_.launch(call);
      case Role::transfer: return transfers_.transfer(call);
      case Role::hint: return transfers_.hint(call);
      case Role::map: return buffers_.map(call);
      case Role::unmap: return buffers_.unmap(call);
      case Role::marker:
      case Role::barrier: return queues_.order(call);
      case Role::append: return graphs_.append(call);
      case Role::run_graph: return graphs_.run(call);
      default: break;
    }
    switch (call.function()) {
      case Function::urDevicePartition: return queues_.partition_device(call);
      case Function::urContextCreate: return queues_.create_context(call);
      case Function::urQueueCreate: return queues_.create_queue(call);
      case Function::urQueueFlush:
      case Function::urQueueFinish: return queues_.finish(call);
      case Function::urMemBufferPartition: return buffers_.partition(call);
      case Function::urProgramGetGlobalVariablePointer: return usm_.find_device_global(call);
      case Function::urKernelCreate: return kernels_.create(call);
      case Function::urProgramSetSpecializationConstants:
      case Function::urKernelSetSpecializationConstants: return kernels_.set_constants(call);
      case Function::urKernelSetExecInfo: return kernels_.set_execution_info(call);
      case Function::urCommandBufferCreateExp: return graphs_.create(call);
      case Function::urCommandBufferFinalizeExp: return graphs_.finalize(call);
      case Function::urCommandBufferUpdateKernelLaunchExp: return graphs_.update(call);
      default: return context_.repeat(call);
    }
  }

  /// Retains and releases.
  void count(const Call& call, const FunctionInfo& about) {
    const Field field = about.retains != Field::none ? about.retains : about.releases;
    const auto type = static_cast<HandleType>(about.table.find(field)->type.index);
    if (type == HandleType::event) return;  // Commands holds those.
    const Handle recorded = call.arguments.get(field);
    Objects& objects = context_.objects;
    const int left =
        field == about.retains ? objects.retain(type, recorded) : objects.release(type, recorded);
    if (left < 0) return;
    const Handle live = objects.resolve(type, recorded);
    if (type == HandleType::exp_command_buffer) {
      if (left == 0) graphs_.forget(recorded);
      return;
    }
    if (left == 0 && type == HandleType::context) context_.side_queues.release(live);
    if (live != 0) context_.check(context_.runtime.call(call.function(), {{field, live}}));
    if (left == 0 && type == HandleType::mem) buffers_.forget(live);
  }

  Context context_;
  Board* board_;
  Commands commands_{context_};
  Inputs inputs_{context_, commands_};
  Queues queues_{context_, commands_};
  HostUsm host_usm_{context_, commands_};
  Usm usm_{context_, commands_, host_usm_};
  Buffers buffers_{context_, commands_, inputs_};
  Transfers transfers_{context_, commands_, inputs_, buffers_};
  Programs programs_{context_};
  Kernels kernels_{context_, commands_};
  Graphs graphs_{context_, commands_, inputs_, buffers_, transfers_, kernels_};
};

}  // namespace

void execute(trace::Reader& reader, const Options& options, Board& board) {
  try {
    // Loading drivers is as slow as compiling.
    board.is_compiling = true;
    // Never destroyed: commands may still be running on the memory that it owns.
    static auto* const executor = new Executor(reader, options, board);
    board.is_compiling = false;
    executor->run();
  } catch (const std::exception&) {
    stop_for_exception(board, reader.summary());
  }
  board.has_ended = true;
}

}  // namespace urr::replay
