#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/native.hpp"

namespace urr::runtime {

using namespace schema;

inline constexpr const char* loader_soname = "libur_loader.so.0";

/// The functions of a loaded UR implementation, whichever release it is.
class Runtime {
 public:
  using Lookup = std::function<void*(const char* name)>;

  Runtime(const Release& release, const Lookup& lookup);

  /// Identifies a loader by the names it exports: releases change signatures under one version
  /// number. Throws Unsupported for an unknown one. Functions are looked up in `scope`
  /// (RTLD_DEFAULT or RTLD_NEXT) first, so that preloaded libraries keep their turn.
  static Runtime from_loader(void* loader, void* scope);
  /// For a loader that is linked into the library at `path` and exports nothing. Each call goes
  /// straight to the adapter that its first handle belongs to.
  static Runtime from_embedded(const Release& release, const std::string& path);

  const Release& release() const { return *release_; }
  /// The library that holds the loader, if there is one.
  const std::string& path() const { return path_; }
  bool has(Function function) const {
    const int index = static_cast<int>(function);
    return is_embedded_ ? release_->dispatch_slots[index] >= 0 : entries_[index] != nullptr;
  }

  /// Returns the result as the runtime numbers it.
  std::uint32_t forward(Function function, const Frame& frame) const;
  Result result_of(std::uint32_t native) const {
    return native == 0 ? 0 : release_->from_native(type_of(Enum::result), native);
  }
  /// A function that this runtime lacks fails as an unsupported feature.
  Result call(Function function, const Frame& frame) const;
  /// Parameters that are not named are zero.
  Result call(Function function, Arguments arguments, Arguments more = {}) const;

  /// The answer of a GetInfo function, or nothing if it fails.
  template <typename T>
  std::optional<T> query(Function function, Arguments subject) const {
    T value{};
    const Result result =
        call(function, subject, {{Field::propSize, sizeof value}, {Field::pPropValue, &value}});
    return result == ur::result::success ? std::optional(value) : std::nullopt;
  }
  std::string query_text(Function function, Arguments subject) const;
  /// The handles that a function such as urDeviceGet lists, by its three parameters for that.
  std::vector<Handle> list(Function function, Arguments subject, Field capacity, Field handles,
                           Field count) const;

 private:
  void* adapter_entry(Function function, const Frame& frame) const;

  const Release* release_;
  std::string path_;
  bool is_embedded_ = false;
  std::array<void*, function_count> entries_{};
};

/// The file that a dlopen handle came from.
std::string library_path(void* library);

/// Calls a function with the first `size` bytes of a frame.
std::uint32_t call_with_frame(void* entry, const Frame& frame, std::size_t size);

}  // namespace urr::runtime
