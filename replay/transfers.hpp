#pragma once

#include "replay/buffers.hpp"
#include "replay/upload_stream.hpp"

namespace urr::replay {

/// The pointers of a copy or a fill: to USM, which is known at once, or to ordinary host memory,
/// which needs staging.
struct Operands {
  struct Pointer {
    Field field;
    Address recorded = 0;
    /// Null for ordinary host memory, where the command uses the addresses up to `end`.
    AllocationPointer usm;
    Address end = 0;
  };
  std::vector<Pointer> pointers;
  /// The addresses that staging must span.
  Ranges spans;
  HostMemory host;
  Box from;
  Box to;
  /// Where a copy starts in its source, unless it changes the layout.
  std::optional<std::uint64_t> source_offset;

  /// Throws Unsupported if USM among them has been freed since.
  void require_live() const;
  /// Sets the call's pointers.
  void point(const Native& call, const Staging* staging, Renames renames = {}) const;
};

/// Copies and fills, and the check of what they bring to the host.
class Transfers {
 public:
  Transfers(Context& context, Commands& commands, Inputs& inputs, Buffers& buffers)
      : context_(&context),
        commands_(&commands),
        inputs_(&inputs),
        buffers_(&buffers),
        uploads_(context, commands) {}

  /// See UploadStream::foresee.
  void foresee(std::span<const Call> records) { uploads_.foresee(records); }
  void transfer(const Call& call);
  /// Prefetch and advise.
  void hint(const Call& call);
  void check_download(const fb::Download& note);

  Operands operands_of(const Record& call);
  /// A fill's pattern may be a pointer.
  void relocate_pattern(const Native& call);

 private:
  void add_operand(Operands& operands, const Record& call, const Operand& operand, bool is_written);
  std::shared_ptr<Staging> make_staging(Handle queue, const Ranges& spans);
  void row_by_row(const Call& call, const Invocation& whole, Command& command);

  Context* context_;
  Commands* commands_;
  Inputs* inputs_;
  Buffers* buffers_;
  UploadStream uploads_;
  std::vector<std::shared_ptr<Staging>> pinned_;
};

}  // namespace urr::replay
