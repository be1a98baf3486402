#include "trace/edited_call.hpp"

namespace urr::trace {

using namespace schema;

std::size_t EditedCall::table() const {
  return 4 + load<std::uint32_t>(&bytes_[4]);
}

std::size_t EditedCall::entry_of(const FieldInfo& field) const {
  return table() - load<std::int32_t>(&bytes_[table()]) + 4 + 2 * std::size_t{field.slot};
}

void EditedCall::set_array(Field field, Bytes elements, std::size_t count) {
  const std::size_t entry = entry_of(*about().find(field));
  if (count == 0) return store<std::uint16_t>(&bytes_[entry], 0);
  // Offsets lead forwards, so the new vector can follow all else. Its elements are 8-aligned.
  const std::size_t offset = table() + load<std::uint16_t>(&bytes_[entry]);
  const std::size_t vector = round_up(bytes_.size(), 8) + 4;
  bytes_.resize(round_up(vector + 4 + elements.size(), 8));
  store<std::uint32_t>(&bytes_[offset], vector - offset);
  store<std::uint32_t>(&bytes_[vector], count);
  std::ranges::copy(elements, &bytes_[vector + 4]);
  store<std::uint32_t>(bytes_.data(), bytes_.size() - 4);
}

void EditedCall::set_wait_list(std::span<const Handle> events) {
  const FieldInfo& count = about().fields[about().find(Field::phEventWaitList)->count_field];
  if (Record::from_buffer(bytes_).has(count.name)) {
    store_scalar(&bytes_[table() + load<std::uint16_t>(&bytes_[entry_of(count)])], count.type.size,
                 events.size());
  }
  set_array(Field::phEventWaitList, events);
}

}  // namespace urr::trace
