// What a driver takes on trust. Few validate their arguments, so a size that does not fit would
// have them touch host memory that replay does not own. All throw Unsupported.
#pragma once

#include "replay/buffers.hpp"

namespace urr::replay {

/// The side of a copy or a fill that lies in a buffer or an image.
void check_inside(const Record& call, const Operand& operand, const Buffers::Mem& mem);
/// The bytes of a buffer that a map or a sub-buffer takes.
void check_inside(std::uint64_t offset, std::uint64_t size, const Buffers::Mem& mem);

/// A side that lies behind a pointer.
void check_host_side(const Record& call, const Operand& operand, const Box& box);

/// What a copy or a fill needs apart from its sides.
void check_transfer(const Record& call);

/// For a call that makes a buffer or an image.
void check_new_mem(const Record& call);

/// For a call that makes a program.
void check_metadata(const Record& call);

}  // namespace urr::replay
