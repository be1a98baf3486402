#include "adapters/translate/bundle.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstdio>

#include "adapters/translate/wire.hpp"

namespace urr::translate {

std::uint64_t wire::checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string wire::digest(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::array<char, 33> text{};
  std::snprintf(text.data(), text.size(), "%016lx%016lx", hash.high64, hash.low64);
  return text.data();
}

namespace {

constexpr std::string_view magic = "\x89URRKRN\n";
constexpr std::uint32_t version = 1;

using Reader = wire::Reader<InvalidBundle>;

bool is_consistent(const Kernel& kernel) {
  if (kernel.symbol.empty() || !std::has_single_bit(kernel.sub_group_size) ||
      kernel.sub_group_size > 1024 ||
      kernel.hidden_offset > max_parameter_bytes - sizeof(HiddenArguments)) {
    return false;
  }
  std::uint64_t end = 0;
  for (const Parameter& parameter : kernel.parameters) {
    const bool sized = parameter.kind == Parameter::Kind::value ||
                       (parameter.kind == Parameter::Kind::pointer && parameter.size == 8) ||
                       (parameter.kind == Parameter::Kind::local && parameter.size == 4);
    if (!sized || parameter.offset < end) return false;
    end = std::uint64_t{parameter.offset} + parameter.size;
  }
  return end <= kernel.hidden_offset;
}

Kernel read_kernel(Reader& in) {
  Kernel kernel;
  kernel.name = in.get_string();
  kernel.unsupported = in.get_string();
  kernel.symbol = in.get_string();
  for (auto left = in.get_count(); left > 0; --left) {
    kernel.parameters.push_back(
        {in.get<Parameter::Kind>(), in.get<std::uint32_t>(), in.get<std::uint32_t>()});
  }
  kernel.hidden_offset = in.get<std::uint32_t>();
  kernel.reserved_local_bytes = in.get<std::uint32_t>();
  kernel.sub_group_size = in.get<std::uint32_t>();
  kernel.sub_groups_by_row = in.get<std::uint8_t>() != 0;
  kernel.required_work_group_size = in.get<std::array<std::uint32_t, 3>>();
  if (kernel.unsupported.empty() && !is_consistent(kernel)) {
    in.fail("gives kernel \"" + kernel.name + "\" an impossible layout");
  }
  return kernel;
}

}  // namespace

const Kernel* Bundle::find_kernel(std::string_view name) const {
  const auto found = std::ranges::find(kernels, name, &Kernel::name);
  return found == kernels.end() ? nullptr : &*found;
}

const DeviceGlobal* Bundle::find_global(std::string_view name) const {
  auto found = std::ranges::find(globals, name, &DeviceGlobal::name);
  if (found == globals.end()) found = std::ranges::find(globals, name, &DeviceGlobal::linkage_name);
  return found == globals.end() ? nullptr : &*found;
}

bool is_bundle(std::span<const std::byte> bytes) {
  return wire::has_magic(bytes, magic);
}

std::vector<std::byte> serialize(const Bundle& bundle) {
  wire::Writer out(magic, version);
  out.put_string(bundle.target);
  out.put_string(bundle.code);
  out.put_count(bundle.kernels.size());
  for (const Kernel& kernel : bundle.kernels) {
    out.put_string(kernel.name);
    out.put_string(kernel.unsupported);
    out.put_string(kernel.symbol);
    out.put_count(kernel.parameters.size());
    for (const Parameter& parameter : kernel.parameters) {
      out.put(parameter.kind);
      out.put(parameter.offset);
      out.put(parameter.size);
    }
    out.put(kernel.hidden_offset);
    out.put(kernel.reserved_local_bytes);
    out.put(kernel.sub_group_size);
    out.put<std::uint8_t>(kernel.sub_groups_by_row);
    out.put(kernel.required_work_group_size);
  }
  out.put_count(bundle.globals.size());
  for (const DeviceGlobal& global : bundle.globals) {
    out.put_string(global.name);
    out.put_string(global.linkage_name);
    out.put_string(global.symbol);
    out.put(global.size);
  }
  return std::move(out).finish();
}

Bundle parse_bundle(std::span<const std::byte> bytes) {
  Reader in(bytes, magic, version, "the translated module");
  Bundle bundle;
  bundle.target = in.get_string();
  bundle.code = in.get_string();
  for (auto left = in.get_count(); left > 0; --left) bundle.kernels.push_back(read_kernel(in));
  for (auto left = in.get_count(); left > 0; --left) {
    bundle.globals.push_back(
        {in.get_string(), in.get_string(), in.get_string(), in.get<std::uint64_t>()});
  }
  in.finish();
  return bundle;
}

}  // namespace urr::translate
