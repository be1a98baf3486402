// A context, with its memory, events and command lists.
#pragma once

#include "adapters/level_zero/command_list.hpp"

namespace urr::adapters::level_zero {

class Context : public backend::Context {
 public:
  Context(const Platform& owner, std::span<backend::Device* const> members);
  ~Context() override;

  void* allocate(ur_usm_type_t type, backend::Device* device, std::size_t size) override;
  void free(void* memory, ur_usm_type_t type) override;
  std::unique_ptr<backend::Stream> create_stream(backend::Device& device, bool timed) override;
  std::unique_ptr<backend::Module> build(backend::Device& device,
                                         std::span<const backend::Source> sources,
                                         const std::string& link_options,
                                         std::string& log) override;

  ze_context_handle_t id() const { return context_.get(); }

  /// Takes over the list of a stream that is gone, until its commands have ended.
  void adopt(std::shared_ptr<CommandList> list);

 private:
  const Platform& platform_;
  /// Larger allocations need the extension that relaxes the limit.
  std::uint64_t usual_limit_ = UINT64_MAX;
  Owned<ze_context_handle_t> context_;
  EventPool plain_events_;
  EventPool timed_events_;

  std::mutex adopted_mutex_;
  std::vector<std::shared_ptr<CommandList>> adopted_;
};

/// Sets the arguments and appends, for a function of a module that Context::build made.
void append_launch(const Place& place, const backend::Launch& launch);

}  // namespace urr::adapters::level_zero
