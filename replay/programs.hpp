#pragma once

#include <unordered_set>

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
  /// After a specialisation constant was relocated: a stored translation has the recorded pointer.
  void outdate_translations(const Call& set_constants);
  void build(const Call& call);
  /// Says so if the kernel's sub-groups are not as they were recorded.
  void check_sub_group_size(const fb::Kernel& note);

 private:
  void check_binary_fits(Handle recorded_device, CodeFormat kind) const;
  void set_sub_group_sizes(Handle program, Bytes module) const;
  bool is_outdated(const Call& build) const;
  Result issue_with_translations(const Invocation& invocation) const;
  std::string build_log(Handle program, Handle context) const;

  Context* context_;
  /// The context of each program, by live handle.
  std::unordered_map<Handle, Handle> contexts_;
  SubGroups sub_groups_{context_->reader.summary()};
  bool has_noted_sub_groups_ = false;
  std::vector<std::vector<std::byte>> translations_;
  /// Programs, by recorded handle.
  std::unordered_set<Handle> outdated_;
};

}  // namespace urr::replay
