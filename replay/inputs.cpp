#include "replay/inputs.hpp"

namespace urr::replay {
namespace {

const fb::Input& input_in(Bytes note) {
  return *trace::note_in(note).body_as_Input();
}

template <typename Visit>
void for_each_reference(const fb::Input& input, const Visit& visit) {
  if (input.references() == nullptr) return;
  for (const fb::Reference* reference : *input.references()) {
    visit(CallId{reference->call()}, ranges_of(reference->runs()));
  }
}

}  // namespace

void Inputs::add(Bytes note) {
  notes_[input_in(note).thread()].emplace_back(note);
}

Ranges Inputs::covered(const Call& call) const {
  Ranges ranges;
  const auto found = notes_.find(call.stamp.thread);
  if (found == notes_.end()) return ranges;
  for (const OwnedRecord& note : found->second) {
    const fb::Input& input = input_in(note.buffer());
    if (input.contents() != nullptr) ranges = ranges | ranges_of(input.contents()->runs());
    for_each_reference(input, [&](CallId, const Ranges& runs) { ranges = ranges | runs; });
  }
  return ranges;
}

void Inputs::deliver(const Call& call, const Ranges& needed, const Staging& staging) {
  if (needed.empty()) return;
  if (!(needed - covered(call)).empty()) {
    throw trace::Damaged("the trace lacks the host memory that call {} reads", call.id);
  }
  const std::vector<OwnedRecord>& notes = notes_[call.stamp.thread];
  Ranges recorded;
  for (const OwnedRecord& note : notes) {
    const fb::Contents* stored = input_in(note.buffer()).contents();
    if (stored == nullptr) continue;
    const Ranges runs = ranges_of(stored->runs());
    recorded = recorded | runs;
    if (runs.bytes() == runs.hull().size() && !runs.empty()) {
      context_->unpacker.read(trace::extents_of(*stored), {staging.at(runs.hull()), runs.bytes()});
    } else {
      Contents(context_->reader, stored).for_each([&](Range run, Bytes bytes) {
        std::memcpy(staging.at(run), bytes.data(), bytes.size());
      });
    }
    context_->board.step();
  }
  for (const Range run : recorded) {
    context_->addresses.relocate_memory({staging.at(run), run.size()}, run.begin);
  }

  // These bytes were still on their way from the device, so they are this replay's own.
  for (const OwnedRecord& note : notes) {
    for_each_reference(input_in(note.buffer()), [&](CallId download, const Ranges& runs) {
      context_->board.add_caveat(
          call.id,
          "it uploads the target of a download that the program had not waited for; if the program "
          "learnt of its end in another way and then changed those bytes, the trace lacks that");
      const Command* command = commands_->find(download);
      if (command == nullptr || !command->host.staging) {
        // The download went to USM that a buffer was then made over.
        return copy_from_usm(download, runs, staging);
      }
      if (command->event != 0) commands_->wait(*command);
      for (const Range run : runs) {
        std::memmove(staging.at(run), command->host.staging->at(run), run.size());
      }
    });
  }
}

void Inputs::copy_from_usm(CallId download, const Ranges& runs, const Staging& staging) {
  const Command* command = commands_->find(download);
  const Allocation* allocation = context_->addresses.find_operand(runs);
  if (command == nullptr || allocation == nullptr || !allocation->expected) {
    throw trace::Damaged("an input refers to call {}, which is no download in flight", download);
  }
  if (command->event != 0) commands_->wait(*command);
  for (const Range run : runs) {
    std::memcpy(staging.at(run), pointer_to(allocation->translate(run.begin)), run.size());
  }
}

}  // namespace urr::replay
