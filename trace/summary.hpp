#pragma once

#include <unordered_map>
#include <vector>

#include "schema/container_generated.h"
#include "trace/records.hpp"

namespace urr::trace {

struct KernelUse {
  std::string name;
  std::uint64_t launches = 0;
  /// Zero if the recording device did not tell.
  std::uint32_t sub_group_size = 0;
  /// "file:line" of its first launch in the program's source, where that is known.
  std::string source;
};

/// What can be said of a whole trace without reading it. The index stores it, and a scan of the
/// records rebuilds it.
class Summary {
 public:
  Summary() = default;
  /// The index must be verified. Throws Damaged.
  explicit Summary(const fb::Index& index);
  flatbuffers::Offset<fb::Index> write(flatbuffers::FlatBufferBuilder& builder,
                                       const std::vector<fb::FrameEntry>& frames) const;

  void add_call(const schema::Record& call, const Stamp& stamp);
  /// For a call that was added without a result.
  void add_return(schema::Result result);
  void add_note(Bytes buffer);

  std::uint64_t calls() const;
  /// Kernels in a command buffer count each time that it runs.
  std::uint64_t launches() const;

  /// The first of each kind, or null.
  const fb::Process* process() const;
  const fb::End* end() const;
  /// The problem with the lowest call number at which replay must stop, or null.
  const fb::Problem* obstacle() const;
  std::vector<const fb::Device*> devices() const;
  /// The first few of each severity.
  std::vector<const fb::Problem*> problems() const;

  std::vector<std::uint64_t> function_calls = std::vector<std::uint64_t>(schema::function_count);
  std::uint64_t failed_calls = 0;
  std::uint64_t open_calls = 0;
  std::uint32_t threads = 0;
  std::vector<KernelUse> kernels;
  /// Whether any kernel has that property; see fb::Kernel.
  bool inspects_addresses = false;
  bool unaligned_pointers = false;
  bool atomics = false;

 private:
  template <typename Body>
  std::vector<const Body*> kept() const;
  bool has_room_for(const fb::Note& note);
  void add_kernel(const fb::Kernel& kernel);
  void count_launches(const schema::Record& call);

  std::vector<schema::OwnedRecord> notes_;
  std::unordered_map<int, int> kept_counts_;
  std::unordered_map<std::string, std::size_t> kernels_by_name_;
  std::unordered_map<Handle, std::size_t> kernels_by_handle_;
  std::unordered_map<Handle, std::vector<std::size_t>> graph_kernels_;
};

}  // namespace urr::trace
