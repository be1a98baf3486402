// A stand-in for the 2026 compiler, which no package here has. It lets a program that icpx 2025
// built against 2026's headers run on libsycl.so.9, whose device images have lost two fields.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace {

struct Image2025 {
  std::array<std::uint64_t, 4> head;
  std::array<std::uint64_t, 2> manifest;
  std::array<std::uint64_t, 6> tail;
};
struct Image2026 {
  std::array<std::uint64_t, 4> head;
  std::array<std::uint64_t, 6> tail;
};
struct Images {
  std::uint16_t version;
  std::uint16_t count;
  const void* images;
  std::array<const void*, 2> host_entries;
};

void pass_on(const char* function, const Images* given) {
  static auto* const converted = new std::map<const Images*, Images>;
  const auto [at, is_new] = converted->try_emplace(given, *given);
  if (is_new) {
    auto* images = new std::vector<Image2026>;
    for (const Image2025& image :
         std::span(static_cast<const Image2025*>(given->images), given->count)) {
      images->push_back({image.head, image.tail});
    }
    at->second.images = images->data();
  }
  reinterpret_cast<void (*)(Images*)>(dlsym(RTLD_NEXT, function))(&at->second);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __sycl_register_lib(const Images* images) {
  pass_on("__sycl_register_lib", images);
}
extern "C" void __sycl_unregister_lib(const Images* images) {
  pass_on("__sycl_unregister_lib", images);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
