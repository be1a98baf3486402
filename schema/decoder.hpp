#pragma once

#include <memory_resource>

#include "schema/record.hpp"

namespace urr::schema {

/// What a recorded call needs from the process that issues it again.
class Resolver {
 public:
  /// The live handle for a recorded one, which is not null. Throws if there is none.
  virtual Handle resolve(HandleType type, Handle recorded) = 0;
  virtual std::vector<std::byte> payload(Extents extents) = 0;

 protected:
  ~Resolver() = default;
};

/// A recorded parameter's name in another function. Field::none drops it.
struct Rename {
  Field recorded;
  Field target = Field::none;
};
using Renames = std::span<const Rename>;

/// A recorded call rebuilt for a release, which may be another than the recording one: fields are
/// matched by name. Handles are resolved and outputs get room. Addresses are left null for the
/// caller to set, so that no number from a trace is ever used as a pointer.
class Invocation : public Native {
 public:
  /// Rebuilds the record as a call to `function`, which need not be the recorded one. Throws
  /// Unsupported if that would lose a recorded input.
  Invocation(const Release& release, Function function, const Record& record, Resolver& resolver,
             Renames renames = {});
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  Function function() const { return function_; }
  const Frame& frame() const { return frame_; }
  /// Zeroed room that lives as long as this object.
  std::byte* allocate(std::size_t size);

 private:
  void fill(const Native& target, const Record& source, Renames renames);
  void fill_field(std::byte* place, const FieldInfo& field, const Record& source);
  void fill_elements(std::byte* elements, const FieldInfo& field, const Record& source,
                     std::size_t count);
  Address payload(const Record& source, const FieldInfo& field, std::uint64_t count);
  Address structure(const Record& source);
  std::uint64_t scalar(Type type, std::uint64_t recorded);

  Function function_;
  Frame frame_{};
  Resolver* resolver_;
  std::array<std::byte, 512> first_block_;
  std::pmr::monotonic_buffer_resource arena_{first_block_.data(), first_block_.size()};
};

}  // namespace urr::schema
