#pragma once

#include "replay/context.hpp"
#include "replay/device_code.hpp"

namespace urr::replay {

/// Loading, compiling, linking and building programs.
class Programs {
 public:
  explicit Programs(Context& context) : context_(&context) {}

  void create(const Call& call);
  /// For the build that follows.
  void add_translation(const fb::Translation& note);
  void build(const Call& call);
  /// Says so if the kernel's sub-groups are not as they were recorded.
  void check_sub_group_size(const fb::Kernel& note);

 private:
  void check_binary_fits(Handle recorded_device, CodeFormat kind) const;
  void set_sub_group_sizes(Handle program, Bytes module) const;
  Result issue_with_translations(const Invocation& invocation) const;
  std::string build_log(Handle program, Handle context) const;

  Context* context_;
  /// The context of each program, by live handle.
  std::unordered_map<Handle, Handle> contexts_;
  SubGroups sub_groups_{context_->reader.summary()};
  bool has_noted_sub_groups_ = false;
  std::vector<std::vector<std::byte>> translations_;
};

}  // namespace urr::replay
