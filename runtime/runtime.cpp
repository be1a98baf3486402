#include "runtime/runtime.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <utility>

#include "support/error.hpp"

namespace urr::runtime {
namespace {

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

/// The sum of the FNV-1a hashes of the exported ur* names, as add_release.py computes it. They
/// include a printing function for every type, so a changed set of types shows too.
std::uint64_t fingerprint(const link_map& map) {
  const Elf64_Sym* symbols = nullptr;
  const char* names = nullptr;
  std::size_t count = 0;
  for (const Elf64_Dyn* entry = map.l_ld; entry->d_tag != DT_NULL; ++entry) {
    const Address value = entry->d_un.d_ptr + (entry->d_un.d_ptr < map.l_addr ? map.l_addr : 0);
    if (entry->d_tag == DT_SYMTAB) symbols = pointer_to<Elf64_Sym>(value);
    if (entry->d_tag == DT_STRTAB) names = pointer_to<char>(value);
    if (entry->d_tag == DT_HASH) count = pointer_to<std::uint32_t>(value)[1];
    if (entry->d_tag == DT_GNU_HASH) count = count_symbols(pointer_to<std::uint32_t>(value));
  }
  std::uint64_t total = 0;
  for (const Elf64_Sym& symbol : std::span(symbols, count)) {
    const std::string_view name = names + symbol.st_name;
    if (symbol.st_shndx == SHN_UNDEF || !name.starts_with("ur")) continue;
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001b3;
    total += hash;
  }
  return total;
}

/// The caller cleans the stack in this ABI, so words beyond the callee's are harmless.
template <std::size_t... Index>
std::uint32_t call_with_words(void* entry, const Frame& frame, std::index_sequence<Index...>) {
  using Entry = std::uint32_t (*)(decltype(Index)...);
  return reinterpret_cast<Entry>(entry)(frame.words[Index]...);
}

}  // namespace

std::uint32_t call_with_frame(void* entry, const Frame& frame, std::size_t size) {
  if (size <= 6 * 8) return call_with_words(entry, frame, std::make_index_sequence<6>());
  return call_with_words(entry, frame, std::make_index_sequence<Frame::capacity>());
}

std::string library_path(void* library) {
  return map_of(library).l_name;
}

Runtime::Runtime(const Release& release, const Lookup& lookup) : release_(&release) {
  for (unsigned index = 1; index < function_count; ++index) {
    if (release.functions[index]) {
      entries_[index] = lookup(std::string(api.functions[index].table.name).c_str());
    }
  }
}

Runtime Runtime::from_loader(void* loader, void* scope) {
  const std::uint64_t found = fingerprint(map_of(loader));
  std::string known;
  for (const Release& release : api.releases) {
    known += format("{}{}", known.empty() ? "" : ", ", release.name);
    if (release.fingerprint != found) continue;
    return {release, [&](const char* name) {
              void* entry = dlsym(scope, name);
              return entry != nullptr ? entry : dlsym(loader, name);
            }};
  }
  throw Unsupported("{} is from an unknown oneAPI release (fingerprint {:016x}); urr knows {}",
                    library_path(loader), found, known);
}

std::uint32_t Runtime::forward(Function function, const Frame& frame) const {
  return call_with_frame(entries_[static_cast<int>(function)], frame,
                         release_->layout(function).size);
}

Result Runtime::call(Function function, const Frame& frame) const {
  return has(function) ? result_of(forward(function, frame))
                       : ur::result::error_unsupported_feature;
}

Result Runtime::call(Function function, Arguments arguments, Arguments more) const {
  if (!has(function)) return ur::result::error_unsupported_feature;
  Frame frame{};
  const Native native(*release_, function, frame);
  native.set(arguments);
  native.set(more);
  return call(function, frame);
}

std::string Runtime::query_text(Function function, Arguments subject) const {
  std::size_t size = 0;
  if (call(function, subject, {{Field::pPropSizeRet, &size}}) != ur::result::success) return {};
  std::string text(size, '\0');
  call(function, subject, {{Field::propSize, size}, {Field::pPropValue, text.data()}});
  text.erase(text.find_last_not_of(std::string_view("\0 \n", 3)) + 1);
  return text;
}

std::vector<Handle> Runtime::list(Function function, Arguments subject, Field capacity,
                                  Field handles, Field count) const {
  std::uint32_t size = 0;
  if (call(function, subject, {{count, &size}}) != ur::result::success || size == 0) return {};
  std::vector<Handle> found(size);
  const Result result = call(function, subject, {{capacity, size}, {handles, found.data()}});
  return result == ur::result::success ? found : std::vector<Handle>{};
}

}  // namespace urr::runtime
