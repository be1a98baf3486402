#pragma once

#include "replay/buffers.hpp"

namespace urr::replay {

/// The contents of device USM, buffers and images, read and written past the program's queues.
class Outputs {
 public:
  Outputs(Context& context, Commands& commands, Buffers& buffers)
      : context_(&context), commands_(&commands), buffers_(&buffers) {}

  /// Compares, and mends what differs, so that the next command is judged on the right inputs.
  void check(const fb::Output& note);
  void preset(const fb::Preset& note);
  /// Addresses in the bytes are this process's. Throws Damaged unless the memory exists.
  std::vector<std::byte> read(Location start, std::uint64_t size);

 private:
  Allocation& allocation_of(Range run);
  /// Returns the live handle.
  Handle mem_of(Handle recorded, Range run);
  void write(Location start, std::span<std::byte> recorded);

  Context* context_;
  Commands* commands_;
  Buffers* buffers_;
};

}  // namespace urr::replay
