#include <algorithm>
#include <bit>

#include "analysis/json.hpp"
#include "support/printable_json.hpp"
#include "support/text.hpp"

namespace urr::analysis {
namespace {

using namespace schema;

class Describer {
 public:
  explicit Describer(Names& names) : names_(&names) {}

  Json field(const Record& record, const FieldInfo& about) {
    const Field name = about.name;
    const Type type = about.type;
    if (!record.has(name)) return nullptr;
    if (type.kind == Kind::string) return record.text(name);
    if (type.kind == Kind::payload) return payload(record.array<Extent>(name));
    if (type.kind == Kind::bytes) return bytes(record, name);
    if (about.is_inline()) return scalar(type, record.get(name));
    if (!about.is_vector) return structure(record.child(name));

    Json elements = Json::array();
    for (std::size_t index = 0; index < record.count(name); ++index) {
      elements.push_back(type.kind == Kind::structure
                             ? structure(record.child(name, index))
                             : element(type, record.array<std::byte>(name).data(), index));
    }
    const bool is_single = about.fixed_count == 1 && elements.size() == 1;
    return is_single ? elements.front() : elements;
  }

 private:
  Json structure(const Record& record) {
    Json members = Json::object();
    for (const FieldInfo& about : record.table().fields) {
      if (about.tag_field >= 0 && !record.has(about.name)) continue;
      members[name_of(about.name)] = field(record, about);
    }
    return members;
  }

  Json element(Type type, const std::byte* elements, std::size_t index) {
    return scalar(type, load_scalar(elements + index * type.size, type.size));
  }

  Json scalar(Type type, std::uint64_t value) {
    switch (type.kind) {
      case Kind::boolean: return value != 0;
      case Kind::signed_integer: return static_cast<std::int32_t>(value);
      case Kind::real: return std::bit_cast<float>(static_cast<std::uint32_t>(value));
      case Kind::enumeration:
      case Kind::flags: return value_name(type, value);
      case Kind::handle:
        return value != 0 ? Json(names_->handle(static_cast<HandleType>(type.index), value))
                          : Json();
      case Kind::address: return value != 0 ? Json(names_->address(value)) : Json();
      default: return value;
    }
  }

  static Json payload(Extents extents) {
    std::uint64_t size = 0;
    for (const Extent& extent : extents) size += extent.size;
    return {{"bytes", size}};
  }

  /// A property's value is shown as its type; other bytes in hexadecimal.
  Json bytes(const Record& record, Field name) {
    const Bytes data = record.array<std::byte>(name);
    const FieldInfo* property =
        name == Field::pPropValue ? record.table().find(Field::propName) : nullptr;
    const Enumerator* known = property != nullptr
                                  ? find_enumerator(property->type, record.get(Field::propName))
                                  : nullptr;
    if (known == nullptr || known->answer.kind == Kind::none || data.size() < known->answer.size) {
      return hex(data);
    }
    const Type type = known->answer;
    if (type.kind == Kind::string) {
      const std::string_view text = record.text(name);
      return known->name.ends_with("_IL") ? hex(data)
                                          : std::string(text.substr(0, text.find('\0')));
    }
    if (!known->answer_is_array) return element(type, data.data(), 0);
    Json elements = Json::array();
    for (std::size_t index = 0; index < data.size() / type.size; ++index) {
      elements.push_back(element(type, data.data(), index));
    }
    return elements;
  }

  Names* names_;
};

}  // namespace

std::string to_text(const Json& json, int indent) {
  return printable_json(json.dump(indent, ' ', false, Json::error_handler_t::replace));
}

Json describe(const Record& record, const FieldInfo& field, Names& names) {
  return Describer(names).field(record, field);
}

Json describe(const trace::Call& call, Identities& identities, std::uint64_t origin) {
  const Record& record = call.arguments;
  Json arguments = Json::object();
  Describer describer(identities);
  // Inputs first, since an output may be given the handle that an input had.
  for (const FieldInfo& about : record.table().fields) {
    if (about.is_inline() && !record.has(about.name)) continue;  // The release lacked it.
    arguments[name_of(about.name)] = about.is_output ? Json() : describer.field(record, about);
  }
  identities.add_outputs(call);
  for (const FieldInfo& about : record.table().fields) {
    if (about.is_output) arguments[name_of(about.name)] = describer.field(record, about);
  }
  identities.add_frees(call);

  const trace::Stamp& stamp = call.stamp;
  Json json{{"call", number(call.id)},
            {"thread", stamp.thread},
            {"function", name_of(call.function())},
            {"args", std::move(arguments)},
            {"result", stamp.result ? Json(result_name(*stamp.result)) : Json()},
            {"entry_ns", stamp.entry - origin},
            {"exit_ns", stamp.result ? Json(stamp.exit - origin) : Json()}};
  const std::string kernel =
      identities.kernel_name(record.get(Field::hKernel) | record.get(Field::phKernel));
  if (!kernel.empty()) json["kernel"] = kernel;
  return json;
}

}  // namespace urr::analysis
