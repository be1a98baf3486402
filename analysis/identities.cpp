#include "analysis/identities.hpp"

#include "schema/geometry.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace urr::analysis {

using namespace schema;

void Identities::add_allocation(Address address, std::uint64_t size) {
  if (address == 0 || address + size < address) return;
  allocations_.insert({address, address + size}, {AllocationId{++allocation_count_}, true});
}

void Identities::add_outputs(const trace::Call& call) {
  if (call.stamp.failed()) return;
  const Record& arguments = call.arguments;
  const FunctionInfo& about = info(call.function());
  // A query lists objects that exist already.
  const bool makes_objects = about.function_class != FunctionClass::query ||
                             call.function() == Function::urLoaderConfigCreate;
  for (const FieldInfo& field : about.table.fields) {
    if (!makes_objects || !field.is_output || field.type.kind != Kind::handle) continue;
    for (const Handle made : arguments.array(field.name)) {
      numbers_[field.type.index][made] = ++counts_[field.type.index];
    }
  }
  if (about.role == Role::allocate) {
    add_allocation(arguments.get(Field::ppMem), allocation_size(arguments));
  } else if (call.function() == Function::urKernelCreate) {
    kernel_names_[arguments.get(Field::phKernel)] =
        demangle(std::string(arguments.text(Field::pKernelName)));
  }
}

void Identities::add_frees(const trace::Call& call) {
  if (call.stamp.failed() || info(call.function()).role != Role::free) return;
  if (auto* slot = allocations_.find(call.arguments.get(Field::pMem))) slot->entry.is_live = false;
}

std::string Identities::handle(HandleType type, Handle value) {
  const int index = static_cast<int>(type);
  std::uint64_t& number = numbers_[index][value];
  if (number == 0) number = ++counts_[index];
  std::string_view name = name_of(type);
  if (name.starts_with("exp_")) name.remove_prefix(4);
  return format("{}#{}", name, number);
}

std::string Identities::address(Address value) {
  const auto* slot = allocations_.find(value);
  if (slot == nullptr || !slot->entry.is_live) return format("{:#x}", value);
  const std::uint64_t offset = value - slot->range.begin;
  return offset == 0 ? format("usm#{}", slot->entry.id)
                     : format("usm#{}+{}", slot->entry.id, offset);
}

std::string Identities::kernel_name(Handle kernel) const {
  const auto found = kernel_names_.find(kernel);
  return found != kernel_names_.end() ? found->second : std::string();
}

}  // namespace urr::analysis
