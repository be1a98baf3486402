#include "schema/native.hpp"

#include <cstring>

namespace urr::schema {
namespace {

std::size_t native_size(const FieldInfo& field) {
  return field.shape == Shape::pointer ? sizeof(Address) : field.type.size;
}

}  // namespace

std::uint64_t Native::pointee(Field name) const {
  const Address address = get(name);
  return address != 0 ? load_scalar(pointer_to(address), table_->find(name)->type.size) : 0;
}

Native Native::child(Field name, std::size_t index) const {
  const FieldInfo& field = *table_->find(name);
  const auto type = static_cast<Struct>(field.type.index);
  std::byte* first = field.shape == Shape::pointer ? pointer_to(get(field)) : locate(field);
  return {*release_, type, first + index * release_->layout(type).size};
}

void Native::set(Argument argument) const {
  const FieldInfo* field = table_->find(argument.name);
  std::byte* place = field != nullptr ? locate(*field) : nullptr;
  if (place == nullptr) return;
  if (field->shape == Shape::value) {
    argument.value = release_->to_native(field->type, argument.value);
  }
  store_scalar(place, native_size(*field), argument.value);
}

NativeStruct::NativeStruct(const Release& release, Struct type, Arguments members,
                           const void* original)
    : Native(release, type, &storage_) {
  if (original != nullptr) {
    std::memcpy(storage_.data(), original, release.layout(type).size);
  } else {
    set({Field::stype, info(type).stype});
  }
  set(members);
}

}  // namespace urr::schema
