#include "schema/record.hpp"

#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <cstring>

#include "support/limits.hpp"

namespace urr::schema {
namespace {

using flatbuffers::Table;
using flatbuffers::Verifier;

constexpr flatbuffers::voffset_t vtable_entry(unsigned slot) {
  return 4 + 2 * slot;
}

const std::uint8_t* data_of(Bytes bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

/// flatc's verifiers, driven by the API tables instead of by 300 generated functions.
class CallVerifier {
 public:
  explicit CallVerifier(Bytes buffer)
      : start_(data_of(buffer)),
        verifier_(start_, buffer.size(), limits::nesting + 2),
        bytes_left_(buffer.size()) {}

  const Table* root() { return reinterpret_cast<const Table*>(target(start_ + 4)); }

  unsigned function() {
    const Table* table = root();
    if (table == nullptr || !table->VerifyTableStart(verifier_) ||
        !table->VerifyField<std::uint16_t>(verifier_, vtable_entry(0), 2)) {
      return function_count;
    }
    return std::min<unsigned>(table->GetField<std::uint16_t>(vtable_entry(0), 0), function_count);
  }

  bool table(const void* start, const TableInfo& layout) {
    const auto* fields = static_cast<const Table*>(start);
    if (fields == nullptr || !fields->VerifyTableStart(verifier_) || !take(4)) return false;
    for (const FieldInfo& item : layout.fields) {
      const std::uint8_t* place = fields->GetAddressOf(vtable_entry(item.slot));
      if (place != nullptr && !field(*fields, item, place)) return false;
    }
    return verifier_.EndTable();
  }

 private:
  /// Offsets that lead to one object could make a small record stand for any number of bytes.
  bool take(std::size_t bytes) { return !__builtin_sub_overflow(bytes_left_, bytes, &bytes_left_); }

  const std::uint8_t* target(const std::uint8_t* offset) {
    const auto distance = verifier_.VerifyOffset(offset - start_);
    return distance != 0 ? offset + distance : nullptr;
  }

  bool field(const Table& owner, const FieldInfo& item, const std::uint8_t* place) {
    const Type type = item.type;
    if (item.is_inline()) {
      return verifier_.VerifyAlignment(place - start_, type.size) &&
             verifier_.Verify(place - start_, type.size);
    }
    const std::uint8_t* object = target(place);
    if (object == nullptr) return false;
    if (type.kind == Kind::string) {
      return verifier_.VerifyString(reinterpret_cast<const flatbuffers::String*>(object)) &&
             take(load<std::uint32_t>(object));
    }
    if (type.kind == Kind::chain) {
      const auto tag = vtable_entry(item.slot - 1);
      if (!owner.VerifyField<std::uint8_t>(verifier_, tag, 1)) return false;
      const unsigned index = owner.GetField<std::uint8_t>(tag, 0) - 1U;
      return index < api.structs.size() && table(object, api.structs[index]);
    }
    if (type.kind != Kind::structure) {
      const std::size_t size = type.kind == Kind::payload ? sizeof(Extent) : type.size;
      return verifier_.VerifyVectorOrString(object, size) &&
             take(size * load<std::uint32_t>(object)) &&
             (load<std::uint32_t>(object) == 0 ||
              verifier_.VerifyAlignment(object + 4 - start_, std::min<std::size_t>(size, 8)));
    }
    if (!item.is_vector) return table(object, api.structs[type.index]);
    if (!verifier_.VerifyVectorOrString(object, 4)) return false;
    for (std::size_t index = 1; index <= load<std::uint32_t>(object); ++index) {
      if (!table(target(object + 4 * index), api.structs[type.index])) return false;
    }
    return true;
  }

  const std::uint8_t* start_;
  Verifier verifier_;
  std::size_t bytes_left_;
};

}  // namespace

Record Record::from_buffer(Bytes buffer) {
  Record record(nullptr, follow(buffer.data() + 4));
  record.info_ = &info(record.function()).table;
  return record;
}

Function Record::function() const {
  const std::byte* place = slot(0);
  return place != nullptr ? load<Function>(place) : Function::none;
}

std::uint64_t Record::get(Field name) const {
  const FieldInfo* field = find(name);
  const std::byte* place = field != nullptr ? slot(field->slot) : nullptr;
  if (place == nullptr) return 0;
  if (!field->is_vector) return load_scalar(place, field->type.size);
  const std::byte* vector = follow(place);
  return load<std::uint32_t>(vector) != 0 ? load_scalar(vector + 4, field->type.size) : 0;
}

std::size_t Record::count(Field name) const {
  const std::byte* place = locate(name);
  if (place == nullptr) return 0;
  return find(name)->is_vector ? load<std::uint32_t>(follow(place)) : 1;
}

Record Record::child(Field name, std::size_t index) const {
  if (index >= count(name)) return {};
  const FieldInfo& field = *find(name);
  const std::byte* object = follow(slot(field.slot));
  if (field.type.kind == Kind::chain) {
    return {&api.structs[load<std::uint8_t>(slot(field.slot - 1)) - 1], object};
  }
  return {&api.structs[field.type.index],
          field.is_vector ? follow(object + 4 + 4 * index) : object};
}

std::vector<Record> Record::children(Field name) const {
  std::vector<Record> elements(count(name));
  for (std::size_t index = 0; index < elements.size(); ++index)
    elements[index] = child(name, index);
  return elements;
}

OwnedRecord::OwnedRecord(Bytes buffer) : words_(round_up(buffer.size(), 8) / 8) {
  std::memcpy(words_.data(), buffer.data(), buffer.size());
}

unsigned peek_function(Bytes buffer) {
  return CallVerifier(buffer).function();
}

bool verify_call(Bytes buffer, Function function) {
  CallVerifier verifier(buffer);
  return verifier.table(verifier.root(), info(function).table);
}

}  // namespace urr::schema
