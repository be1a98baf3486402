#pragma once

#include <unordered_map>

#include "schema/decoder.hpp"
#include "trace/reader.hpp"

namespace urr::replay {

using namespace schema;

/// The live handle for each recorded one. A recorded handle that the runtime reused stands for its
/// latest object.
class Objects final : public Resolver {
 public:
  explicit Objects(trace::Reader& reader) : reader_(&reader) {}

  /// The live handle may be null, for an object that replay does without. Returns the live
  /// handle that the recorded one stood for until now, or null.
  Handle bind(HandleType type, Handle recorded, Handle live, int references = 1);
  /// Forgets a handle, if it still stands for that live one and has no references. Returns whether.
  bool unbind(HandleType type, Handle recorded, Handle live);
  bool is_bound(HandleType type, Handle recorded) const {
    return objects_[static_cast<int>(type)].contains(recorded);
  }
  /// Changes whenever a recorded handle may have come to stand for another live one.
  std::uint64_t bindings(HandleType type) const { return bindings_[static_cast<int>(type)]; }
  /// Binds every handle that the recorded call put out.
  void bind_outputs(const Record& call, const Native& issued);

  /// Count the program's references, and return how many it has now. release() returns -1 if it
  /// held none, as for the program that a failed link gives.
  int retain(HandleType type, Handle recorded);
  int release(HandleType type, Handle recorded);
  bool is_held(HandleType type, Handle recorded) const;

  Handle resolve(HandleType type, Handle recorded) override;
  std::vector<std::byte> payload(Extents extents) override { return reader_->read(extents); }

  /// For devices that no note has named.
  Handle fallback_device = 0;

 private:
  struct Object {
    Handle live = 0;
    int references = 0;
  };
  trace::Reader* reader_;
  std::array<std::unordered_map<Handle, Object>, handle_type_count> objects_;
  std::array<std::uint64_t, handle_type_count> bindings_{};
};

/// Several recorded devices may have become one, which a list of devices must not repeat.
void remove_repeated_devices(const Native& call);

}  // namespace urr::replay
