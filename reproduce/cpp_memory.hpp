#pragma once

#include "reproduce/cpp_files.hpp"
#include "reproduce/cpp_text.hpp"
#include "reproduce/shapes.hpp"

namespace urr::reproduce {

/// The ordinary memory of each command buffer, by the call that made it. One block serves all its
/// commands, so that one may read what another has downloaded.
std::unordered_map<CallId, Ranges> find_graph_spans(trace::Reader& reader,
                                                    const std::function<void()>& step);

/// The statements of an exported program that make, fill and check memory. Calls are given by the
/// numbers that the program shows. Everything throws Unsupported for what it cannot express.
class CppMemory {
 public:
  CppMemory(State& state, CppFiles& files, std::vector<Shape> shapes)
      : state_(&state), files_(&files), shapes_(std::move(shapes)) {}

  /// Names the allocation or the device global that a call made.
  void add_usm(const Memory& memory, std::uint64_t call) { usm_calls_[&memory] = call; }
  /// "usm[3]".
  std::string name_of(const Memory& memory) const;
  /// A pointer to live USM, or to the host memory that stage() was last given. Else nothing.
  std::optional<std::string> address(Address recorded) const;
  /// A pointer to an argument's bytes. `is_pointer` says where their type has pointers.
  std::string value(Bytes bytes, const std::function<bool(std::size_t)>& is_pointer) const;

  /// The ordinary memory of one command, command buffer or buffer, in one block of the program.
  struct Block {
    std::uint64_t call = 0;
    /// Recorded addresses, and where they start in the block.
    std::vector<std::pair<Range, std::uint64_t>> spans;
    /// What a download into it holds.
    std::string type;

    /// What turns the addresses of this range into offsets.
    std::optional<std::uint64_t> shift_of(Range range) const;
  };
  /// The ordinary memory that an operation points to, from the pointers themselves on.
  static Ranges spans_of(const analysis::Operation& operation, const schema::Record& call);
  /// Makes a block, unless there are no spans.
  Block allocate(std::uint64_t call, const Ranges& spans);
  void stage(const Block* block) { staged_ = block; }
  /// Writes the latest call's inputs to the block. `find` gives the block of a download, if it has
  /// one, and sees to it that the download has finished.
  void deliver(std::uint64_t call, const Block& block,
               const std::function<const Block*(CallId)>& find);

  /// `mem` is the name of the note's buffer or image, or empty.
  void preset(std::uint64_t next_call, const fb::Preset& note, const Memory* memory,
              const std::string& mem);
  void check_output(std::uint64_t call, const fb::Output& note, const Memory* memory,
                    const std::string& mem);
  void check_download(std::uint64_t call, const fb::Download& note, const Block& block);
  /// For a write of the host, `call` is the next one.
  void change(std::uint64_t call, const fb::Change& note, const Memory* memory);

  /// ", Type::f32" for floats that start at this offset, and else nothing.
  std::string type_of(const Memory& memory, std::uint64_t offset = 0) const;

 private:
  State* state_;
  CppFiles* files_;
  std::vector<Shape> shapes_;
  std::unordered_map<const Memory*, std::uint64_t> usm_calls_;
  const Block* staged_ = nullptr;
};

}  // namespace urr::reproduce
