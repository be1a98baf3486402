#pragma once

#include <sys/types.h>

#include <functional>

#include "analysis/json.hpp"
#include "support/system.hpp"

namespace urr::cli {

/// Asks a question in a process of its own. So drivers start side by side, never meet one another,
/// and cannot take urr down with them.
class Probe {
 public:
  struct Answer {
    /// Null if there is none.
    analysis::Json value;
    /// Then this says why: what the question threw, or how its process ended.
    std::string failure;
  };

  /// `subject` is what is blamed for a crash or a hang, such as "its driver".
  Probe(std::string subject, const std::function<analysis::Json()>& question);

  /// Call it once.
  Answer wait() const;

 private:
  [[noreturn]] void answer(const std::function<analysis::Json()>& question) const;

  std::string subject_;
  Descriptor answer_;
  pid_t child_ = 0;
};

}  // namespace urr::cli
