#include "spirv/kernels.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "spirv/flow.hpp"
#include "spirv/module.hpp"

namespace urr::spirv {
namespace {

// The analysis copies a function for each call, which a hostile module can make exponential.
constexpr std::uint64_t steps_per_word = 256;
constexpr std::uint64_t steps_per_module = 4'000'000;
constexpr std::uint64_t steps_per_kernel = 100'000'000;

void add_pointers(const Module& module, const Type& type, std::int64_t offset,
                  std::vector<std::uint32_t>& offsets) {
  // No device takes a larger argument.
  constexpr std::int64_t max_size = 32 << 10;
  if (!type.holds_pointer || offset >= max_size || offsets.size() >= max_size / 8) return;
  if (type.op == Op::type_pointer) {
    offsets.push_back(offset);
  } else if (type.element == 0) {
    for (const Type::Member& member : type.members) {
      add_pointers(module, module.type(member.type), offset + member.offset, offsets);
    }
  } else {
    const Type& element = module.type(type.element);
    const std::int64_t end = std::min(type.size, max_size);
    for (std::int64_t at = 0; element.size > 0 && at < end; at += element.size) {
      add_pointers(module, element, offset + at, offsets);
    }
  }
}

Parameter describe(const Module& module, const Type& type) {
  const auto size = static_cast<std::uint32_t>(type.size);
  if (type.is_image()) return {Parameter::Kind::image};
  if (type.op == Op::type_sampler) return {Parameter::Kind::sampler};
  const auto value = [&](const Type& held) {
    Parameter parameter{.size = static_cast<std::uint32_t>(held.size)};
    add_pointers(module, held, 0, parameter.pointer_offsets);
    return parameter;
  };
  if (type.op != Op::type_pointer) return value(type);
  switch (type.storage) {
    case Storage::workgroup: return {Parameter::Kind::local_pointer, size};
    case Storage::function:  // A struct that is passed by value.
      return value(module.type(type.element));
    default: return {Parameter::Kind::global_pointer, size};
  }
}

void read_modes(const Module& module, Id function, Kernel& kernel) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (const auto* mode = module.mode(function, Mode::local_size)) {
      kernel.required_work_group_size[axis] = (*mode)[2 + axis];
    }
    if (const auto* mode = module.mode(function, Mode::local_size_id)) {
      kernel.required_work_group_size[axis] = module.integer((*mode)[2 + axis]).value_or(0);
    }
    if (const auto* mode = module.mode(function, Mode::max_workgroup_size)) {
      kernel.max_work_group_size[axis] = (*mode)[2 + axis];
    }
  }
  std::uint64_t product = 1;
  for (const std::uint32_t size : kernel.max_work_group_size) {
    product = std::min<std::uint64_t>(product * size, std::numeric_limits<std::uint32_t>::max());
  }
  kernel.max_linear_work_group_size = product;
  if (const auto* mode = module.mode(function, Mode::subgroup_size)) {
    kernel.required_sub_group_size = (*mode)[2];
  }
}

}  // namespace

bool is_spirv(std::span<const std::byte> bytes) {
  std::array<std::uint32_t, 5> header{};
  if (bytes.size() < sizeof header) return false;
  std::memcpy(header.data(), bytes.data(), sizeof header);
  return header[0] == magic_number || header[0] == __builtin_bswap32(magic_number);
}

std::vector<Kernel> read_kernels(std::span<const std::byte> module) {
  const Module parsed(module);
  std::uint64_t steps_left = steps_per_module + steps_per_word * parsed.word_count();
  std::size_t parameter_count = 0;
  std::vector<Kernel> kernels;
  for (const EntryPoint& entry : parsed.entry_points()) {
    const Function& function = parsed.function(entry.function);
    parameter_count += function.parameters.size();
    if (parameter_count > parsed.word_count()) {
      throw InvalidModule("invalid SPIR-V module: too many entry points share a function");
    }
    Kernel& kernel = kernels.emplace_back(entry.name);
    for (const Id id : function.parameters) {
      kernel.parameters.push_back(describe(parsed, parsed.type_of(id)));
    }
    read_modes(parsed, entry.function, kernel);
    // Half, so that one kernel that is too hard leaves steps for the others.
    const std::uint64_t limit = std::min(steps_left / 2, steps_per_kernel);
    steps_left -= trace_pointers(parsed, function, limit, kernel);
  }
  return kernels;
}

}  // namespace urr::spirv
