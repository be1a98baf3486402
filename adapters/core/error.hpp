// Inside an adapter, failures are exceptions. They become UR results at each entry point.
#pragma once

#include <ur_api.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace urr::adapters {

class Error : public std::runtime_error {
 public:
  Error(ur_result_t ur_result, const std::string& message, std::int32_t code = 0)
      : std::runtime_error(message), result(ur_result), driver_code(code) {}

  ur_result_t result;
  std::int32_t driver_code;
};

[[noreturn]] void fail(ur_result_t result, const char* message);

inline void require(bool condition, ur_result_t result, const char* message) {
  if (!condition) [[unlikely]] {
    fail(result, message);
  }
}

template <class T>
T* not_null(T* pointer) {
  require(pointer != nullptr, UR_RESULT_ERROR_INVALID_NULL_POINTER, "a required pointer is null");
  return pointer;
}

/// Keeps the exception being handled for urAdapterGetLastError, and returns its result.
ur_result_t report_current_exception() noexcept;

template <class Body>
ur_result_t guarded(const Body& body) noexcept {
  try {
    body();
    return UR_RESULT_SUCCESS;
  } catch (...) {
    return report_current_exception();
  }
}

/// For clean-up, which has no caller to tell: a failure only reaches the log.
template <class Body>
void best_effort(const Body& body) noexcept {
  static_cast<void>(guarded(body));
}

}  // namespace urr::adapters
