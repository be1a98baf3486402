// Opens a driver at run time, so that an adapter loads on a machine that lacks it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "adapters/core/error.hpp"

namespace urr::adapters {

/// The library is never closed: drivers keep threads and exit handlers.
class Library {
 public:
  /// `remedy` completes the error when the library or one of its functions is missing.
  Library(const char* file, const char* remedy)
      : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)), file_(file), remedy_(remedy) {
    if (!handle_) throw Error(UR_RESULT_ERROR_UNINITIALIZED, dlerror() + ("; " + remedy_));
  }

  template <class Function>
  Function find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (!symbol)
      throw Error(UR_RESULT_ERROR_UNINITIALIZED, file_ + " lacks " + name + "; " + remedy_);
    return reinterpret_cast<Function>(symbol);
  }
  bool has(const char* name) const { return dlsym(handle_, name) != nullptr; }

 private:
  void* handle_;
  std::string file_;
  std::string remedy_;
};

}  // namespace urr::adapters
