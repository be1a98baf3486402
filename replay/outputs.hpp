#pragma once

#include "replay/buffers.hpp"
#include "replay/expected_chunks.hpp"

namespace urr::replay {

/// The contents of device USM, buffers and images, read and written past the program's queues.
class Outputs {
 public:
  Outputs(Context& context, Commands& commands, Buffers& buffers)
      : context_(&context), commands_(&commands), buffers_(&buffers) {}

  /// Compares, and mends what differs, so that the next command is judged on the right inputs.
  /// Chunks that the device can show to be right by their hash are not read back.
  void check(const fb::Output& note);
  void preset(const fb::Preset& note);
  /// Addresses in the bytes are this process's. Throws Damaged unless the memory exists.
  std::vector<std::byte> read(Location start, std::uint64_t size);

 private:
  /// A run of recorded memory, as it lies in this process.
  struct Target {
    Location start;
    runtime::Place place;
    /// Zero for USM, which has no shape.
    Handle mem = 0;
    const MemoryShape* shape = nullptr;
    Range live;

    bool is_image() const { return shape != nullptr && shape->is_image; }
  };

  /// Throws Damaged unless the memory exists.
  Target locate(Handle recorded_mem, Range run);
  /// `parts` count from the start of the target, and of the bytes.
  void read(const Target& target, const Ranges& parts, std::byte* bytes);
  void write(const Target& target, const Ranges& parts, const std::byte* bytes);
  std::vector<runtime::Digest> hash(const Target& target);

  Subject subject_of(CallId call, const Target& target, Bytes expected, const std::byte* actual);
  /// Returns false, and does nothing, if the device does not hash it.
  bool check_stored(CallId call, const Target& target, schema::Extents extents);
  void read_back(const Target& target, const Ranges& parts);
  /// What lies outside `unproven` is known to be as expected. The rest has been read back.
  void compare(CallId call, const Target& target, std::span<std::byte> expected,
               const Ranges& unproven);

  Context* context_;
  Commands* commands_;
  Buffers* buffers_;
  ExpectedChunks expected_chunks_{context_->unpacker};
  std::vector<std::byte> actual_;
};

}  // namespace urr::replay
