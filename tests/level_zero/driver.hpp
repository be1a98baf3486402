// A stand-in for Intel's Level Zero GPU driver, for tests only. The real loader loads it through
// ZE_ENABLE_ALT_DRIVERS, and it runs the commands on the first OpenCL device, out of order.
//
// Its limits are small, so that ordinary tests reach them. Where a real driver returns an error, so
// does this one. Where the specification leaves a misuse undefined, it names that and aborts.
//
// URR_TEST_LEVEL_ZERO=old makes it a driver of version 1.1 with no extensions, and =lost makes it
// lose the device at the first launch.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <level_zero/ze_ddi.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace urr::level_zero_driver {

inline constexpr std::uint64_t memory_size = std::uint64_t{2} << 30;
inline constexpr std::uint64_t usual_allocation_limit = 4 << 20;
inline constexpr std::size_t max_pattern = 16;
inline constexpr std::uint32_t max_group_size = 1024;
inline constexpr std::uint32_t max_group_count = 1 << 24;
inline constexpr std::uint32_t local_memory_size = 32 << 10;
inline constexpr std::uint32_t compute_group = 1;
/// At 19.2 MHz, these wrap around every 3.5 and 0.87 seconds.
inline constexpr std::uint32_t timestamp_bits = 26;
inline constexpr std::uint32_t kernel_timestamp_bits = 24;

bool plays(std::string_view role);
/// The low bits of the device's timer at one of OpenCL's times.
std::uint64_t timer_at(cl_ulong nanoseconds, std::uint32_t bits);

/// Makes the entry point return the error.
inline void require(bool holds, ze_result_t otherwise) {
  if (!holds) throw otherwise;
}
/// Aborts if the caller broke the rule.
void rule(bool is_kept, const char* text);
/// Aborts on an error, since the checks before should have ruled it out.
void check(cl_int status);

struct OpenCl {
  cl_platform_id platform;
  cl_device_id device;
};
const OpenCl& opencl();
#define URR_EXTENSION(name)            \
  reinterpret_cast<decltype(&::name)>( \
      clGetExtensionFunctionAddressForPlatform(opencl().platform, #name))

using Completion = std::shared_ptr<std::remove_pointer_t<cl_event>>;
bool has_ended(const Completion& command);

/// The commands that refer to an object.
class Uses {
 public:
  void add(const Completion& command) {
    any();
    commands_.push_back(command);
  }
  bool any() {
    while (!commands_.empty() && has_ended(commands_.front())) commands_.pop_front();
    return !commands_.empty();
  }

 private:
  std::deque<Completion> commands_;
};

/// Turns a handle into its object, and leaves any other argument as it is.
template <class Other>
Other own(Other other) {
  return other;
}

}  // namespace urr::level_zero_driver

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming)
#define URR_HANDLE(Object, name)                    \
  struct _ze_##name##_handle_t {};                  \
  namespace urr::level_zero_driver {                \
  struct Object;                                    \
  inline Object* own(ze_##name##_handle_t handle) { \
    return reinterpret_cast<Object*>(handle);       \
  }                                                 \
  }
URR_HANDLE(Driver, driver)
URR_HANDLE(Device, device)
URR_HANDLE(Context, context)
URR_HANDLE(List, command_list)
URR_HANDLE(Pool, event_pool)
URR_HANDLE(Event, event)
URR_HANDLE(Module, module)
URR_HANDLE(Log, module_build_log)
URR_HANDLE(Kernel, kernel)
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming)

namespace urr::level_zero_driver {

/// The two sub-devices are only names for the one OpenCL device.
struct Device : _ze_device_handle_t {
  const Device* parent = nullptr;

  bool covers(const Device* other) const { return other == this || other->parent == this; }
};

struct Allocation {
  void* base;
  std::size_t size;
  ze_memory_type_t type;
  bool is_resident = false;
  Uses uses;
};

struct Context : _ze_context_handle_t {
  cl_context id = nullptr;
  /// Its lists, pools and modules.
  int children = 0;
  std::map<const std::byte*, Allocation> allocations;

  /// Null for ordinary host memory. The range must not run past an allocation's end.
  Allocation* find(const void* start, std::size_t size);
};

struct Module : _ze_module_handle_t {
  Context* context = nullptr;
  Device* device = nullptr;
  cl_program id = nullptr;
  std::string options;
  /// The compiler's message, if a function is undefined.
  std::string unresolved;
  std::vector<std::string> names;
  int kernels = 0;
};

struct Kernel : _ze_kernel_handle_t {
  struct Argument {
    bool is_set = false;
    void* pointer = nullptr;
    std::size_t local_size = 0;
  };

  Module* module = nullptr;
  cl_kernel id = nullptr;
  std::vector<Argument> arguments;
  std::array<std::size_t, 3> group{};
  std::array<std::size_t, 3> offset{};
  ze_kernel_indirect_access_flags_t indirect = 0;
  Uses uses;
};

/// Answers a query whose last two parameters are a count and an array.
template <class Item, class Fill>
void enumerate(std::uint32_t total, std::uint32_t* count, Item* items, const Fill& fill) {
  const bool only_counts = *count == 0;
  *count = only_counts ? total : std::min(*count, total);
  for (std::uint32_t i = 0; items && !only_counts && i < *count; ++i) fill(items[i], i);
}

/// Every entry point holds this, except while it waits for the device.
std::mutex& driver_mutex();

/// Notes that a thread is in a call with a handle that takes one thread at a time.
class Exclusive {
 public:
  Exclusive(ze_command_list_handle_t list) { enter(list); }
  Exclusive(ze_event_pool_handle_t pool) { enter(pool); }
  Exclusive(ze_kernel_handle_t kernel) { enter(kernel); }
  template <class Other>
  Exclusive(const Other& /*other*/) {}
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive();

 private:
  void enter(const void* handle);
  const void* handle_ = nullptr;
};

template <auto Function, class... Arguments>
void install(ze_result_t (*&slot)(Arguments...)) {
  slot = [](Arguments... arguments) {
    const Exclusive claims[]{arguments...};
    const std::lock_guard lock(driver_mutex());
    try {
      Function(own(arguments)...);
      return ZE_RESULT_SUCCESS;
    } catch (const ze_result_t& status) {
      return status;
    }
  };
}

}  // namespace urr::level_zero_driver

/// Starts the function that fills one of the loader's tables. A newer loader's are longer, and
/// start alike.
#define URR_TABLE(Name, name)                                                     \
  extern "C" ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t /*version*/, \
                                                    ze_##name##_dditable_t* table)
