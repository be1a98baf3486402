#include "schema/geometry.hpp"

#include "support/error.hpp"
#include "support/limits.hpp"

namespace urr::schema {
namespace {

std::uint64_t multiply_add(std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  if (__builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(a, c, &a)) {
    throw Unsupported("the sizes of its memory region overflow");
  }
  return a;
}

std::uint64_t channel_count(std::uint64_t order) {
  namespace channels = ur::image_channel_order;
  switch (order) {
    case channels::a:
    case channels::r:
    case channels::intensity:
    case channels::luminance: return 1;
    case channels::rg:
    case channels::ra:
    case channels::rx: return 2;
    case channels::rgb:
    case channels::rgx: return 3;
    default: return 4;
  }
}

std::uint64_t pixel_size(const Record& image_format) {
  namespace type = ur::image_channel_type;
  const std::uint64_t channels = channel_count(image_format.get(Field::channelOrder));
  switch (image_format.get(Field::channelType)) {
    case type::unorm_short_565:
    case type::unorm_short_555: return 2;
    case type::int_101010: return 4;
    case type::snorm_int8:
    case type::unorm_int8:
    case type::signed_int8:
    case type::unsigned_int8: return channels;
    case type::signed_int32:
    case type::unsigned_int32:
    case type::float_: return 4 * channels;
    default: return 2 * channels;
  }
}

/// A pitch of zero means that rows or slices are packed.
void settle_pitches(Box& box, const MemoryShape& image) {
  if (image.is_1d_array && box.slice_pitch != 0) box.row_pitch = box.slice_pitch;
  if (box.row_pitch == 0) box.row_pitch = box.width;
  if (box.slice_pitch == 0) box.slice_pitch = multiply_add(box.row_pitch, box.height, 0);
}

}  // namespace

Ranges Box::ranges() const {
  if (width == 0 || height == 0 || depth == 0) return {};
  const std::uint64_t slice = multiply_add(height - 1, row_pitch, width);
  const std::uint64_t end = multiply_add(1, multiply_add(depth - 1, slice_pitch, slice), start);
  const bool rows_touch = height == 1 || row_pitch <= width;
  if (rows_touch && (depth == 1 || slice_pitch <= slice)) return Range{start, end};
  if (multiply_add(rows_touch ? 1 : height, depth, 0) > limits::rows) {
    throw Unsupported("its memory region has more than the limit of {} rows", limits::rows);
  }

  std::vector<std::uint64_t> starts;
  for (std::uint64_t index = 0; index < depth; ++index) {
    for (std::uint64_t row = 0; row < (rows_touch ? 1 : height); ++row) {
      starts.push_back(start + index * slice_pitch + row * row_pitch);
    }
  }
  if (depth > 1 && slice_pitch < slice) std::ranges::sort(starts);
  Ranges all;
  for (const std::uint64_t at : starts) all.append({at, at + (rows_touch ? slice : width)});
  return all;
}

MemoryShape shape_of(const Record& creation) {
  const Record image = creation.child(Field::pImageDesc);
  if (!image) {
    const Record region = creation.child(Field::pRegion);
    return {.pixels = {(region ? region : creation).get(Field::size), 1, 1}};
  }
  MemoryShape shape{.is_image = true,
                    .pixel_size = pixel_size(creation.child(Field::pImageFormat))};
  const std::uint64_t width = image.get(Field::width);
  const std::uint64_t height = image.get(Field::height);
  const std::uint64_t layers = image.get(Field::arraySize);
  switch (image.get(Field::type)) {
    case ur::mem_type::image1d: shape.pixels = {width, 1, 1}; break;
    case ur::mem_type::image1d_array:
      shape.pixels = {width, layers, 1};
      shape.is_1d_array = true;
      break;
    case ur::mem_type::image2d: shape.pixels = {width, height, 1}; break;
    case ur::mem_type::image2d_array: shape.pixels = {width, height, layers}; break;
    default: shape.pixels = {width, height, image.get(Field::depth)};
  }
  return shape;
}

Box initial_contents(const Record& creation) {
  constexpr auto from_host = ur::mem_flag::use_host_pointer |
                             ur::mem_flag::alloc_copy_host_pointer |
                             ur::mem_flag::alloc_host_pointer;
  if ((creation.get(Field::flags) & from_host) == 0) return {};
  const MemoryShape shape = shape_of(creation);
  const Record image = creation.child(Field::pImageDesc);
  Box box{.start = (image ? creation : creation.child(Field::pProperties)).get(Field::pHost),
          .width = multiply_add(shape.pixels[0], shape.pixel_size, 0),
          .height = shape.pixels[1],
          .depth = shape.pixels[2],
          .row_pitch = image.get(Field::rowPitch),
          .slice_pitch = image.get(Field::slicePitch)};
  settle_pitches(box, shape);
  return box.start != 0 ? box : Box{};
}

std::uint64_t allocation_size(const Record& allocation) {
  return allocation.has(Field::size)
             ? allocation.get(Field::size)
             : allocation.get(Field::pResultPitch) * allocation.get(Field::height);
}

Box box_of(const Record& call, const Operand& operand, const MemoryShape& image) {
  Box box{.start = call.get(operand.pointer) + call.get(operand.offset),
          .width = call.get(operand.width),
          .height = operand.height != Field::none ? call.get(operand.height) : 1,
          .row_pitch = call.get(operand.row_pitch),
          .slice_pitch = call.get(operand.slice_pitch)};
  if (const Record region = call.child(operand.region)) {
    box.width = multiply_add(region.get(Field::width), image.pixel_size, 0);
    box.height = region.get(Field::height);
    box.depth = region.get(Field::depth);
  }
  settle_pitches(box, image);
  const Record origin = call.child(operand.origin);
  box.start = multiply_add(origin.get(Field::x), image.pixel_size, box.start);
  box.start = multiply_add(origin.get(Field::y), box.row_pitch, box.start);
  box.start = multiply_add(origin.get(Field::z), box.slice_pitch, box.start);
  return box;
}

}  // namespace urr::schema
