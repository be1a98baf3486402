#include "runtime/twin_queue.hpp"

#include "runtime/events.hpp"

namespace urr::runtime {

Result run_on_twin_queue(const Runtime& runtime, Function function, Frame frame, Place place,
                         std::uint32_t flags) {
  const Native call(runtime.release(), function, frame);
  const Handle queue = call.get(Field::hQueue);
  const Address event = call.get(Field::phEvent);
  const schema::NativeStruct properties(runtime.release(), schema::Struct::queue_properties,
                                        {{Field::flags, flags}});
  Handle twin = 0;
  Handle ready = 0;
  Handle done = 0;
  Result result = runtime.call(Function::urQueueCreate, {{Field::hContext, place.context},
                                                         {Field::hDevice, place.device},
                                                         {Field::pProperties, properties.data()},
                                                         {Field::phQueue, &twin}});
  if (result != ur::result::success) return result;
  result = runtime.call(Function::urEnqueueEventsWait,
                        {{Field::hQueue, queue},
                         {Field::numEventsInWaitList, call.get(Field::numEventsInWaitList)},
                         {Field::phEventWaitList, call.get(Field::phEventWaitList)},
                         {Field::phEvent, &ready}});
  if (result == ur::result::success) {
    call.set({{Field::hQueue, twin},
              {Field::numEventsInWaitList, 1},
              {Field::phEventWaitList, &ready},
              {Field::phEvent, &done}});
    result = runtime.call(function, frame);
    release_event(runtime, ready);
  }
  if (result == ur::result::success) {
    result = runtime.call(Function::urEnqueueEventsWait, {{Field::hQueue, queue},
                                                          {Field::numEventsInWaitList, 1},
                                                          {Field::phEventWaitList, &done},
                                                          {Field::phEvent, event}});
    release_event(runtime, done);
  }
  runtime.call(Function::urQueueRelease, {{Field::hQueue, twin}});
  return result;
}

}  // namespace urr::runtime
