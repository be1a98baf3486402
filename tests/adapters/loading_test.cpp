// The library's entry points. Loaders and drivers start once, so each case needs its own process.
#include <catch2/catch_test_macros.hpp>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "tests/adapters/adapter.hpp"

using urr::adapters::testing::Adapter;

namespace {

using Slots = std::vector<void*>;

constexpr const char* opencl_adapter = URR_LIBRARY_DIR "/libur_adapter_urr_opencl.so";

constexpr std::array table_names{"Adapter",
                                 "Platform",
                                 "Context",
                                 "Event",
                                 "Program",
                                 "ProgramExp",
                                 "Kernel",
                                 "Queue",
                                 "Sampler",
                                 "Mem",
                                 "PhysicalMem",
                                 "Enqueue",
                                 "EnqueueExp",
                                 "USM",
                                 "USMExp",
                                 "BindlessImagesExp",
                                 "CommandBufferExp",
                                 "MemoryExportExp",
                                 "UsmP2PExp",
                                 "VirtualMem",
                                 "Device"};

/// As far as the last slot that the library wrote.
Slots read_table(void* library, const std::string& name) {
  const std::string getter = "urGet" + name + "ProcAddrTable";
  const auto get =
      reinterpret_cast<ur_result_t (*)(ur_api_version_t, void**)>(dlsym(library, getter.c_str()));
  REQUIRE(get != nullptr);
  Slots slots(64, library);
  REQUIRE(get(UR_API_VERSION_CURRENT, slots.data()) == UR_RESULT_SUCCESS);
  while (!slots.empty() && slots.back() == library) slots.pop_back();
  return slots;
}

void* open_library(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  INFO(path);
  REQUIRE(library != nullptr);
  return library;
}

}  // namespace

TEST_CASE("each table is as long as the stock adapter's, and handles point to them in its order") {
  void* stock = open_library(URR_RUNTIME_DIR "/libur_adapter_opencl.so.0");
  const Adapter ours(opencl_adapter);

  // The stock adapter gives a handle only if it finds an OpenCL driver.
  const auto stock_get =
      reinterpret_cast<decltype(&urAdapterGet)>(read_table(stock, "Adapter").front());
  ur_adapter_handle_t stock_adapter = nullptr;
  REQUIRE(stock_get(1, &stock_adapter, nullptr) == UR_RESULT_SUCCESS);
  void** stock_slots = *reinterpret_cast<void***>(stock_adapter);
  void** our_slots = *reinterpret_cast<void***>(ours.adapter);

  for (const char* name : table_names) {
    INFO(name);
    const Slots theirs = read_table(stock, name);
    const Slots mine = read_table(ours.library, name);
    // The stock adapter leaves some slots unwritten, so only the next table's place shows a length.
    REQUIRE(theirs.size() <= mine.size());
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      if (theirs[i] != stock) CHECK(theirs[i] == stock_slots[i]);
    }
    CHECK(mine == Slots(our_slots, our_slots + mine.size()));
    stock_slots += mine.size();
    our_slots += mine.size();
  }
}

TEST_CASE("each function lies in the slot where the stock loader has it") {
  void* loader = open_library(URR_RUNTIME_DIR "/libur_loader.so.0");
  const Adapter ours(opencl_adapter);
  read_table(ours.library, "Adapter");
  const auto initialize = reinterpret_cast<decltype(&urLoaderInit)>(dlsym(loader, "urLoaderInit"));
  setenv("UR_ADAPTERS_FORCE_LOAD", opencl_adapter, 1);
  setenv("UR_ENABLE_LOADER_INTERCEPT", "1", 1);
  REQUIRE(initialize(0, nullptr) == UR_RESULT_SUCCESS);

  // A stand-in handle, whose tables say which slot the loader called.
  static std::size_t called = 0;
  const auto slots = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array{+[] { return called = Index, UR_RESULT_ERROR_UNKNOWN; }...};
  }(std::make_index_sequence<256>{});
  const void* handle = slots.data();
  const void* list = &handle;
  void** our_slots = *reinterpret_cast<void***>(ours.adapter);

  const auto check = [&](const std::string& name) {
    void* function = ours.get_function(name.c_str());
    if (!function || name.starts_with("urLoader") || name == "urAdapterGet") return;
    // Each function takes its tables from its first argument, but for two that take lists.
    const bool takes_list = name == "urContextCreate" || name == "urEventWait";
    const void* first = takes_list ? reinterpret_cast<void*>(1) : list;
    // The loader clears some outputs itself, so the other arguments point to spare memory.
    void* spare = nullptr;
    const auto call =
        reinterpret_cast<ur_result_t (*)(const void*, ...)>(dlsym(loader, name.c_str()));
    call(first, &list, &spare, &spare, &spare, &spare, &spare);
    INFO(name);
    CHECK(our_slots[called] == function);
  };
// NOLINTNEXTLINE(bugprone-reserved-identifier): the list is written in terms of this name.
#define _UR_API(name) check(#name);
#include <ur_api_funcs.def>
}

TEST_CASE("a loader with other tables gets no adapter") {
  const char* prefix = std::getenv("URR_TEST_OLDEST");
  if (!prefix) SKIP("URR_TEST_OLDEST must name that release's prefix");
  void* loader = open_library((prefix + std::string("/lib/libur_loader.so.0")).c_str());
  setenv("UR_ADAPTERS_FORCE_LOAD", opencl_adapter, 1);
  const auto initialize = reinterpret_cast<decltype(&urLoaderInit)>(dlsym(loader, "urLoaderInit"));
  REQUIRE(initialize(0, nullptr) == UR_RESULT_SUCCESS);
  uint32_t count = 0;
  reinterpret_cast<decltype(&urAdapterGet)>(dlsym(loader, "urAdapterGet"))(0, nullptr, &count);
  CHECK(count == 0);
}

TEST_CASE("the getter has no function that the adapter lacks, and the library exports none") {
  const Adapter ours(opencl_adapter);
  CHECK(ours.urEnqueueKernelLaunch != nullptr);
  CHECK(ours.urEnqueueNativeCommandExp == nullptr);
  CHECK(ours.get_function("urAbsent") == nullptr);
  CHECK(ours.get_function(nullptr) == nullptr);
  CHECK(dlsym(ours.library, "urEnqueueKernelLaunch") == nullptr);
}

TEST_CASE("an adapter that finds no device says what is missing") {
  setenv("OCL_ICD_VENDORS", "/nonexistent/", 1);
  setenv("ZE_ENABLE_ALT_DRIVERS", "/nonexistent", 1);
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  setenv("HIP_VISIBLE_DEVICES", "-1", 1);
  for (const auto& [backend, word] : {std::pair{"opencl", "OCL_ICD_VENDORS"},
                                      {"level_zero", "Level Zero"},
                                      {"cuda", "NVIDIA"},
                                      {"hip", "AMD"}}) {
    const std::string path = URR_LIBRARY_DIR "/libur_adapter_urr_" + std::string(backend) + ".so";
    if (!std::filesystem::exists(path)) continue;
    INFO(backend);
    const Adapter ours(path);
    uint32_t count = 1;
    CHECK(ours.urPlatformGet(ours.adapter, 0, nullptr, &count) == UR_RESULT_SUCCESS);
    CHECK(count == 0);
    CHECK(ours.why_no_device().find(word) != std::string::npos);
  }
}
