// Plants misuses of Level Zero, to show that the validation layer and the stand-in would catch the
// adapter's.
#include <level_zero/ze_api.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "tests/adapters/fixture.hpp"

using namespace urr::adapters::testing;

namespace {

void* loader_function(const char* name) {
  static void* const loader = dlopen("libze_loader.so.1", RTLD_NOW);
  return dlsym(loader, name);
}
#define URR_ZE(name, ...) reinterpret_cast<decltype(&(name))>(loader_function(#name))(__VA_ARGS__)
#define URR_OK(...) REQUIRE(URR_ZE(__VA_ARGS__) == ZE_RESULT_SUCCESS)

/// The fixture comes first, so that this is the loader that the adapter has started.
struct Raw : Fixture {
  Raw() {
    std::uint32_t one = 1;
    ze_driver_handle_t driver = nullptr;
    const ze_context_desc_t description{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    URR_OK(zeDriverGet, &one, &driver);
    URR_OK(zeDeviceGet, driver, &one, &gpu);
    URR_OK(zeContextCreate, driver, &description, &owner);
  }

  ze_result_t make_pool(ze_event_pool_flags_t flags) {
    const ze_event_pool_desc_t description{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr, flags, 2};
    return URR_ZE(zeEventPoolCreate, owner, &description, 0, nullptr, &pool);
  }

  ze_result_t make_event(std::uint32_t index, ze_event_handle_t* event) const {
    const ze_event_desc_t description{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, index,
                                      ZE_EVENT_SCOPE_FLAG_HOST};
    return URR_ZE(zeEventCreate, pool, &description, event);
  }

  ze_device_handle_t gpu = nullptr;
  ze_context_handle_t owner = nullptr;
  ze_event_pool_handle_t pool = nullptr;
};

constexpr ze_event_pool_flags_t unknown_flag = 1U << 30;

/// Runs the misuse in a child, and checks that the driver aborts with these words.
void check_aborts(const std::string& words, const std::function<void()>& misuse) {
  const int errors = memfd_create("errors", 0);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGABRT, SIG_DFL);
    dup2(errors, STDERR_FILENO);
    misuse();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  std::array<char, 256> text{};
  INFO(words);
  CHECK(pread(errors, text.data(), text.size() - 1, 0) > 0);
  CHECK(std::string(text.data()).starts_with("Level Zero misuse: " + words));
  CHECK(WTERMSIG(status) == SIGABRT);
  close(errors);
}

}  // namespace

TEST_CASE_METHOD(Raw, "the validation layer refuses a wrong flag and a dead handle", "[.usual]") {
  CHECK(make_pool(unknown_flag) == ZE_RESULT_ERROR_INVALID_ENUMERATION);
  REQUIRE(make_pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == ZE_RESULT_SUCCESS);
  URR_OK(zeEventPoolDestroy, pool);
  ze_event_handle_t event = nullptr;
  CHECK(make_event(0, &event) == ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
}

TEST_CASE_METHOD(Raw, "without the validation layer the wrong flag passes", "[.unvalidated]") {
  CHECK(make_pool(unknown_flag) == ZE_RESULT_SUCCESS);
}

TEST_CASE_METHOD(Raw, "the stand-in aborts if what a running kernel uses is taken away",
                 "[.usual]") {
  const Bytes il = read_file("kernels.spv");
  const ze_module_desc_t code{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_IL_SPIRV,
                              il.size(), il.data()};
  const ze_kernel_desc_t name{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "wait_for_flag"};
  const ze_command_queue_desc_t engine{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, nullptr, 1};
  const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  const ze_group_count_t one{1, 1, 1};
  ze_module_handle_t module = nullptr;
  ze_kernel_handle_t kernel = nullptr;
  ze_command_list_handle_t list = nullptr;
  ze_event_handle_t running = nullptr;
  ze_event_handle_t idle = nullptr;
  void* memory = nullptr;
  REQUIRE(make_pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == ZE_RESULT_SUCCESS);
  REQUIRE(make_event(0, &running) == ZE_RESULT_SUCCESS);
  REQUIRE(make_event(1, &idle) == ZE_RESULT_SUCCESS);
  CHECK(make_event(2, &idle) == ZE_RESULT_ERROR_INVALID_ARGUMENT);
  URR_OK(zeModuleCreate, owner, gpu, &code, &module, nullptr);
  URR_OK(zeKernelCreate, module, &name, &kernel);
  URR_OK(zeCommandListCreateImmediate, owner, gpu, &engine, &list);
  URR_OK(zeCommandListReset, list);
  URR_OK(zeMemAllocHost, owner, &on_host, 4, 0, &memory);
  const std::atomic_ref flag(*static_cast<int*>(memory));
  flag = 0;
  URR_OK(zeKernelSetArgumentValue, kernel, 0, sizeof memory, &memory);
  URR_OK(zeKernelSetGroupSize, kernel, 1, 1, 1);
  const auto start = [&] {
    return URR_ZE(zeCommandListAppendLaunchKernel, list, kernel, &one, running, 0, nullptr);
  };
  check_aborts("a kernel needs indirect access", start);
  URR_OK(zeKernelSetIndirectAccess, kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST);
  REQUIRE(start() == ZE_RESULT_SUCCESS);

  check_aborts("an event must be reset", start);
  check_aborts("an event must stay", [&] { URR_ZE(zeEventHostReset, running); });
  check_aborts("memory must outlive", [&] { URR_ZE(zeMemFree, owner, memory); });
  check_aborts("a kernel must outlive", [&] { URR_ZE(zeKernelDestroy, kernel); });
  check_aborts("a list must outlive", [&] { URR_ZE(zeCommandListDestroy, list); });
  check_aborts("a pool's index", [&] { make_event(1, &idle); });
  check_aborts("a command must not await",
               [&] { URR_ZE(zeCommandListAppendBarrier, list, nullptr, 1, &idle); });

  flag = 1;
  URR_OK(zeEventHostSynchronize, running, UINT64_MAX);
  URR_OK(zeEventHostReset, running);
  URR_OK(zeMemFree, owner, memory);
  URR_OK(zeKernelDestroy, kernel);
  URR_OK(zeCommandListDestroy, list);
}
