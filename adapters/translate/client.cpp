#include "adapters/translate/client.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <system_error>

#include "adapters/translate/process.hpp"
#include "adapters/translate/wire.hpp"

namespace urr::translate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "\x89URRREQ\n";
constexpr std::uint32_t version = 1;
constexpr std::uintmax_t max_cache_bytes = std::uintmax_t{1} << 30;
constexpr const char* entry_extension = ".urrk";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Another build of the translator may give other code, so its identity is part of the key.
std::string cache_key(std::span<const std::byte> request, const fs::path& translator) {
  std::error_code ignored;
  const std::string text =
      wire::digest(request) + " " + std::to_string(fs::file_size(translator, ignored)) + " " +
      std::to_string(fs::last_write_time(translator, ignored).time_since_epoch().count());
  return wire::digest(std::as_bytes(std::span(text)));
}

std::optional<Bundle> load(const fs::path& entry) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(entry, error);
  if (error || size > max_cache_bytes) return std::nullopt;
  std::vector<std::byte> bytes(size);
  std::ifstream(entry, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), size);
  try {
    Bundle bundle = parse_bundle(bytes);
    fs::last_write_time(entry, fs::file_time_type::clock::now(), error);
    return bundle;
  } catch (const InvalidBundle&) {
    return std::nullopt;
  }
}

/// Removes the entries that were used longest ago, until the rest fit.
void trim(const fs::path& directory) {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(directory, error), end; !error && file != end;
       file.increment(error)) {
    if (file->path().extension() != entry_extension) continue;
    std::error_code gone;
    const std::uintmax_t size = file->file_size(gone);
    if (!gone) entries.push_back({file->last_write_time(gone), size, file->path()});
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.size;
    if (total > max_cache_bytes) fs::remove(entry.path, error);
  }
}

/// A cache that cannot be written only costs time, so failures are not reported.
void store(const fs::path& entry, std::span<const std::byte> bytes) {
  std::error_code error;
  fs::create_directories(entry.parent_path(), error);
  const fs::path partial = entry.string() + "." + std::to_string(gettid());
  std::ofstream file(partial, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  file.close();
  if (file) fs::rename(partial, entry, error);
  fs::remove(partial, error);
  trim(entry.parent_path());
}

std::vector<std::byte> run_translator(const fs::path& translator,
                                      std::span<const std::byte> request) {
  ProcessResult result;
  try {
    result = run_process({translator.string(), "--serve"}, request);
  } catch (const std::system_error& error) {
    throw TranslationError(error.what());
  }
  if (result.status.value_or(0) == 0 && is_bundle(result.output)) return std::move(result.output);
  if (!result.errors.empty()) throw TranslationError(result.errors);
  throw TranslationError(translator.string() + " gave no result" +
                         (result.status ? " (status " + std::to_string(*result.status) + ")" : ""));
}

}  // namespace

fs::path find_translator() {
  if (std::string chosen = variable("URR_TRANSLATOR"); !chosen.empty()) {
    if (access(chosen.c_str(), X_OK) == 0) return chosen;
    throw TranslationError("URR_TRANSLATOR names " + chosen + ", which is not a program");
  }
  std::error_code ignored;
  std::vector<fs::path> folders;
  if (Dl_info self{}; dladdr(reinterpret_cast<void*>(&variable), &self) != 0) {
    const fs::path library = fs::canonical(self.dli_fname, ignored);
    if (!library.empty()) folders.push_back(library.parent_path() / "../../bin");
  }
  if (const fs::path program = fs::read_symlink("/proc/self/exe", ignored); !program.empty()) {
    folders.push_back(program.parent_path());
    folders.push_back(program.parent_path() / "../bin");
  }
  for (const fs::path& folder : folders) {
    fs::path candidate = (folder / "urr-translate").lexically_normal();
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  throw TranslationError(
      "urr-translate, which turns SPIR-V into a GPU's code, was not found; install the package "
      "urr-translator, name the program in URR_TRANSLATOR, or run \"urr retarget\" on a machine "
      "that has it");
}

fs::path cache_directory() {
  if (const std::string chosen = variable("URR_TRANSLATION_CACHE"); !chosen.empty()) {
    return chosen == "off" ? fs::path() : fs::path(chosen);
  }
  for (const auto& [name, below] :
       {std::pair{"URR_CACHE_DIR", "translations"}, std::pair{"XDG_CACHE_HOME", "urr/translations"},
        std::pair{"HOME", ".cache/urr/translations"}}) {
    if (const std::string root = variable(name); !root.empty()) return fs::path(root) / below;
  }
  return {};
}

Bundle translate(const Request& request) {
  const fs::path translator = find_translator();
  const std::vector<std::byte> question = serialize(request);
  fs::path entry = cache_directory();
  if (!entry.empty()) {
    entry /= cache_key(question, translator) + entry_extension;
    if (auto cached = load(entry)) return std::move(*cached);
  }
  const std::vector<std::byte> answer = run_translator(translator, question);
  try {
    Bundle bundle = parse_bundle(answer);
    if (!entry.empty()) store(entry, answer);
    return bundle;
  } catch (const InvalidBundle& error) {
    throw TranslationError(translator.string() + ": " + error.what());
  }
}

std::vector<std::byte> serialize(const Request& request) {
  wire::Writer out(magic, version);
  out.put_string(request.target);
  out.put_count(request.modules.size());
  for (const SourceModule& module : request.modules) {
    out.put_bytes(module.spirv);
    out.put_count(module.spec_constants.size());
    for (const auto& [id, value] : module.spec_constants) {
      out.put(id);
      out.put_bytes(value);
    }
  }
  out.put_count(request.sub_group_sizes.size());
  for (const auto& [kernel, size] : request.sub_group_sizes) {
    out.put_string(kernel);
    out.put(size);
  }
  out.put(request.sub_group_layout);
  out.put_count(request.kernels.size());
  for (const std::string& kernel : request.kernels) out.put_string(kernel);
  return std::move(out).finish();
}

Request parse_request(std::span<const std::byte> bytes) {
  wire::Reader<TranslationError> in(bytes, magic, version, "the request");
  Request request;
  request.target = in.get_string();
  for (auto modules = in.get_count(); modules > 0; --modules) {
    SourceModule& module = request.modules.emplace_back();
    module.spirv = in.get_bytes();
    for (auto left = in.get_count(); left > 0; --left) {
      const auto id = in.get<std::uint32_t>();
      module.spec_constants[id] = in.get_bytes();
    }
  }
  for (auto left = in.get_count(); left > 0; --left) {
    const std::string kernel = in.get_string();
    request.sub_group_sizes[kernel] = in.get<std::uint32_t>();
  }
  request.sub_group_layout = in.get<SubGroupLayout>();
  for (auto left = in.get_count(); left > 0; --left) request.kernels.push_back(in.get_string());
  in.finish();
  return request;
}

}  // namespace urr::translate
