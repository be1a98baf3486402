#include "adapters/hip/code_object.hpp"

#include <elf.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace urr::adapters::hip {
namespace {

using Json = nlohmann::json;

constexpr int amd_gpu = 224;
constexpr std::uint32_t metadata_note = 32;
constexpr std::string_view bundle_magic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view triple = "amdgcn-amd-amdhsa-";

std::string_view part(std::string_view bytes, std::uint64_t start, std::uint64_t size) {
  if (start > bytes.size() || size > bytes.size() - start) {
    throw InvalidCodeObject("the binary has been cut short");
  }
  return bytes.substr(start, size);
}

template <class T>
T read(std::string_view bytes, std::uint64_t start) {
  T value;
  part(bytes, start, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

/// "gfx90a:xnack-" for a target that ends in "amdgcn-amd-amdhsa--gfx90a:xnack-".
std::string_view architecture_in(std::string_view target) {
  const std::size_t start = target.find("gfx", target.find(triple));
  return start == std::string_view::npos ? std::string_view() : target.substr(start);
}

/// Code that does not name a feature suits either setting of it.
bool runs_on(std::string_view code, std::string_view gpu) {
  if (code.substr(0, code.find(':')) != gpu.substr(0, gpu.find(':'))) return false;
  for (std::size_t at = code.find(':'); at != std::string_view::npos;) {
    const std::size_t next = code.find(':', at + 1);
    if (gpu.find(code.substr(at, next - at)) == std::string_view::npos) return false;
    at = next;
  }
  return true;
}

/// The parser recurses, so this stops it on nesting that no metadata has.
struct DepthLimit : nlohmann::detail::json_sax_acceptor<Json> {
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser calls them by name.
  bool start_array(std::size_t /*size*/) { return ++depth < 16; }
  bool end_array() { return --depth >= 0; }
  bool start_object(std::size_t size) { return start_array(size); }
  bool end_object() { return end_array(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  int depth = 0;
};

void add_metadata(std::string_view packed, CodeObject& object) try {
  if (DepthLimit limit; !Json::sax_parse(packed, &limit, Json::input_format_t::msgpack)) {
    throw InvalidCodeObject("the binary's metadata is damaged");
  }
  const Json metadata = Json::from_msgpack(packed);
  object.architecture = architecture_in(metadata.value("amdhsa.target", ""));
  for (const Json& kernel : metadata.at("amdhsa.kernels")) {
    auto& parameters = object.kernels[kernel.at(".name").get<std::string>()];
    parameters.clear();
    std::uint64_t end = 0;
    for (const Json& argument : kernel.value(".args", Json::array())) {
      if (argument.at(".value_kind").get<std::string>().starts_with("hidden_")) continue;
      const translate::Parameter parameter{.offset = argument.at(".offset").get<std::uint32_t>(),
                                           .size = argument.at(".size").get<std::uint32_t>()};
      const bool in_order = parameter.offset >= end;
      end = std::uint64_t{parameter.offset} + parameter.size;
      if (!in_order || end > translate::max_parameter_bytes) {
        throw InvalidCodeObject("the binary gives a kernel's arguments an impossible layout");
      }
      parameters.push_back(parameter);
    }
  }
} catch (const Json::exception& error) {
  throw InvalidCodeObject(std::string("the binary's metadata is damaged: ") + error.what());
}

/// A linker that joins several objects keeps the note of each.
bool add_notes(std::string_view notes, CodeObject& object) {
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  bool found = false;
  for (std::uint64_t at = 0; at < notes.size();) {
    const auto note = read<Elf64_Nhdr>(notes, at);
    const std::uint64_t contents = at + sizeof note + padded(note.n_namesz);
    if (note.n_type == metadata_note &&
        part(notes, at + sizeof note, note.n_namesz).starts_with("AMDGPU")) {
      add_metadata(part(notes, contents, note.n_descsz), object);
      found = true;
    }
    at = contents + padded(note.n_descsz);
  }
  return found;
}

}  // namespace

CodeObject read_code_object(std::string_view bytes) {
  if (!bytes.starts_with(ELFMAG)) {
    throw InvalidCodeObject(
        "the binary is none of a translated bundle, a code object and an offload bundle");
  }
  const auto header = read<Elf64_Ehdr>(bytes, 0);
  if (header.e_machine != amd_gpu) {
    throw InvalidCodeObject("the binary was made for another kind of device");
  }
  CodeObject object;
  const auto include = [&](std::uint64_t start, std::uint64_t size) {
    const std::string_view contents = part(bytes, start, size);
    object.size = std::max(object.size, start + size);
    return contents;
  };
  const auto segments = include(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (std::size_t at = 0; at < segments.size(); at += sizeof(Elf64_Phdr)) {
    const auto segment = read<Elf64_Phdr>(segments, at);
    include(segment.p_offset, segment.p_filesz);
  }
  bool has_metadata = false;
  const auto sections = include(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (std::size_t at = 0; at < sections.size(); at += sizeof(Elf64_Shdr)) {
    const auto section = read<Elf64_Shdr>(sections, at);
    const auto contents =
        include(section.sh_offset, section.sh_type == SHT_NOBITS ? 0 : section.sh_size);
    if (section.sh_type == SHT_NOTE) has_metadata |= add_notes(contents, object);
  }
  if (!has_metadata) {
    throw InvalidCodeObject("the binary has no metadata of code object version 3 or later");
  }
  return object;
}

std::string_view choose_code_object(std::string_view binary, std::string_view gpu) {
  if (binary.starts_with("CCOB")) {
    throw InvalidCodeObject("the binary is a compressed bundle; build with --no-offload-compress");
  }
  if (!binary.starts_with(bundle_magic)) return binary;
  struct Entry {
    std::uint64_t offset;
    std::uint64_t size;
    std::uint64_t target_size;
  };
  std::string others;
  std::uint64_t at = bundle_magic.size() + sizeof(std::uint64_t);
  for (auto left = read<std::uint64_t>(binary, bundle_magic.size()); left > 0; --left) {
    const auto entry = read<Entry>(binary, at);
    const std::string_view made_for =
        architecture_in(part(binary, at + sizeof entry, entry.target_size));
    if (runs_on(made_for, gpu)) return part(binary, entry.offset, entry.size);
    if (!made_for.empty()) (others += others.empty() ? ", only for " : " and ") += made_for;
    at += sizeof entry + entry.target_size;
  }
  throw InvalidCodeObject("the binary has no code for " + std::string(gpu) + others);
}

}  // namespace urr::adapters::hip
