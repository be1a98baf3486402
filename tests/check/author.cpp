#include "tests/check/author.hpp"

#include <fcntl.h>

#include "schema/releases.hpp"

namespace urr::tests {

using namespace schema;

namespace {

/// One that sets arguments by calls of their own.
const Release& authored_release() {
  return release_named("2025.3");
}

constexpr unsigned char module[] = {
#include "kernels.spv.inc"
};

}  // namespace

Author::Author(const std::string& path, Address origin)
    : writer_(Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600))),
      next_(origin) {
  fb::ProcessBuilder process(builder_);
  process.add_all_outputs(true);
  note(process.Finish());
  program_ = call(Function::urProgramCreateWithIL,
                  {{Field::pIL, &module}, {Field::length, sizeof module}}, Field::phProgram);
}

Handle Author::call(Function function, Arguments arguments, Field output, const Events& after) {
  Handle made = 0;
  if (output != Field::none && reused.empty()) reused.push_back(std::exchange(next_, next_ + 64));
  if (output != Field::none) {
    made = reused.back();
    reused.pop_back();
  }
  Frame frame{};
  const Native native(authored_release(), function, frame);
  native.set({{Field::numEventsInWaitList, after.size()},
              {Field::numEvents, after.size()},
              {Field::phEventWaitList, after.data()}});
  native.set(arguments);
  if (output != Field::none) native.set({output, &made});
  encoder_.begin(function, native);
  if (result == ur::result::success) encoder_.add_outputs(native);
  const std::uint64_t time = 1000 * number(latest);
  latest = writer_.add_call(encoder_.buffer(), {thread, time, time + 500, result});
  return made;
}

Handle Author::queue(bool in_order, Handle device) {
  const NativeStruct properties(
      authored_release(), Struct::queue_properties,
      {{Field::flags, in_order ? 0 : ur::queue_flag::out_of_order_exec_mode_enable}});
  return call(Function::urQueueCreate,
              {{Field::hDevice, device}, {Field::pProperties, properties.data()}}, Field::phQueue);
}

Address Author::allocate(std::uint64_t bytes, Function function) {
  if (reused.empty()) {
    reused.push_back(round_up(next_, page_size));
    next_ = round_up(reused.back() + bytes + 1, page_size);
  }
  return call(function, {{Field::size, bytes}}, Field::ppMem);
}

void Author::free(Address address) {
  call(Function::urUSMFree, {{Field::pMem, address}});
}

Handle Author::kernel(const std::string& name) {
  Handle& made = kernels_[name];
  if (made != 0) return made;
  made = call(Function::urKernelCreate,
              {{Field::hProgram, program_}, {Field::pKernelName, name.c_str()}}, Field::phKernel);
  note(fb::CreateKernelDirect(builder_, made, name.c_str(), 0, name == "add_through"));
  return made;
}

Handle Author::launch(Handle queue, const std::string& name, std::uint64_t items,
                      std::initializer_list<std::uint64_t> arguments, const Events& after) {
  const Handle launched = kernel(name);
  std::uint32_t index = 0;
  for (const std::uint64_t argument : arguments) {
    const bool is_pointer = argument >> 32 != 0;
    call(is_pointer ? Function::urKernelSetArgPointer : Function::urKernelSetArgValue,
         {{Field::hKernel, launched},
          {Field::argIndex, index++},
          {Field::argSize, 4},
          {Field::pArgValue, is_pointer ? argument : address_of(&argument)}});
  }
  return call(Function::urEnqueueKernelLaunch,
              {{Field::hQueue, queue},
               {Field::hKernel, launched},
               {Field::workDim, 1},
               {Field::pGlobalWorkSize, &items}},
              Field::phEvent, after);
}

Handle Author::copy(Handle queue, Address to, Address from, std::uint64_t bytes,
                    const Events& after) {
  return call(
      Function::urEnqueueUSMMemcpy,
      {{Field::hQueue, queue}, {Field::pDst, to}, {Field::pSrc, from}, {Field::size, bytes}},
      Field::phEvent, after);
}

Handle Author::fill(Handle queue, Address to, std::uint64_t bytes, const Events& after) {
  const std::uint8_t pattern = 0;
  return call(Function::urEnqueueUSMFill,
              {{Field::hQueue, queue},
               {Field::pMem, to},
               {Field::patternSize, 1},
               {Field::pPattern, &pattern},
               {Field::size, bytes}},
              Field::phEvent, after);
}

Handle Author::barrier(Handle queue, const Events& after) {
  return call(Function::urEnqueueEventsWaitWithBarrier, {{Field::hQueue, queue}}, Field::phEvent,
              after);
}

void Author::wait(const Events& events) {
  call(Function::urEventWait, {}, {}, events);
}

void Author::finish(Handle queue) {
  call(Function::urQueueFinish, {{Field::hQueue, queue}});
}

void Author::poll(Handle event, bool is_complete) {
  const std::uint32_t status = is_complete ? ur::event_status::complete : ur::event_status::running;
  call(Function::urEventGetInfo, {{Field::hEvent, event},
                                  {Field::propName, ur::event_info::command_execution_status},
                                  {Field::propSize, sizeof status},
                                  {Field::pPropValue, &status}});
}

void Author::release(Handle event) {
  call(Function::urEventRelease, {{Field::hEvent, event}});
  reused.push_back(event);
}

flatbuffers::Offset<fb::Contents> Author::contents(Address address, Bytes bytes) {
  std::vector<Extent> extents;
  payloads_.store(bytes, extents);
  const fb::Run run(address, bytes.size());
  const auto runs = builder_.CreateVectorOfStructs(&run, 1);
  const auto data = builder_.CreateVectorOfStructs(
      reinterpret_cast<const fb::Extent*>(extents.data()), extents.size());
  return fb::CreateContents(builder_, runs, data);
}

template <typename Body>
void Author::note(flatbuffers::Offset<Body> body) {
  writer_.add_note(trace::finish_note(builder_, body));
  builder_.Clear();
}

void Author::input(Address address, Bytes bytes) {
  note(fb::CreateInput(builder_, thread, contents(address, bytes)));
}

void Author::download(Address address, Bytes bytes) {
  note(fb::CreateDownload(builder_, number(latest), contents(address, bytes)));
}

void Author::output(Address address, Bytes bytes) {
  note(fb::CreateOutput(builder_, number(latest), 0, contents(address, bytes)));
}

void Author::end(bool is_clean) {
  note(fb::CreateEnd(builder_, is_clean ? 0 : 9, is_clean, 0));
  writer_.finish();
}

}  // namespace urr::tests
