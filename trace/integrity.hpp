// Whether a file's bytes are those that were written, whichever of them a command needs.
#pragma once

#include "trace/reader.hpp"

namespace urr::trace {

/// Throws Damaged unless the frame there has the right checksum. It is not unpacked.
FrameHeader check_frame(const FrameFile& file, std::uint64_t position,
                        std::vector<std::byte>& scratch);

/// The same for many frames, whose positions ascend, on all cores. Throws for the first bad one.
void check_frames(const FrameFile& file, std::span<const std::uint64_t> positions);

/// Where a trace that was closed has been damaged since, or nothing. It reads the whole file.
std::string find_damage(const Reader& reader);

/// Throws Error if a cut or damage leaves no call to work with.
void require_calls(const Reader& reader);

/// For a conversion, which writes what precedes a cut or damage: says where the trace ends, and
/// why.
void tell_if_cut(const Reader& reader);

}  // namespace urr::trace
