#include "runtime/identify.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "runtime/runtime.hpp"
#include "support/error.hpp"

namespace urr::runtime {
namespace {

using Names = std::multiset<std::string_view>;

const link_map& map_of(void* library) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) throw Error("{}", dlerror());
  return *map;
}

/// ELF does not store the number of dynamic symbols; it follows from the last hash chain.
std::size_t count_symbols(const std::uint32_t* gnu_hash) {
  const std::uint32_t first = gnu_hash[1];
  const std::span buckets(gnu_hash + 4 + 2 * std::size_t{gnu_hash[2]}, gnu_hash[0]);
  std::size_t last = *std::ranges::max_element(buckets);
  if (last < first) return first;
  const std::uint32_t* chains = buckets.data() + buckets.size();
  while ((chains[last - first] & 1) == 0) ++last;
  return last + 1;
}

enum class Linkage : std::uint8_t { exported, imported };

/// A loader's exports include a printing function for every type, so a changed set of types shows.
Names ur_symbols(const link_map& map, Linkage linkage) {
  const Elf64_Sym* symbols = nullptr;
  const char* text = nullptr;
  std::size_t count = 0;
  for (const Elf64_Dyn* entry = map.l_ld; entry->d_tag != DT_NULL; ++entry) {
    const Address value = entry->d_un.d_ptr + (entry->d_un.d_ptr < map.l_addr ? map.l_addr : 0);
    if (entry->d_tag == DT_SYMTAB) symbols = pointer_to<Elf64_Sym>(value);
    if (entry->d_tag == DT_STRTAB) text = pointer_to<char>(value);
    if (entry->d_tag == DT_HASH) count = pointer_to<std::uint32_t>(value)[1];
    if (entry->d_tag == DT_GNU_HASH) count = count_symbols(pointer_to<std::uint32_t>(value));
  }
  Names names;
  for (const Elf64_Sym& symbol : std::span(symbols, count)) {
    const std::string_view name = text + symbol.st_name;
    const bool is_imported = symbol.st_shndx == SHN_UNDEF;
    if (name.starts_with("ur") && is_imported == (linkage == Linkage::imported)) names.insert(name);
  }
  return names;
}

/// The segments of a loaded library that hold its constants.
std::vector<std::string_view> constants_of(const link_map& map) {
  struct Search {
    Address base;
    std::vector<std::string_view> segments;
  } search{map.l_addr};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        auto& [base, segments] = *static_cast<Search*>(data);
        if (library->dlpi_addr != base) return 0;
        for (const Elf64_Phdr& header : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          if (header.p_type != PT_LOAD || (header.p_flags & (PF_R | PF_W)) != PF_R) continue;
          segments.emplace_back(pointer_to<char>(base + header.p_vaddr), header.p_filesz);
        }
        return 1;
      },
      &search);
  return search.segments;
}

/// The tracing layer holds the name of each function as a string.
void add_function_names(std::string_view text, Names& names) {
  constexpr std::string_view lead("\0ur", 3);
  while (const void* found = memmem(text.data(), text.size(), lead.data(), lead.size())) {
    text.remove_prefix(static_cast<const char*>(found) + 1 - text.data());
    const std::string_view name = text.substr(0, text.find('\0'));
    const bool is_name = name.size() > 2 && name[2] >= 'A' && name[2] <= 'Z' &&
                         std::ranges::all_of(name, [](unsigned char letter) {
                           return letter < 0x80 && std::isalnum(letter) != 0;
                         });
    if (is_name && !names.contains(name)) names.insert(name);
  }
}

/// The sum of the names' FNV-1a hashes.
std::uint64_t fingerprint(const Names& names) {
  std::uint64_t total = 0;
  for (const std::string_view name : names) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001b3;
    total += hash;
  }
  return total;
}

const Release& identify(const Names& names, std::uint64_t Release::* kind, const link_map& map) {
  const std::uint64_t found = fingerprint(names);
  std::string known;
  for (const Release& release : api.releases) {
    if (release.*kind == found && found != 0) return release;
    known += format("{}{}", known.empty() ? "" : ", ", release.name);
  }
  throw Unsupported("{} is from an unknown oneAPI release (fingerprint {:016x}); urr knows {}",
                    map.l_name, found, known);
}

}  // namespace

std::string library_path(void* library) {
  return map_of(library).l_name;
}

const Release& release_of_loader(void* loader) {
  const link_map& map = map_of(loader);
  return identify(ur_symbols(map, Linkage::exported), &Release::fingerprint, map);
}

std::optional<EmbeddedLoader> find_embedded_loader(const void* code) {
  Dl_info about;
  link_map* map = nullptr;
  if (dladdr1(code, &about, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) return {};
  for (const Linkage linkage : {Linkage::exported, Linkage::imported}) {
    if (ur_symbols(*map, linkage).contains("urLoaderInit")) return {};
  }
  Names names;
  for (const std::string_view segment : constants_of(*map)) add_function_names(segment, names);
  if (!names.contains("urAdapterGet")) return {};
  constexpr std::string_view mark = "UR_ENABLE_LAYERS";
  // Tracing tools know the functions' names too.
  if (std::ranges::none_of(constants_of(*map), [&](std::string_view segment) {
        return memmem(segment.data(), segment.size(), mark.data(), mark.size()) != nullptr;
      })) {
    return {};
  }
  return EmbeddedLoader{&identify(names, &Release::embedded_fingerprint, *map), map->l_name};
}

}  // namespace urr::runtime
