#include "analysis/value_text.hpp"

#include <cmath>

#include "support/elements.hpp"
#include "support/text.hpp"

namespace urr::analysis {

using namespace schema;
using Sort = Value::Sort;

std::string text_of(Bytes bytes, std::uint64_t offset, bool is_whole) {
  const std::size_t width = is_whole ? bytes.size() : 4;
  const Bytes part = bytes.subspan(offset / width * width)
                         .first(std::min(width, bytes.size() - offset / width * width));
  if (!std::has_single_bit(part.size())) return hex(part);
  constexpr std::array integers = {ElementType::u8, ElementType::i16, ElementType::i32,
                                   ElementType::i64};
  std::string text = element_text(integers.at(std::countr_zero(part.size())), part.data());
  const ElementType real = part.size() == 8 ? ElementType::f64 : ElementType::f32;
  const double size = part.size() >= 4 ? std::abs(element_value(real, part.data())) : 0;
  if (size > 1e-20 && size < 1e20) {
    text += format(", or {} as {}", element_text(real, part.data()), name_of(real));
  }
  return format("{} (bytes {})", text, hex(part));
}

std::string text_of(const Outline& run, const Value* value) {
  if (value == nullptr) return "0, null or none";
  const std::string offset = value->number != 0 ? format("+{}", value->number) : "";
  switch (value->sort) {
    case Sort::handle:
      return format("{}#{}", name_of(static_cast<HandleType>(value->type.index)), value->number);
    case Sort::pointer: return run.name_of_memory(value->object) + offset;
    case Sort::local: return format("{} of local memory", counted(value->number, "byte"));
    case Sort::bytes: return counted(value->size, "byte");
    case Sort::text:
      return {reinterpret_cast<const char*>(run.bytes_of(*value).data()), value->size};
    default: break;
  }
  const bool is_named =
      value->type.kind == schema::Kind::enumeration || value->type.kind == schema::Kind::flags;
  return is_named ? value_name(value->type, value->number) : format("{}", value->number);
}

std::string name_of(const Value& value) {
  if (value.field == Field::none) return format("argument {}", value.index);
  const std::string index = value.index >= 0 ? format("[{}]", value.index) : "";
  if (value.parent == Field::none) return format("{}{}", name_of(value.field), index);
  return format("{}{}.{}", name_of(value.parent), index, name_of(value.field));
}

}  // namespace urr::analysis
