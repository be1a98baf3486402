// Streams, and the signals of their commands.
#pragma once

#include "adapters/gpu/device.hpp"

namespace urr::adapters::gpu {

std::unique_ptr<backend::Stream> make_stream(Device& device, bool timed);

}  // namespace urr::adapters::gpu
