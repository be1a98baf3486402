// Breaks copies and fills of any shape into the simpler ones that a backend takes.
#pragma once

#include <memory>
#include <vector>

#include "adapters/core/backend.hpp"

namespace urr::adapters {

class Steps {
 public:
  /// A command that moves no byte adds nothing.
  void add(const backend::Command& command, const backend::Abilities& abilities);

  /// To be run in order.
  std::vector<backend::Command> commands;
  /// Host memory that the commands read, and which must last until they end.
  std::vector<std::shared_ptr<backend::Bytes>> sources;

 private:
  void add_copy(backend::Copy copy, const backend::Abilities& abilities);
  void add_fill(backend::Fill fill, const backend::Abilities& abilities);
  void add_fill_by_copies(const backend::Fill& fill, const backend::Abilities& abilities);
  /// Copies the first `done` rows of a fill over the others.
  void repeat_rows(const backend::Fill& fill, std::size_t done,
                   const backend::Abilities& abilities);
};

}  // namespace urr::adapters
