#pragma once

#include <unordered_set>

#include "capture/layer/kernels.hpp"

namespace urr::capture {

/// Notes where the program's source launches each kernel. The caller holds the session's lock.
class Sources {
 public:
  explicit Sources(Journal& journal);

  /// On the thread that is launching the kernel.
  void locate(Kernel& kernel) {
    if (query_ != nullptr && !kernel.is_located) ask_about(kernel);
  }

 private:
  /// The start of sycl::detail::code_location.
  struct Location {
    const char* file;
    const char* function;
    std::uint32_t line;
  };
  void ask_about(Kernel& kernel);

  Journal* journal_;
  /// The members of sycl::detail::tls_code_loc_t.
  void (*construct_)(void*) = nullptr;
  const Location& (*query_)(void*) = nullptr;
  void (*destroy_)(void*) = nullptr;
  std::unordered_set<std::string> named_;
};

}  // namespace urr::capture
