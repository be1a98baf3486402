// What the contract suite's cases start from. URR_TEST_ADAPTER names the library under test.
#pragma once

#include <catch2/catch_test_macros.hpp>

#include <functional>
#include <source_location>
#include <span>
#include <vector>

#include "tests/adapters/adapter.hpp"

namespace urr::adapters::testing {

using Ints = std::vector<int>;
using Bytes = std::vector<unsigned char>;

inline constexpr ur_queue_flags_t out_of_order = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;

/// A file that the build has put beside this program.
Bytes read_file(const std::string& name);

/// 0, 1, 2 and so on.
Ints counting(std::size_t count);

/// A device, a context and an in-order queue. Whatever its functions make is released with it.
class Fixture : public Adapter {
 public:
  Fixture();
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  ~Fixture();

  /// Fails the test, with the adapter's message, unless the call succeeded.
  void ok(std::uint32_t result, std::source_location where = std::source_location::current());

  /// Calls a query with all but its last three arguments, and checks the answer's size.
  template <class T, class Query, class... Arguments>
  T get(Query query, Arguments... arguments) {
    std::size_t size = 0;
    ok(query(arguments..., 0, nullptr, &size));
    REQUIRE(size == sizeof(T));
    T value{};
    ok(query(arguments..., size, &value, nullptr));
    return value;
  }

  template <class Query, class... Arguments>
  std::string get_text(Query query, Arguments... arguments) {
    std::size_t size = 0;
    ok(query(arguments..., 0, nullptr, &size));
    std::string text(size, 'x');
    ok(query(arguments..., size, text.data(), nullptr));
    REQUIRE(text.back() == '\0');
    text.pop_back();
    return text;
  }

  template <class UrHandle>
  UrHandle own(UrHandle handle, ur_result_t (*release)(UrHandle)) {
    clean_ups_.emplace_back([=] { return release(handle); });
    return handle;
  }

  ur_backend_t backend();
  bool is_cuda() { return backend() == UR_BACKEND_CUDA; }
  bool device_has(ur_device_info_t property);

  /// Empty if the device cannot be partitioned.
  std::vector<ur_device_handle_t> two_sub_devices();
  /// Replaces the context and the queue with ones for these devices.
  void use_devices(const std::vector<ur_device_handle_t>& devices);
  ur_queue_handle_t make_queue(ur_queue_flags_t flags, ur_device_handle_t on = nullptr);

  ur_program_handle_t make_program(const std::string& module);
  ur_program_handle_t build(const std::string& module);
  ur_kernel_handle_t make_kernel(ur_program_handle_t program, const char* name);
  /// From kernels.cl.
  ur_kernel_handle_t make_kernel(const char* name);

  void* allocate(ur_usm_type_t type, std::size_t size);
  int* upload(const Ints& values, ur_usm_type_t type = UR_USM_TYPE_DEVICE);
  Ints download(const void* memory, std::size_t count);
  ur_mem_handle_t make_buffer(const Ints& values);
  Ints read(ur_mem_handle_t buffer);

  /// Sets the arguments of "add" or "scale".
  ur_kernel_handle_t bind(ur_kernel_handle_t kernel, const int* values, int number);
  ur_event_handle_t launch(ur_queue_handle_t on, ur_kernel_handle_t kernel, std::size_t global,
                           const std::vector<ur_event_handle_t>& waits = {});
  /// Runs a kernel whose only argument is the output, and returns that.
  int run_for_int(ur_kernel_handle_t kernel, std::size_t work_group = 1);
  /// For a program that does what foreign.ptx does.
  void check_foreign_kernel(ur_program_handle_t program);

  /// Starts a kernel that runs until open_gate(), or until the test ends.
  ur_event_handle_t close_gate(ur_queue_handle_t on);
  void open_gate();
  bool is_complete(ur_event_handle_t event);

  ur_device_handle_t device = nullptr;
  ur_context_handle_t context = nullptr;
  ur_queue_handle_t queue = nullptr;

 private:
  std::vector<std::function<ur_result_t()>> clean_ups_;
  ur_program_handle_t kernels_ = nullptr;
  int* gate_ = nullptr;
};

}  // namespace urr::adapters::testing
