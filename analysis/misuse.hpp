// Faults that need no second command: use after free, bytes outside their memory, and leaks.
#pragma once

#include <set>

#include "analysis/findings.hpp"

namespace urr::analysis {

/// How sure it is that a command which names freed memory uses it.
enum class LateUse : std::uint8_t { certain, presumed, possible };

class Misuse {
 public:
  using Strays = std::span<const Regions::Stray>;

  Misuse(Accesses& accesses, Findings& findings) : accesses_(&accesses), findings_(&findings) {}

  /// Must see every command that the driver took, or in which the program died.
  void add_command(const Operation& operation, Strays strays, const Actor& actor, bool has_died);
  /// `has_failed` also holds for a call in which the program died.
  void add_strays(const Operation& operation, Strays strays, const Actor& actor, bool has_failed);
  /// For a retain or a release of a buffer or image.
  void check_is_held(Handle mem, const Actor& actor);
  void add_late_use(LateUse use, const Memory& memory, const Actor& actor, std::string_view action,
                    std::int32_t argument = -1);

  /// These two come last.
  void add_leaks();
  void doubt_presumed_uses();

 private:
  Accesses* accesses_;
  Findings* findings_;
  bool copies_ordinary_memory_ = false;
  std::vector<std::pair<Finding*, const Memory*>> presumed_uses_;
  /// Freed USM whose address some copy uses as it would use ordinary memory.
  std::set<const Memory*> used_as_ordinary_;
};

}  // namespace urr::analysis
