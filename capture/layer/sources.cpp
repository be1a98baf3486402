#include "capture/layer/sources.hpp"

#include <dlfcn.h>

namespace urr::capture {

/// While SYCL submits a command, it keeps the caller's place in a variable of the thread. UR's own
/// callback for that is out of reach where the loader is linked in, so this asks SYCL directly.
Sources::Sources(Journal& journal) : journal_(&journal) {
  for (const char* name :
       {"libsycl.so.9", "libsycl.so.8", "libsycl-preview.so.9", "libsycl-preview.so.8"}) {
    if (void* sycl = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
      const auto find = [&]<typename Member>(Member& member, const std::string& ending) {
        member = reinterpret_cast<Member>(
            dlsym(sycl, ("_ZN4sycl3_V16detail14tls_code_loc_t" + ending).c_str()));
        return member != nullptr;
      };
      if (find(construct_, "C1Ev") && find(destroy_, "D1Ev")) find(query_, "5queryEv");
      return;
    }
  }
}

void Sources::ask_about(Kernel& kernel) {
  std::uint64_t object[8]{};
  construct_(object);
  const Location location = query_(object);
  destroy_(object);
  // A command that SYCL held back is launched from a place that it does not know.
  if (location.line == 0) return;
  kernel.is_located = true;
  // A program that was built with NDEBUG gives no file.
  if (location.file == nullptr || !named_.insert(kernel.facts->name).second) return;
  Builder builder;
  journal_->note(builder, fb::CreateSourceDirect(builder, kernel.facts->name.c_str(), location.file,
                                                 location.line));
}

}  // namespace urr::capture
