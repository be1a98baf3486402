#include "replay/executor.hpp"

#include "replay/graphs.hpp"
#include "replay/lifetimes.hpp"
#include "replay/programs.hpp"
#include "replay/queues.hpp"
#include "replay/saver.hpp"
#include "replay/usm.hpp"
#include "support/text.hpp"
#include "trace/read_ahead.hpp"

namespace urr::replay {
namespace {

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
    board.stop_at(command.call, Verdict::partial, format("the trace is damaged: {}", error.what()));
  } catch (const SaveFailure& error) {
    board.failed_to_save = true;
    board.stop.reset();
    board.stop_at(command.call, Verdict::unsupported, error.what());
  } catch (const BackendFailure& error) {
    board.stop_at(command.call, Verdict::crashed, subject + error.what());
  } catch (const std::bad_alloc&) {
    board.stop_at(command.call, Verdict::unsupported, subject + "this machine lacks the memory");
  } catch (const std::exception& error) {
    board.stop_at(command.call, Verdict::unsupported, subject + error.what());
  }
}

class Executor {
 public:
  Executor(trace::Reader& reader, const Options& options, Board& board, Peers peers)
      : context_(reader, options, board), board_(&board) {
    const DeviceChoice& choice = context_.choice;
    std::string devices;
    for (const Device& device : choice.devices) {
      const std::string name = format("{} ({})", device.selector(), device.about.name);
      if (devices.find(name) == std::string::npos) devices += (devices.empty() ? "" : ", ") + name;
    }
    board.adapter.set(choice.backend.adapter);
    board.device.set(devices);

    board.driver.set(format("{} {}", choice.fallback.about.platform, choice.fallback.about.driver));
    board.runtime.set(format("UR of oneAPI {}", context_.release.name));
    if (reader.summary().atomics) {
      board.add_caveat(CallId::none,
                       "kernels use atomics, so their results may vary from run to run");
    }
    if (reader.summary().inspects_addresses) {
      board.add_caveat(CallId::none,
                       "kernels use pointers held in memory; one to malloc's memory, or a number "
                       "taken for one, would fail like this (see --list-relocations)");
    }
    if (const fb::Process* process = reader.summary().process();
        process != nullptr && process->rank() >= 0 && process->ranks() != 1) {
      board.add_caveat(CallId::none,
                       "this is one rank of a job; what a GPU-aware MPI wrote into device memory "
                       "without UR was not recorded");
    }
    if (context_.fill < 0) {
      board.add_caveat(CallId::none,
                       "new memory is not filled, so bytes that nothing writes may differ");
    }
    if (peers.reference) feed_.emplace(std::move(peers.reference), board);
    if (peers.follower || !options.save.empty()) {
      commands_.plain_queues.turn_off();
      saver_.emplace(context_, commands_, outputs_,
                     peers.follower ? send_to_follower(std::move(peers.follower), board)
                                    : save_to_file(reader, options.save, board));
    }
  }

  void run() {
    trace::Reader& reader = context_.reader;
    trace::ReadAhead cursor(reader, [&](auto records) { transfers_.foresee(records); });
    board_->started = now();
    if (feed_) {
      follow_reference(cursor);
    } else {
      while (const Call* record = cursor.next()) {
        commands_.events.foresee(cursor.upcoming());
        act(*record);
      }
    }
    board_->function = Function::none;
    const std::string cut = cursor.damage().empty() ? reader.incompleteness() : cursor.damage();
    if (const auto stuck = commands_.drain()) {
      board_->add_unchecked(stuck->call, 0,
                            "this command was still running where the trace ends, and does not "
                            "finish at replay either: it hangs, or waits for the host");
    }
    board_->wall_nanoseconds = now() - board_->started;
    if (!cut.empty()) {
      board_->stop_at(board_->issuing.call, Verdict::partial,
                      format("the trace ends here: {}", cut));
    }
  }

  /// However far replay came.
  void finish_saving() {
    if (saver_) saver_->finish();
  }

 private:
  void act(const Call& record) {
    board_->step();
    if (saver_) saver_->before(record);
    if (record.arguments) {
      replay(record);
    } else {
      apply(trace::note_in(record.buffer), record.buffer);
    }
    if (saver_) saver_->after(record);
    ++context_.records;
  }

  void follow_reference(trace::ReadAhead& cursor) {
    using Step = ReferenceFeed::Step;
    for (Step step = feed_->next(); step != Step::end; step = feed_->next()) {
      if (step == Step::add) {
        board_->step();
        context_.sent_data = feed_->take_data();
        apply(trace::note_in(feed_->note()), feed_->note());
        context_.sent_data.reset();
      } else if (const Call* record = cursor.next(); record != nullptr && step == Step::keep) {
        act(*record);
      } else {
        ++context_.records;
      }
    }
    board_->lost_reference = cursor.next() != nullptr;
    if (board_->lost_reference) {
      board_->stop_at(board_->issuing.call, Verdict::unsupported,
                      "the reference device stopped here");
    }
  }

  /// Another device or driver may round differently.
  void compare_devices(const fb::Process& process) {
    const std::vector<Device>& devices = context_.choice.devices;
    std::vector<const fb::Device*> sources = context_.reader.summary().devices();
    if (const fb::Device* reference = process.results_from()) {
      sources.assign(devices.size(), reference);
      board_->reference.set(trace::text_of(reference->name()));
    }
    board_->is_reference_device = true;
    for (std::size_t index = 0; index < std::min(sources.size(), devices.size()); ++index) {
      const bool is_same_kind = trace::text_of(sources[index]->name()) == devices[index].about.name;
      if (is_same_kind && trace::text_of(sources[index]->driver()) == devices[index].about.driver)
        continue;
      board_->is_reference_device = false;
      if (context_.options.tolerance) continue;
      board_->tolerance_because.set(
          format("the expected results come from another {}", is_same_kind ? "driver" : "device"));
    }
  }

  void apply(const fb::Note& note, Bytes buffer) {
    switch (note.body_type()) {
      case fb::Body::Device: return queues_.add_device(*note.body_as_Device());
      case fb::Body::Kernel:
        lifetimes_.require(HandleType::kernel, note.body_as_Kernel()->handle());
        programs_.check_sub_group_size(*note.body_as_Kernel());
        return kernels_.describe(*note.body_as_Kernel());
      case fb::Body::Translation: return programs_.add_translation(*note.body_as_Translation());
      case fb::Body::Input: return inputs_.add(buffer);
      case fb::Body::Completed: return commands_.complete(*note.body_as_Completed());
      case fb::Body::Change: return host_usm_.apply(*note.body_as_Change());
      case fb::Body::Download: return transfers_.check_download(*note.body_as_Download());
      case fb::Body::Output: return outputs_.check(*note.body_as_Output());
      case fb::Body::Preset: return outputs_.preset(*note.body_as_Preset());
      case fb::Body::Problem: return pass_on(*note.body_as_Problem());
      case fb::Body::Process: return compare_devices(*note.body_as_Process());
      case fb::Body::Clock:
      case fb::Body::Origin:
      case fb::Body::Source:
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
    const Function function = call.function();
    const FunctionInfo& about = info(function);
    board_->issuing = {call.id};
    board_->function = function;
    if (obstacle_ != nullptr && obstacle_->call() == number(call.id)) {
      board_->function = Function::none;
      throw Unsupported("{}", obstacle_->reason()->string_view());
    }
    if (call.stamp.failed()) {
      ++board_->failed_calls;
    } else if (about.function_class == FunctionClass::unreplayable) {
      throw Unsupported("{}", about.reason);
    } else if (about.function_class == FunctionClass::replayed &&
               (call.stamp.result || can_repeat_open(call))) {
      const bool compiles = about.role == Role::build || about.role == Role::create_program ||
                            function == Function::urKernelCreate;
      board_->is_compiling.store(compiles, std::memory_order_relaxed);
      board_->recorded_nanoseconds.store(call.stamp.exit - call.stamp.entry,
                                         std::memory_order_relaxed);
      const std::uint64_t before = compiles ? now() : 0;
      lifetimes_.follow(call);
      dispatch(call, about);
      if (compiles) board_->compile_nanoseconds += now() - before;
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
      case Role::barrier:
      case Role::host_task: return queues_.order(call);
      case Role::create_graph: return graphs_.create(call);
      case Role::append: return graphs_.append(call);
      case Role::close_graph: return graphs_.finalize(call);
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
      case Function::urKernelSetSpecializationConstants:
        if (kernels_.set_constants(call)) programs_.outdate_translations(call);
        return;
      case Function::urKernelSetExecInfo: return kernels_.set_execution_info(call);
      case Function::urCommandBufferUpdateKernelLaunchExp: return graphs_.update(call);
      default: return context_.repeat(call);
    }
  }

  /// Retains and releases.
  void count(const Call& call, const FunctionInfo& about) {
    const Field field = about.retains != Field::none ? about.retains : about.releases;
    const auto type = static_cast<HandleType>(about.table.find(field)->type.index);
    const Handle recorded = call.arguments.get(field);
    if (type == HandleType::event) {
      Events& events = commands_.events;
      return field == about.retains ? events.retain(recorded) : events.release(recorded);
    }
    Objects& objects = context_.objects;
    const int left =
        field == about.retains ? objects.retain(type, recorded) : objects.release(type, recorded);
    if (left < 0) return;
    const Handle live = objects.resolve(type, recorded);
    if (type == HandleType::exp_command_buffer) {
      if (left == 0) graphs_.forget(recorded);
      return;
    }
    if (left == 0 && type == HandleType::queue) commands_.plain_queues.forget(live);
    if (left == 0 && type == HandleType::context) context_.side_queues.release(live);
    if (live != 0) context_.check(context_.runtime.call(call.function(), {{field, live}}));
    if (left == 0 && type == HandleType::mem) buffers_.forget(live);
  }

  Context context_;
  Board* board_;
  Lifetimes lifetimes_;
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
  Outputs outputs_{context_, commands_, buffers_};
  const fb::Problem* obstacle_ = context_.reader.summary().obstacle();
  std::optional<Saver> saver_;
  std::optional<ReferenceFeed> feed_;
};

}  // namespace

std::shared_ptr<void> execute(trace::Reader& reader, const Options& options, Board& board,
                              Peers peers) {
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const std::exception&) {
      stop_for_exception(board, reader.summary());
    }
  };
  std::shared_ptr<Executor> executor;
  attempt([&] {
    // Loading drivers is as slow as compiling.
    board.is_compiling = true;
    executor = std::make_shared<Executor>(reader, options, board, std::move(peers));
    board.is_compiling = false;
    executor->run();
  });
  if (executor != nullptr) attempt([&] { executor->finish_saving(); });
  board.has_ended = true;
  return executor;
}

}  // namespace urr::replay
