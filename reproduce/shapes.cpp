#include "reproduce/shapes.hpp"

namespace urr::reproduce {
namespace {

using analysis::Access;
using schema::Field;
using schema::Record;

constexpr std::uint64_t several_pitches = ~std::uint64_t{0};

void add_elements(Layout& layout, const spirv::Kernel& facts, const Access& access) {
  if (access.route == Access::Route::device_global || access.argument >= facts.parameters.size()) {
    return;
  }
  for (const spirv::Elements& elements : facts.parameters[access.argument].elements) {
    if (elements.pointer_offset != access.place &&
        elements.pointer_offset != spirv::Elements::any) {
      continue;
    }
    layout.add(elements.read, access.pointer);
    layout.add(elements.written, access.pointer);
  }
}

ElementType channel_type(const Record& image_format) {
  namespace type = ur::image_channel_type;
  switch (image_format.get(Field::channelType)) {
    case type::snorm_int8:
    case type::signed_int8: return ElementType::i8;
    case type::unorm_int8:
    case type::unsigned_int8: return ElementType::u8;
    case type::snorm_int16:
    case type::signed_int16: return ElementType::i16;
    case type::signed_int32: return ElementType::i32;
    case type::int_101010:
    case type::unsigned_int32: return ElementType::u32;
    case type::half_float: return ElementType::f16;
    case type::float_: return ElementType::f32;
    default: return ElementType::u16;
  }
}

class Finder {
 public:
  explicit Finder(trace::Reader& reader) : accesses_(reader) {}

  void visit(const fb::Note&, Bytes) {}
  bool visit(const trace::Call& call) {
    const auto operations = accesses_.add(call);
    while (shapes.size() < accesses_.memories().size()) {
      const Memory& memory = accesses_.memories()[shapes.size()];
      Shape& shape = shapes.emplace_back(Shape{.pitch = memory.pitch});
      if (memory.kind != Memory::Kind::image) continue;
      shape.layout = Layout(channel_type(call.arguments.child(Field::pImageFormat)));
      shape.pixel_size = shape_of(call.arguments).pixel_size;
    }
    for (const analysis::Operation& operation : operations) {
      for (const Access& access : operation.accesses) add(operation, access);
    }
    return true;
  }

  std::vector<Shape> shapes;

 private:
  void add(const analysis::Operation& operation, const Access& access) {
    const Memory& memory = *access.memory;
    if (memory.kind == Memory::Kind::ordinary || memory.kind == Memory::Kind::image) return;
    Shape& shape = shapes[memory.index];
    if (operation.launch != nullptr) {
      const analysis::KernelCode* code = operation.launch->code;
      if (seen_.emplace(code, access.argument, access.place, &memory, access.pointer).second) {
        add_elements(shape.layout, code->facts, access);
      }
    } else if (access.box.height > 1 && memory.pitch == 0) {
      const bool agrees = shape.pitch == 0 || shape.pitch == access.box.row_pitch;
      shape.pitch = agrees ? access.box.row_pitch : several_pitches;
    }
  }

  analysis::Accesses accesses_;
  std::set<std::tuple<const void*, std::uint32_t, std::uint32_t, const Memory*, std::uint64_t>>
      seen_;
};

}  // namespace

Layout layout_in(std::span<const analysis::Operation> operations, const Memory& memory) {
  Layout layout;
  for (const analysis::Operation& operation : operations) {
    for (const Access& access : operation.accesses) {
      if (operation.launch == nullptr || access.memory != &memory) continue;
      add_elements(layout, operation.launch->code->facts, access);
    }
  }
  return layout;
}

std::vector<Shape> find_shapes(trace::Reader& reader, const std::function<void()>& step) {
  Finder finder(reader);
  for_each_record({&reader}, step, finder);
  for (Shape& shape : finder.shapes) {
    if (shape.pitch == several_pitches) shape.pitch = 0;
  }
  return std::move(finder.shapes);
}

}  // namespace urr::reproduce
