#include "capture/layer/scribe.hpp"

#include "trace/completions.hpp"
#include "trace/edited_call.hpp"

namespace urr::capture {

void Scribe::set_origin(CallId original) {
  if (expected_ != number(original)) {
    Builder builder;
    journal_->note(builder, fb::CreateOrigin(builder, number(original)));
  }
  expected_ = original != CallId::none ? number(original) + 1 : 0;
}

void Scribe::end(CallId next_original) {
  set_origin(next_original);
  expected_.reset();
}

CallId Scribe::repeat(Bytes call, CallId original) {
  set_origin(original);
  const std::uint64_t time = now();
  return journal_->send({.flags = Message::entered | Message::placed | Message::returned,
                         .thread = thread_,
                         .result = ur::result::success,
                         .entry = time,
                         .exit = time},
                        call);
}

CallId Scribe::repeat(const Step& step) {
  trace::EditedCall call(step.call.buffer());
  const Record record = step.call.get();
  for (const FieldInfo& field : record.table().fields) {
    if (field.type.kind != Kind::payload || !record.has(field.name)) continue;
    std::vector<Extent> extents;
    journal_->store(step.withheld.payload, extents);
    call.set_array<Extent>(field.name, extents);
  }
  const CallId id = repeat(call.buffer(), step.original);
  for (const OwnedRecord& note : step.withheld.notes) {
    if (const fb::Problem* problem = trace::note_in(note.buffer()).body_as_Problem()) {
      journal_->problem(problem->severity(), id, problem->reason()->str(), problem->bytes());
    } else {
      journal_->send({.flags = Message::note}, note.buffer());
    }
  }
  return id;
}

CallId Scribe::encode(Function function, const Native& arguments, CallId original) {
  encoder_.begin(function, arguments);
  encoder_.add_outputs(arguments);
  return repeat(encoder_.buffer(), original);
}

CallId Scribe::make(Function function, Arguments arguments, CallId original) {
  Frame frame{};
  const Native call(*release_, function, frame);
  call.set(arguments);
  return encode(function, call, original);
}

Handle Scribe::queue(runtime::Place place) {
  const auto [made, is_new] = queues_.try_emplace(place);
  if (is_new) {
    // No driver's handle can be an address in the layer's own table.
    made->second = address_of(&made->second);
    make(Function::urQueueCreate, {{Field::hContext, place.context},
                                   {Field::hDevice, place.device},
                                   {Field::phQueue, &made->second}});
  }
  return made->second;
}

CallId Scribe::run(runtime::Place place, Function function, Arguments arguments) {
  Frame frame{};
  const Native call(*release_, function, frame);
  call.set({{Field::hQueue, queue(place)}, {info(function).blocking, true}});
  call.set(arguments);
  const trace::Completion row{encode(function, call, CallId::none)};
  Builder builder;
  const auto rows = trace::encode_completions({&row, 1});
  journal_->note(builder, fb::CreateCompletedDirect(builder, &rows, true));
  return row.call;
}

void Scribe::drop_queues() {
  for (const auto& [place, made] : queues_) make(Function::urQueueRelease, {{Field::hQueue, made}});
  queues_.clear();
}

}  // namespace urr::capture
