#include "replay/bounds.hpp"

#include "support/limits.hpp"
#include "support/text.hpp"

namespace urr::replay {
namespace {

using limits::product;

bool fits(std::uint64_t offset, std::uint64_t size, std::uint64_t room) {
  return offset <= room && size <= room - offset;
}

bool is_empty(const Box& box) {
  return product({box.width, box.height, box.depth}) == 0;
}

/// From its first byte to its last.
std::uint64_t reach_of(const Box& box) {
  if (is_empty(box)) return 0;
  const __uint128_t reach = __uint128_t{product({box.depth - 1, box.slice_pitch})} +
                            product({box.height - 1, box.row_pitch}) + box.width;
  return std::min<__uint128_t>(reach, ~std::uint64_t{0});
}

/// Some drivers take an image's host memory to be packed, whatever the pitches say.
void check_pitches(const Box& box) {
  if ((box.height > 1 && box.row_pitch < box.width) ||
      (box.depth > 1 && box.slice_pitch < product({box.row_pitch, box.height}))) {
    throw Unsupported("its pitches are smaller than the image's rows or slices");
  }
}

void check_kind(const Buffers::Mem& mem, bool is_image) {
  if (mem.made_by == CallId::none) throw Unsupported("it uses a buffer or image that is gone");
  if (mem.shape.is_image == is_image) return;
  throw Unsupported("it takes {} for {}", mem.description(), is_image ? "an image" : "a buffer");
}

}  // namespace

void check_inside(std::uint64_t offset, std::uint64_t size, const Buffers::Mem& mem) {
  check_kind(mem, false);
  if (fits(offset, size, mem.shape.bytes())) return;
  throw Unsupported("it reaches past the end of {}", mem.description());
}

void check_inside(const Record& call, const Operand& operand, const Buffers::Mem& mem) {
  if (operand.image == Field::none) {
    const Box box = box_of(call, operand);
    return check_inside(box.start, reach_of(box), mem);
  }
  check_kind(mem, true);
  const Record origin = call.child(operand.origin);
  const Record region = call.child(operand.region);
  const auto& [columns, rows, slices] = mem.shape.pixels;
  if (fits(origin.get(Field::x), region.get(Field::width), columns) &&
      fits(origin.get(Field::y), region.get(Field::height), rows) &&
      fits(origin.get(Field::z), region.get(Field::depth), slices)) {
    return;
  }
  throw Unsupported("it reaches past the edge of {}", mem.description());
}

void check_host_side(const Record& call, const Operand& operand, const Box& box) {
  if (call.get(operand.pointer) == 0 && !is_empty(box)) {
    throw Unsupported("its {} is null", name_of(operand.pointer));
  }
  if (operand.image != Field::none) check_pitches(box);
}

void check_transfer(const Record& call) {
  // Some drivers take a zero for a one there.
  if (const Record region = call.child(Field::region);
      region.get(Field::width) != 0 &&
      (region.get(Field::height) == 0 || region.get(Field::depth) == 0)) {
    throw Unsupported("its region has a height or a depth of 0");
  }
  const bool has_rows = call.table().find(Field::height) != nullptr;
  if (call.get(Field::height) > limits::rows) {
    throw Unsupported("its memory region has more than the limit of {} rows", limits::rows);
  }
  if (call.table().find(Field::name) != nullptr &&
      !fits(call.get(Field::offset), call.get(Field::count), 1ULL << address_bits)) {
    throw Unsupported("it reaches past the end of any device global");
  }
  if (call.table().find(Field::pPattern) == nullptr) return;
  if (!call.has(Field::pPattern)) throw Unsupported("its pPattern is null");
  const std::uint64_t pattern = call.get(Field::patternSize);
  const std::uint64_t size =
      has_rows ? product({call.get(Field::width), call.get(Field::height)}) : call.get(Field::size);
  if (pattern == 0 || size % pattern != 0) {
    throw Unsupported("a pattern of {} cannot fill {}", counted(pattern, "byte"),
                      counted(size, "byte"));
  }
}

void check_new_mem(const Record& call) {
  const MemoryShape shape = shape_of(call);
  const auto& [columns, rows, slices] = shape.pixels;
  if (product({shape.pixel_size, columns, rows, slices}) >> address_bits != 0) {
    throw Unsupported("it asks for more than any device's memory");
  }
  const Record image = call.child(Field::pImageDesc);
  const Box host = initial_contents(call);
  if (!image || host.start == 0) return;
  if (image.get(Field::numMipLevel) > 1 || image.get(Field::numSamples) > 1 ||
      image.get(Field::type) > ur::mem_type::image1d_array) {
    throw Unsupported("urr does not know how much host memory an image of this kind takes");
  }
  check_pitches(host);
}

void check_metadata(const Record& call) {
  for (const Record& entry : call.child(Field::pProperties).children(Field::pMetadatas)) {
    const std::string_view stored = entry.text(Field::pName);
    const std::string_view name = stored.substr(0, stored.find('\0'));
    const std::uint64_t size = entry.get(Field::size);
    // Adapters go by the name, not the type, and skip a count of bits in the first 8 bytes.
    const bool is_size =
        name.ends_with("@reqd_work_group_size") || name.ends_with("@max_work_group_size");
    const bool is_array = is_size || name.ends_with("@global_id_mapping");
    if ((is_array && (!entry.has(Field::pData) || size < 8 || (is_size && size > 20))) ||
        (entry.has(Field::pString) && size > entry.text(Field::pString).size() + 1)) {
      throw Unsupported("the program's metadata \"{}\" is malformed", name);
    }
  }
}

}  // namespace urr::replay
