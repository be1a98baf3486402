#include "replay/outputs.hpp"

namespace urr::replay {

Allocation& Outputs::allocation_of(Range run) {
  Allocation* allocation = context_->addresses.find_operand(run);
  if (allocation == nullptr) throw trace::Damaged("a note's memory lies in no allocation");
  return *allocation;
}

Handle Outputs::mem_of(Handle recorded, Range run) {
  if (run.end > buffers_->find(recorded).shape.bytes()) {
    throw trace::Damaged("a note's memory lies outside its buffer");
  }
  return context_->objects.resolve(HandleType::mem, recorded);
}

std::vector<std::byte> Outputs::read(Location start, std::uint64_t size) {
  const Range run{start.address, start.address + size};
  runtime::SideQueues& side = context_->side_queues;
  std::vector<std::byte> bytes(size);
  if (start.mem != 0) {
    const Buffers::Mem& mem = buffers_->find(start.mem);
    context_->check(side.read(mem.place, mem_of(start.mem, run), mem.shape, run, bytes.data()));
  } else {
    const Allocation& usm = allocation_of(run);
    context_->check(side.copy(usm.place, address_of(bytes.data()), usm.translate(run.begin), size));
  }
  return bytes;
}

void Outputs::write(Location start, std::span<std::byte> recorded) {
  const Range run{start.address, start.address + recorded.size()};
  runtime::SideQueues& side = context_->side_queues;
  context_->addresses.relocate_memory(recorded, run.begin);
  if (start.mem != 0) {
    const Buffers::Mem& mem = buffers_->find(start.mem);
    context_->check(side.write(mem.place, mem_of(start.mem, run), mem.shape, run, recorded.data()));
  } else {
    const Allocation& usm = allocation_of(run);
    context_->check(
        side.copy(usm.place, usm.translate(run.begin), address_of(recorded.data()), run.size()));
  }
}

void Outputs::check(const fb::Output& note) {
  const CallId call{note.call()};
  // A replay that saves outputs adds them where the program did not wait.
  commands_->wait_for(call);
  context_->contents(note.contents()).for_each([&](Range run, std::span<std::byte> expected) {
    const Location start{note.mem(), run.begin};
    const std::vector<std::byte> actual = read(start, run.size());
    Subject subject{commands_->name_of(call),
                    call != CallId::none,
                    {},
                    expected,
                    actual.data(),
                    run.begin,
                    start};
    if (note.mem() != 0) {
      subject.memory = buffers_->find(note.mem()).description();
    } else {
      subject.memory = allocation_of(run).description();
      subject.origin -= allocation_of(run).recorded.begin;
    }
    if (!context_->comparison.check(subject)) write(start, expected);
  });
}

void Outputs::preset(const fb::Preset& note) {
  context_->contents(note.contents()).for_each([&](Range run, std::span<std::byte> bytes) {
    write({note.mem(), run.begin}, bytes);
  });
}

}  // namespace urr::replay
