#pragma once

#include "runtime/runtime.hpp"

namespace urr::runtime {

/// urEventRetain and urEventRelease, which are made for every command. The event is their only
/// parameter in every release, so they need no look-up by name.
inline void count_event(const Runtime& runtime, Function function, Handle event) {
  Frame frame;
  std::fill_n(frame.words.begin(), 6, event);
  runtime.forward(function, frame);
}
inline void retain_event(const Runtime& runtime, Handle event) {
  count_event(runtime, Function::urEventRetain, event);
}
inline void release_event(const Runtime& runtime, Handle event) {
  count_event(runtime, Function::urEventRelease, event);
}

}  // namespace urr::runtime
