// Memory contents as arrays for NumPy.
#pragma once

#include "replay/tolerance.hpp"
#include "reproduce/folder.hpp"
#include "reproduce/plan.hpp"

namespace urr::reproduce {

struct NpyOptions {
  /// Where several name one memory, the last counts.
  std::vector<replay::TypeChoice> types;
  /// For the index.
  std::string trace;
  std::string results_from;
  std::vector<std::string> warnings;
};

struct NpyFiles {
  std::uint64_t arrays = 0;
  std::uint64_t untyped = 0;
  /// Inputs and outputs of selected commands that the trace does not hold.
  std::uint64_t lacking = 0;
};

/// Writes an array for what each selected command reads and leaves, and index.json. A plan adds the
/// memory that kernels find through pointers. Throws Damaged, and Error for a type that does not
/// fit.
NpyFiles export_npy(const Source& source, const analysis::Selection& selection, const Plan* plan,
                    const NpyOptions& options, Folder& folder, const std::function<void()>& step);

}  // namespace urr::reproduce
