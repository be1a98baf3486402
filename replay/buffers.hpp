#pragma once

#include "replay/inputs.hpp"

namespace urr::replay {

/// Buffers and images, and maps of them.
class Buffers {
 public:
  struct Mem {
    CallId made_by{};
    MemoryShape shape;
    runtime::Place place;
    /// The host memory that it was told to use, which its sub-buffers share.
    std::shared_ptr<Staging> storage;
    std::vector<std::pair<Range, std::shared_ptr<Staging>>> maps;

    std::string description() const;
  };

  Buffers(Context& context, Commands& commands, Inputs& inputs)
      : context_(&context), commands_(&commands), inputs_(&inputs) {}

  void create(const Call& call);
  void partition(const Call& call);
  /// After the program's last reference has gone.
  void forget(Handle live);
  void map(const Call& call);
  void unmap(const Call& call);

  /// By recorded handle.
  Mem& find(Handle recorded) { return mems_[context_->objects.resolve(HandleType::mem, recorded)]; }
  /// Keeps a buffer and its host memory alive for as long as the result lives.
  std::shared_ptr<void> hold(Handle live);

 private:
  Context* context_;
  Commands* commands_;
  Inputs* inputs_;
  /// By live handle.
  std::unordered_map<Handle, Mem> mems_;
};

}  // namespace urr::replay
