#pragma once

#include "replay/context.hpp"

namespace urr::replay {

/// Loading, compiling, linking and building programs.
class Programs {
 public:
  explicit Programs(Context& context) : context_(&context) {}

  void create(const Call& call);
  void build(const Call& call);

 private:
  void check_binary_fits(Handle recorded_device) const;
  std::string build_log(Handle program, Handle context) const;

  Context* context_;
  /// The context of each program, by live handle.
  std::unordered_map<Handle, Handle> contexts_;
};

}  // namespace urr::replay
