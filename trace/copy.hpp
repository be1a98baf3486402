#pragma once

#include <functional>

#include "support/progress.hpp"
#include "trace/reader.hpp"
#include "trace/writer.hpp"

namespace urr::trace {

/// Copies the data stream into an empty trace. It keeps its offsets, so that records can be copied
/// as they are. `step` is called after each part.
inline void copy_data(Reader& reader, Writer& writer, const std::function<void()>& step) {
  constexpr std::uint64_t part_size = 1 << 20;
  for (std::uint64_t offset = 0; offset < reader.data_size(); offset += part_size) {
    const schema::Extent part{offset, std::min(part_size, reader.data_size() - offset)};
    writer.add_data(reader.read({&part, 1}));
    Progress::of_pass(offset, reader.data_size());
    step();
  }
}

}  // namespace urr::trace
