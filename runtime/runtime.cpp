#include "runtime/runtime.hpp"

#include <dlfcn.h>

#include <utility>

#include "runtime/identify.hpp"

namespace urr::runtime {
namespace {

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

Runtime::Runtime(const Release& release, const Lookup& lookup) : release_(&release) {
  for (unsigned index = 1; index < function_count; ++index) {
    if (release.functions[index]) {
      entries_[index] = lookup(std::string(api.functions[index].table.name).c_str());
    }
  }
}

Runtime Runtime::from_loader(void* loader, void* scope) {
  Runtime runtime(release_of_loader(loader), [&](const char* name) {
    void* entry = dlsym(scope, name);
    return entry != nullptr ? entry : dlsym(loader, name);
  });
  runtime.path_ = library_path(loader);
  return runtime;
}

Runtime Runtime::from_embedded(const Release& release, const std::string& path) {
  Runtime runtime(release, [](const char*) -> void* { return nullptr; });
  runtime.path_ = path;
  runtime.is_embedded_ = true;
  return runtime;
}

/// The first word of every handle points to its adapter's functions.
void* Runtime::adapter_entry(Function function, const Frame& frame) const {
  const Native arguments(*release_, function, const_cast<Frame&>(frame));
  for (const FieldInfo& field : arguments.table().fields) {
    if (field.type.kind != Kind::handle || field.is_output) continue;
    const Handle handle = field.is_inline() ? arguments.get(field) : arguments.pointee(field.name);
    if (handle == 0) continue;
    return load<void**>(pointer_to(handle))[release_->dispatch_slots[static_cast<int>(function)]];
  }
  return nullptr;
}

std::uint32_t Runtime::forward(Function function, const Frame& frame) const {
  void* entry =
      is_embedded_ ? adapter_entry(function, frame) : entries_[static_cast<int>(function)];
  if (entry == nullptr)
    return release_->to_native(type_of(Enum::result), ur::result::error_uninitialized);
  return call_with_frame(entry, frame, release_->layout(function).size);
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
