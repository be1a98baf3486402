#pragma once

#include <array>
#include <unordered_map>

#include "support/address_index.hpp"
#include "trace/records.hpp"

namespace urr::analysis {

/// What a call's handles and pointers are shown as.
class Names {
 public:
  virtual ~Names() = default;
  virtual std::string handle(schema::HandleType type, Handle value) = 0;
  virtual std::string address(Address value) = 0;
};

/// Gives objects and allocations names that are never reused, and that are the same in every run
/// that makes the same calls: "queue#2", "usm#3+128". It must see each call in order.
class Identities final : public Names {
 public:
  /// Names what a call made. Call it after describing the inputs, and before the outputs.
  void add_outputs(const trace::Call& call);
  /// Ends the allocation that a call frees. Call it last.
  void add_frees(const trace::Call& call);

  /// A handle that no call made gets its name on first sight.
  std::string handle(schema::HandleType type, Handle value) override;
  /// "usm#3+128" inside or just past a live allocation, and else the number in hexadecimal.
  std::string address(Address value) override;
  /// The demangled name of a kernel, or nothing.
  std::string kernel_name(Handle kernel) const;

 private:
  struct Allocation {
    AllocationId id;
    bool is_live;
  };
  void add_allocation(Address address, std::uint64_t size);

  std::array<std::unordered_map<Handle, std::uint64_t>, schema::handle_type_count> numbers_;
  std::array<std::uint64_t, schema::handle_type_count> counts_{};
  AddressIndex<Allocation> allocations_;
  std::uint64_t allocation_count_ = 0;
  std::unordered_map<Handle, std::string> kernel_names_;
};

}  // namespace urr::analysis
