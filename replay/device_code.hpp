// The kernels' code in a trace, and what must be known to run it as it ran when recorded.
#pragma once

#include <map>

#include "trace/reader.hpp"

namespace urr::replay {

/// A bundle is what urr-translate makes: a GPU's code, and how to launch its kernels.
enum class CodeFormat : std::uint8_t {
  spirv,
  bundle,
  ptx,
  cubin,
  fatbin,
  hsaco,
  hip_fatbin,
  other
};

CodeFormat format_of(Bytes code);
/// Whether the builtin adapter of a backend takes such a binary from any GPU of its vendor.
bool is_for_backend(CodeFormat kind, std::uint32_t backend);

/// What a call that creates a program was given: one module, or a binary for each device.
/// Throws Damaged.
std::vector<std::vector<std::byte>> code_of(trace::Reader& reader, const schema::Record& call);

schema::Extents extents_of(const fb::Translation& note);

/// The names of a module's kernels. There are none unless it is well-formed SPIR-V.
std::vector<std::string> kernels_in(Bytes module);

/// How the recording device cut work-groups into sub-groups.
class SubGroups {
 public:
  explicit SubGroups(const trace::Summary& summary);

  /// By kernel, for those of the module that the program made.
  std::map<std::string, std::uint32_t> sizes_in(Bytes module) const;
  /// Whether each row of a work-group started a new sub-group.
  bool by_row() const { return by_row_; }

 private:
  std::unordered_map<std::string, std::uint32_t> sizes_;
  bool by_row_ = false;
};

}  // namespace urr::replay
