#include "capture/layer/recording_window.hpp"

#include "capture/layer/margins.hpp"
#include "capture/layer/snapshot.hpp"
#include "runtime/events.hpp"
#include "runtime/waiting.hpp"
#include "support/error.hpp"
#include "support/kernel_names.hpp"
#include "support/text.hpp"

namespace urr::capture {
namespace {

thread_local WindowPass* current = nullptr;

bool is_launch(const FunctionInfo& about) {
  return about.role == Role::launch || about.role == Role::run_graph;
}

bool counts_references(const FunctionInfo& about) {
  return about.retains != Field::none || about.releases != Field::none;
}

/// The queries whose answers would show what the layer changed earlier.
bool is_corrected(Function function, const Native& given) {
  switch (function) {
    case Function::urUSMGetMemAllocInfo:
    case Function::urEventGetProfilingInfo: return true;
    case Function::urQueueGetInfo: return given.get(Field::propName) == ur::queue_info::flags;
    case Function::urEventGetInfo:
      return given.get(Field::propName) == ur::event_info::reference_count;
    default: return false;
  }
}

/// The calls that change nothing which a snapshot holds. Some of them may take long.
bool leaves_no_mark(Function function, const Native& given) {
  switch (function) {
    case Function::urEventRetain:
    case Function::urEventRelease:
    case Function::urEventWait:
    case Function::urQueueFinish:
    case Function::urQueueFlush: return true;
    default:
      return info(function).function_class == FunctionClass::query &&
             given.has(Field::pPropValue) && !is_corrected(function, given);
  }
}

}  // namespace

RecordingWindow::RecordingWindow(Session& session)
    : session_(&session),
      phase_(session.settings.window_from[0] != '\0' ? Phase::before : Phase::inside),
      ledger_(session.runtime, session.memory),
      scribe_(session.journal, session.runtime.release()) {
  for (const auto& [end, option, text] :
       {std::tuple(&from_, "--from", session.settings.window_from.data()),
        std::tuple(&to_, "--to", session.settings.window_to.data())}) {
    if (*text != '\0') *end = End{LaunchBound::parse(option, text), format("{} {}", option, text)};
  }
  if (from_) session.records_data = false;
}

bool RecordingWindow::withholds() const {
  return phase_ != Phase::inside || (current != nullptr && current->is_withheld_);
}

void RecordingWindow::withhold(Bytes payload) {
  if (current == nullptr) return;
  std::vector<std::byte>& kept = current->withheld_.payload;
  kept.insert(kept.end(), payload.begin(), payload.end());
}

CallId RecordingWindow::send(Message message, Bytes body) {
  const bool places = (message.flags & Message::placed) != 0;
  if (withholds()) {
    if (message.flags == Message::note && current != nullptr) {
      const fb::Body type = trace::note_in(body).body_type();
      if (type == fb::Body::Kernel || type == fb::Body::Problem) {
        current->withheld_.notes.emplace_back(body);
      }
    }
    return places ? CallId{++withheld_calls_} : CallId::none;
  }
  const std::lock_guard lock(writing_);
  placed_ += places ? 1 : 0;
  next_original_ += places && !is_inserting_ ? 1 : 0;
  return session_->journal.send_unfiltered(message, body);
}

RecordingWindow::Launch RecordingWindow::examine(Function function, const Native& given) {
  Launch launch;
  const auto fits = [](std::optional<End>& end, const std::string& name) {
    if (!end || end->bound.kernel.empty()) return end.has_value();
    const auto [known, is_new] = end->names.try_emplace(name);
    if (is_new) known->second = names_kernel(name, end->bound.kernel);
    return known->second;
  };
  const auto add = [&](const spirv::Kernel& facts) {
    const bool fits_from = fits(from_, facts.name);
    if (launch.kernel == nullptr || (fits_from && !launch.fits_from)) launch.kernel = &facts.name;
    launch.may_wait_for_host |= facts.may_wait_on_memory;
    launch.may_use_variables |= facts.may_use_device_globals;
    launch.fits_from |= fits_from;
    launch.fits_to |= fits(to_, facts.name);
  };
  const std::lock_guard lock(session_->mutex);
  if (info(function).role == Role::launch) {
    add(*session_->kernels.find(given.get(Field::hKernel)).facts);
  } else {
    for (const Graphs::Node& node : session_->graphs.nodes(given.get(Field::hCommandBuffer))) {
      if (node.kernel) add(*node.kernel->facts);
    }
  }
  return launch;
}

void RecordingWindow::count_launch(WindowPass& pass, const Native& given) {
  std::unique_lock lock(counting_);
  if (phase_ == Phase::after) return;
  const Launch launch = examine(pass.function_, given);
  pass.may_wait_for_host_ = launch.may_wait_for_host;
  pass.may_use_variables_ = launch.may_use_variables;
  const auto is_at = [](End& end, bool fits) { return fits && ++end.seen == end.bound.number; };
  if (launch.kernel != nullptr) {
    ++launches_;
    if (phase_ == Phase::before && is_at(*from_, launch.fits_from)) {
      open(pass.thread_, std::string(*launch.kernel));
    }
    const bool is_inside = phase_ == Phase::inside;
    if (to_ && (is_inside || !to_->bound.is_relative) && is_at(*to_, launch.fits_to)) {
      if (!is_inside) {
        tell(format("{} is launch {}, which comes before {}", to_->text, launches_, from_->text));
        phase_ = Phase::after;
        return session_->journal.close("the window is empty");
      }
      pass.closing_ = std::move(lock);
    }
  }
  // While this thread counts, no other can have shut the gate.
  gate_.enter();
  pass.is_through_gate_ = true;
}

/// Before the window the layer has no events, so a marker stands for all of a queue's commands.
void RecordingWindow::mark_end_of(Handle queue) {
  Handle event = 0;
  session_->runtime.call(Function::urEnqueueEventsWait,
                         {{Field::hQueue, queue}, {Field::phEvent, &event}});
  if (event == 0) return;
  const std::lock_guard lock(session_->mutex);
  session_->commands.add(session_->commands.queue(queue),
                         {.call = CallId{++withheld_calls_}, .event = event}, {}, Role::marker);
}

std::string RecordingWindow::settle(std::chrono::milliseconds limit, bool marks_queues) {
  Session& session = *session_;
  const std::string after = format("after {}", duration(std::chrono::nanoseconds(limit).count()));
  std::string failure;
  if (!gate_.shut(limit)) failure = format("another thread was still in a UR call {}", after);

  std::unique_lock lock(session.mutex);
  if (marks_queues && session.capture.is_open()) failure = "a graph was being captured";
  std::vector<Handle> queues;
  for (const Object* object : ledger_.objects()) {
    if (object->type == HandleType::queue && object->references > 0)
      queues.push_back(object->handle);
  }
  lock.unlock();
  if (marks_queues && failure.empty()) {
    for (const Handle queue : queues) mark_end_of(queue);
  }
  lock.lock();
  const std::vector<Handle> events = session.commands.retain_all();
  lock.unlock();
  std::vector<Handle> finished;
  // Without a snapshot, the commands from before the window do not matter.
  const bool waits = marks_queues || phase_ == Phase::inside;
  for (const Handle event : events) {
    const bool has_finished = waits && failure.empty()
                                  ? runtime::wait_at_most(session.runtime, event, limit)
                                  : runtime::has_finished(session.runtime, event);
    if (has_finished) finished.push_back(event);
    if (!has_finished && failure.empty()) failure = format("a command was still running {}", after);
  }
  lock.lock();
  session.commands.finish_events(finished, true);
  session.commands.abandon();
  lock.unlock();
  for (const Handle event : events) {
    runtime::release_event(session.runtime, event);
  }
  return failure;
}

void RecordingWindow::open(std::uint32_t thread, const std::string& kernel) {
  Session& session = *session_;
  first_launch_ = launches_;
  const bool wants_data = !session.settings.no_data;
  // There is no second chance, so even a kernel that may be waiting for the host gets long.
  std::string failure = settle(session.longest_wait(), wants_data);
  if (!failure.empty()) failure += "; choose another --from, or raise --wait";

  const std::lock_guard lock(session.mutex);
  const std::lock_guard writing(writing_);
  phase_ = Phase::inside;
  is_inserting_ = true;
  scribe_.begin(thread);
  write_objects(session, ledger_, scribe_, wants_data);
  std::uint64_t bytes = 0;
  try {
    if (wants_data && failure.empty()) bytes = write_contents(session, ledger_, scribe_);
  } catch (const Error& error) {
    failure = error.what();
  }
  write_state(session, ledger_, scribe_);
  session.records_data = wants_data && failure.empty();
  tell(format("recording from launch {}, of kernel \"{}\"{}", launches_, demangle(kernel),
              session.records_data ? format(", with {} of device memory", byte_count(bytes)) : ""));
  if (wants_data && !failure.empty()) {
    session.journal.problem(fb::Severity::unreplayable, CallId{placed_ + 1},
                            format("memory could not be saved at the window's start: {}", failure));
  }
  session.native_buffers.move_doubts_to(CallId{placed_ + 1});
  if (!obstacle_.empty()) {
    session.journal.problem(fb::Severity::unreplayable, CallId{placed_ + 1}, obstacle_);
  }
  next_original_ = run_calls_ + 1;
  scribe_.end(CallId{next_original_});
  is_inserting_ = false;
  gate_.open();
}

void RecordingWindow::close(std::uint32_t thread) {
  Session& session = *session_;
  std::unique_lock lock(session.mutex);
  const auto limit = session.patience();
  lock.unlock();
  const std::string failure = settle(limit, false);

  lock.lock();
  const std::lock_guard writing(writing_);
  is_inserting_ = true;
  scribe_.begin(thread);
  if (session.records_data && failure.empty()) {
    write_results(session, ledger_, scribe_);
  } else if (session.records_data) {
    session.journal.problem(fb::Severity::unchecked, CallId{placed_},
                            format("memory could not be saved at the window's end: {}; choose "
                                   "another --to, or raise --wait",
                                   failure));
  }
  // This also tells readers that what is alive here has not leaked.
  scribe_.end(CallId::none);
  phase_ = Phase::after;
  session.journal.close(format("the window of launches {} to {} ended", first_launch_, launches_));
  session.records_data = false;
  for (const Ledger::Usm* usm : ledger_.allocations()) {
    usm->allocation->shadow.reset();
    session.device_writes.forget(*usm->allocation);
  }
  for (const Object* object : ledger_.objects()) {
    if (object->type == HandleType::context) session.side_queues.release(object->handle);
  }
  ledger_.clear();
  events_ = {};
  gate_.open();
}

/// An event from before the window has finished. A marker makes it again, where it is first needed.
void RecordingWindow::stand_in_for_events(std::uint32_t thread, const Native& given) {
  const Address list = given.get(Field::phEventWaitList);
  const std::uint64_t count = given.get(Field::numEventsInWaitList) | given.get(Field::numEvents);
  if (!from_ || list == 0 || (8 * count > page_size && !is_readable(list, 8 * count))) return;
  Session& session = *session_;
  const std::lock_guard lock(session.mutex);
  for (const Handle event : std::span(pointer_to<Handle>(list), count)) {
    if (event == 0 || !events_.insert(event).second) continue;
    const auto context = session.runtime.query<Handle>(
        Function::urEventGetInfo,
        {{Field::hEvent, event}, {Field::propName, ur::event_info::context}});
    const auto devices = session.devices.of_context(context.value_or(0));
    // Replay then names the event as one that no call made.
    if (devices.empty()) continue;
    const std::lock_guard writing(writing_);
    is_inserting_ = true;
    scribe_.begin(thread);
    scribe_.run({*context, devices.front()}, Function::urEnqueueEventsWait,
                {{Field::phEvent, &event}});
    scribe_.end(CallId{next_original_});
    is_inserting_ = false;
  }
}

std::string RecordingWindow::use_variables(Function function, const Native& given) {
  const Role role = info(function).role;
  const auto [type, field] = role == Role::launch ? std::pair(HandleType::kernel, Field::hKernel)
                             : role == Role::run_graph
                                 ? std::pair(HandleType::exp_command_buffer, Field::hCommandBuffer)
                                 : std::pair(HandleType::program, Field::hProgram);
  const auto* name =
      pointer_to<char>(given.get(Field::name) | given.get(Field::pGlobalVariableName));
  const std::lock_guard lock(session_->mutex);
  std::string obstacle;
  for (Object* program : ledger_.programs_of(type, given.get(field))) {
    Variables& variables = program->variables;
    if (const Handle queue = given.get(Field::hQueue)) {
      variables.places.insert(session_->commands.queue(queue)->place);
    }
    if (!variables.lost_because.empty()) obstacle = variables.lost_because;
    if (name != nullptr && variables.only_saved && !variables.only_saved->contains(name)) {
      obstacle = format(
          "its program has no SPIR-V, so urr did not know to save the variable \"{}\" at the "
          "window's start",
          demangle(name));
    }
  }
  return obstacle;
}

void RecordingWindow::report_at_exit() {
  const std::unique_lock lock(counting_, std::try_to_lock);
  if (!lock || session_->journal.is_closed()) return;
  const End* missed = phase_ == Phase::before ? &*from_ : to_ ? &*to_ : nullptr;
  if (missed == nullptr) return;
  const std::string& kernel = missed->bound.kernel;
  tell(format("{} was never reached: the program made {}{}{}", missed->text,
              counted(launches_, "launch", "launches"),
              kernel.empty()
                  ? ""
                  : format(", {} of them {}of a kernel with \"{}\" in its name", missed->seen,
                           missed->bound.is_relative ? "in the window and " : "", kernel),
              phase_ == Phase::inside ? ", so the trace goes on to its end" : ""));
}

WindowPass::WindowPass(Session& session, std::uint32_t thread, GraphCapture::Form form,
                       Frame& frame)
    : window_(session.window), thread_(thread), function_(form.function) {
  if (window_ == nullptr) return;
  const Function function = form.function;
  using Phase = RecordingWindow::Phase;
  outer_ = std::exchange(current, this);
  const Native given(session.runtime.release(), function, frame);
  const FunctionInfo& about = info(function);
  if (window_->phase_ == Phase::before && leaves_no_mark(function, given)) {
    ++window_->run_calls_;
    needs_hooks_ = false;
    return;
  }
  if (window_->phase_ != Phase::after && is_launch(about)) {
    window_->count_launch(*this, given);
  } else if (window_->phase_ != Phase::after) {
    window_->gate_.enter();
    is_through_gate_ = true;
  }
  const Phase phase = window_->phase_;
  is_withheld_ = phase != Phase::inside;
  if (phase == Phase::after) {
    needs_hooks_ = matters_after_closing(function);
    return;
  }

  if (may_use_variables_ || given.has(Field::name) || given.has(Field::pGlobalVariableName)) {
    obstacle_ = window_->use_variables(function, given);
  }
  if (phase == Phase::before) before_window(given);
  needs_hooks_ = needs_hooks_ || form.is_lost;
  if (phase == Phase::inside) window_->stand_in_for_events(thread, given);
  if (counts_references(about) && about.function_class == FunctionClass::replayed) {
    const std::lock_guard lock(session.mutex);
    window_->ledger_.count(function, given);
  }
}

void WindowPass::before_window(const Native& given) {
  Session& session = *window_->session_;
  const FunctionInfo& about = info(function_);
  original_ = CallId{++window_->run_calls_};
  if (about.is_command()) {
    // Fills of new memory must not queue up behind a kernel that waits for the host.
    needs_hooks_ = may_wait_for_host_ || about.role == Role::map || about.role == Role::unmap ||
                   about.role == Role::allocate || about.role == Role::free ||
                   given.has(Field::name) || session.native_buffers.has_doubts();
  } else if (function_ == Function::urUSMContextMemcpyExp) {
    needs_hooks_ = false;
  } else if (function_ == Function::urQueueRelease && !session.settings.no_data) {
    const Handle queue = given.get(Field::hQueue);
    std::unique_lock lock(session.mutex);
    const bool is_last = queue != 0 && session.commands.queue(queue)->references == 1 &&
                         !session.capture.captures(queue);
    lock.unlock();
    if (is_last) window_->mark_end_of(queue);
  }
}

void WindowPass::finish(const Call& call) {
  if (window_ == nullptr || !is_through_gate_) return;
  Session& session = *window_->session_;
  if (!obstacle_.empty() && call.succeeded()) {
    session.journal.problem(fb::Severity::unreplayable, call.id(),
                            format("{}: {}", call.about.table.name, obstacle_));
  }
  if (call.succeeded() && window_->phase_ != RecordingWindow::Phase::after) {
    const std::lock_guard lock(session.mutex);
    if (const Handle event = call.record().get(Field::phEvent); event != 0 && !is_withheld_) {
      window_->events_.insert(event);
    }
    // Such a problem is with an earlier call, so the ledger cannot tell when it is over.
    std::erase_if(withheld_.notes, [&](const OwnedRecord& note) {
      const fb::Problem* problem = trace::note_in(note.buffer()).body_as_Problem();
      if (problem == nullptr || problem->call() == number(call.id())) return false;
      if (problem->severity() == fb::Severity::unreplayable) {
        window_->obstacle_ = problem->reason()->str();
      }
      return true;
    });
    window_->ledger_.add(call, original_, std::move(withheld_));
  }
  if (closing_) window_->close(thread_);
}

WindowPass::~WindowPass() {
  if (window_ == nullptr) return;
  current = outer_;
  if (is_through_gate_) window_->gate_.leave();
}

}  // namespace urr::capture
