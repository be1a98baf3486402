#include "adapters/core/error.hpp"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>

#include "adapters/core/platform.hpp"

namespace urr::adapters {
namespace {

// Plain storage, because SYCL still calls in after the destructors of thread-local objects.
thread_local char last_message[2048];
thread_local std::int32_t last_driver_code;

struct Logger {
  ur_logger_callback_t callback = nullptr;
  void* data = nullptr;
  ur_logger_level_t level = UR_LOGGER_LEVEL_QUIET;
};
std::mutex logger_mutex;
Logger logger;

ur_result_t report(ur_result_t result, const char* message, std::int32_t driver_code) {
  std::snprintf(last_message, sizeof last_message, "%s", message);
  last_driver_code = driver_code;

  static const bool verbose = std::getenv("URR_ADAPTER_LOG") != nullptr;
  if (verbose) std::fprintf(stderr, "urr adapter: error %d: %s\n", result, message);

  std::unique_lock lock(logger_mutex);
  const Logger current = logger;
  lock.unlock();
  if (current.callback && current.level <= UR_LOGGER_LEVEL_ERROR) {
    current.callback(UR_LOGGER_LEVEL_ERROR, message, current.data);
  }
  return result;
}

void check_level(ur_logger_level_t level) {
  require(level <= UR_LOGGER_LEVEL_QUIET, UR_RESULT_ERROR_INVALID_ENUMERATION,
          "the logger level is unknown");
}

}  // namespace

void fail(ur_result_t result, const char* message) {
  throw Error(result, message);
}

ur_result_t report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.result, error.what(), error.driver_code);
  } catch (const std::bad_alloc&) {
    return report(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host is out of memory", 0);
  } catch (const std::exception& error) {
    return report(UR_RESULT_ERROR_UNKNOWN, error.what(), 0);
  } catch (...) {
    return report(UR_RESULT_ERROR_UNKNOWN, "the driver threw an exception", 0);
  }
}

}  // namespace urr::adapters

using namespace urr::adapters;

ur_result_t urAdapterGetLastError(ur_adapter_handle_t adapter, const char** message,
                                  int32_t* driver_code) {
  return guarded([&] {
    Adapter::from(adapter);
    *not_null(message) = last_message;
    *not_null(driver_code) = last_driver_code;
  });
}

ur_result_t urAdapterSetLoggerCallback(ur_adapter_handle_t adapter, ur_logger_callback_t callback,
                                       void* data, ur_logger_level_t level) {
  return guarded([&] {
    Adapter::from(adapter);
    check_level(level);
    const std::lock_guard lock(logger_mutex);
    logger = {not_null(callback), data, level};
  });
}

ur_result_t urAdapterSetLoggerCallbackLevel(ur_adapter_handle_t adapter, ur_logger_level_t level) {
  return guarded([&] {
    Adapter::from(adapter);
    check_level(level);
    const std::lock_guard lock(logger_mutex);
    logger.level = level;
  });
}
