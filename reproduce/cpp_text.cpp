#include "reproduce/cpp_text.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace urr::reproduce {
namespace {

using namespace schema;

void add_item(std::string& list, const std::string& item) {
  list += (list.empty() ? "" : ", ") + item;
}

class Printer {
 public:
  Printer(const Release& release, CppNames& names) : release_(&release), names_(&names) {}

  /// The fields that the release has, as its header declares them.
  std::vector<const FieldInfo*> declared(const Record& record, const Layout& layout,
                                         bool is_call) const {
    const TableInfo& table = record.table();
    if (!layout) throw Unsupported("oneAPI {} lacks {}", release_->name, table.name);
    const auto offset_of = [&](const FieldInfo* field) {
      return layout.offsets[field - table.fields.data()];
    };
    std::vector<const FieldInfo*> fields;
    for (const FieldInfo& field : table.fields) {
      if (offset_of(&field) >= 0) {
        fields.push_back(&field);
      } else if (field.is_inline() ? record.get(field.name) != 0
                                   : !field.is_output && record.count(field.name) != 0) {
        throw Unsupported("{} has no {} in oneAPI {}", table.name, name_of(field.name),
                          release_->name);
      }
    }
    if (!is_call) {
      std::ranges::stable_sort(fields, {}, offset_of);
      return fields;
    }
    fields.clear();
    for (const unsigned char index : release_->parameters[static_cast<int>(record.function())]) {
      fields.push_back(&table.fields[index]);
    }
    return fields;
  }

  std::string field(const Record& record, const FieldInfo& about) {
    const Field name = about.name;
    const Type type = about.type;
    if (about.is_inline()) return scalar(type, record.get(name));
    if (!record.has(name))
      return about.shape == Shape::pointer || type.kind != Kind::structure ? null(about) : "{}";
    if (about.is_output) {
      return type.kind == Kind::handle ? names_->output(static_cast<HandleType>(type.index))
                                       : "Ignored()";
    }
    if (type.kind == Kind::string) {
      const std::string text = literal(record.text(name));
      return about.tag_field >= 0 ? format("const_cast<char*>({})", text) : text;
    }
    if (type.kind == Kind::chain || (type.kind == Kind::structure && !about.is_vector)) {
      const std::string text = structure(record.child(name));
      return type.kind == Kind::chain || about.shape == Shape::pointer ? format("pointer({})", text)
                                                                       : text;
    }
    return elements(record, about);
  }

 private:
  static std::string null(const FieldInfo& about) {
    return about.shape == Shape::array ? "{}" : "nullptr";
  }

  std::string elements(const Record& record, const FieldInfo& about) {
    const Type type = about.type;
    const std::uint64_t count = about.count_field < 0
                                    ? about.fixed_count
                                    : record.get(record.table().fields[about.count_field].name);
    if (record.count(about.name) < count) {
      throw Unsupported("the trace holds less of {} than the call asks for", name_of(about.name));
    }
    if (count == 0) return "nullptr";
    const Bytes bytes = record.array<std::byte>(about.name);
    if (type.kind == Kind::bytes) return names_->bytes(record, bytes.first(count));
    std::string items;
    for (std::size_t index = 0; index < count; ++index) {
      add_item(items, type.kind == Kind::structure
                          ? structure(record.child(about.name, index))
                          : scalar(type, load_scalar(bytes.data() + index * type.size, type.size)));
    }
    if (about.shape == Shape::array) return format("{{{}}}", items);
    const std::string_view element = type.kind == Kind::address   ? "<void*>"
                                     : type.kind != Kind::integer ? ""
                                     : type.size == 8             ? "<size_t>"
                                                                  : "<uint32_t>";
    return format("list{}({{{}}})", element, items);
  }

  std::string structure(const Record& record) {
    if (record.type() == Struct::base_properties) {
      throw Unsupported("its pNext chain holds the unknown structure type {}",
                        record.get(Field::stype));
    }
    std::string members;
    for (const FieldInfo* about : declared(record, release_->layout(record.type()), false)) {
      if (!record.has(about->name) && about->tag_field >= 0) continue;
      const std::string member = format(".{} = {}", name_of(about->name), field(record, *about));
      // Each union of the API is a member called "value".
      add_item(members, about->tag_field >= 0 ? format(".value = {{{}}}", member) : member);
    }
    return format("{}{{{}}}", record.table().name, members);
  }

  std::string scalar(Type type, std::uint64_t value) {
    switch (type.kind) {
      case Kind::boolean: return value != 0 ? "true" : "false";
      case Kind::signed_integer: return format("{}", static_cast<std::int32_t>(value));
      case Kind::real: return format("std::bit_cast<float>({:#x}U)", value);
      case Kind::enumeration:
      case Kind::flags: return enumerator(type, value);
      case Kind::handle:
        return value != 0 ? names_->handle(static_cast<HandleType>(type.index), value) : "nullptr";
      case Kind::address: return value != 0 ? names_->address(value) : "nullptr";
      default: return format("{}{}", value, value >> 63 != 0 ? "U" : "");
    }
  }

  std::string enumerator(Type type, std::uint64_t value) const {
    release_->to_native(type, value);  // Throws if the release lacks it.
    if (type.kind == Kind::flags || find_enumerator(type, value) != nullptr) {
      return value_name(type, value);
    }
    return format("decltype({})({})", api.enums[type.index].front().name, value);
  }

  const Release* release_;
  CppNames* names_;
};

}  // namespace

std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    // Two question marks start a trigraph.
    if (letter == '"' || letter == '\\' || letter == '?') {
      quoted += {'\\', letter};
    } else if (code < ' ' || code > '~') {
      quoted += format("\\{:03o}", code);
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

std::string call_text(const Release& release, const Record& call, CppNames& names,
                      const Overrides& overrides) {
  Printer printer(release, names);
  std::string arguments;
  for (const FieldInfo* about : printer.declared(call, release.layout(call.function()), true)) {
    const auto given = overrides.find(about->name);
    add_item(arguments, given != overrides.end() ? given->second : printer.field(call, *about));
  }
  return format("{}({})", call.table().name, arguments);
}

}  // namespace urr::reproduce
