#include "tests/adapters/fixture.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <ranges>

namespace urr::adapters::testing {
namespace {

std::string adapter_path() {
  const char* path = std::getenv("URR_TEST_ADAPTER");
  if (!path) FAIL("URR_TEST_ADAPTER must name an adapter; tests/adapters/run sets it");
  return path;
}

// Building takes most of the suite's time, so the cases share a context and this program.
ur_context_handle_t shared_context = nullptr;
ur_program_handle_t shared_kernels = nullptr;

}  // namespace

Bytes read_file(const std::string& name) {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  Bytes bytes(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), bytes.size());
  return bytes;
}

Ints counting(std::size_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Fixture::Fixture() : Adapter(adapter_path()), device(first_device()) {
  if (!device) {
    // Only a GPU may be absent.
    if (backend() == UR_BACKEND_OPENCL || std::getenv("URR_TEST_NEEDS_DEVICE"))
      FAIL(why_no_device());
    SKIP(why_no_device());
  }
  if (!shared_context) ok(urContextCreate(1, &device, nullptr, &shared_context));
  context = shared_context;
  queue = make_queue(0);
}

Fixture::~Fixture() {
  if (gate_) open_gate();
  for (const auto& clean_up : std::views::reverse(clean_ups_))
    CHECK(clean_up() == UR_RESULT_SUCCESS);
}

void Fixture::ok(std::uint32_t result, std::source_location where) {
  INFO(where.file_name() << ':' << where.line() << ": " << (result ? last_error() : ""));
  REQUIRE(result == 0);
}

ur_backend_t Fixture::backend() {
  return get<ur_backend_t>(urAdapterGetInfo, adapter, UR_ADAPTER_INFO_BACKEND);
}

bool Fixture::device_has(ur_device_info_t property) {
  return get<ur_bool_t>(urDeviceGetInfo, device, property);
}

std::vector<ur_device_handle_t> Fixture::two_sub_devices() {
  if (get<uint32_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES) < 2) {
    return {};
  }
  const ur_device_partition_property_t singly{UR_DEVICE_PARTITION_EQUALLY, {1}};
  const ur_device_partition_property_t by_tile{UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
                                               {UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE}};
  const ur_device_partition_properties_t how{
      UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES, nullptr,
      backend() == UR_BACKEND_LEVEL_ZERO ? &by_tile : &singly, 1};
  std::vector<ur_device_handle_t> parts(2);
  ok(urDevicePartition(device, &how, 2, parts.data(), nullptr));
  for (auto* part : parts) {
    own(part, urDeviceRelease);
    CHECK(get<ur_device_handle_t>(urDeviceGetInfo, part, UR_DEVICE_INFO_PARENT_DEVICE) == device);
  }
  return parts;
}

void Fixture::use_devices(const std::vector<ur_device_handle_t>& devices) {
  ok(urContextCreate(devices.size(), devices.data(), nullptr, &context));
  own(context, urContextRelease);
  device = devices.front();
  queue = make_queue(0);
}

ur_queue_handle_t Fixture::make_queue(ur_queue_flags_t flags, ur_device_handle_t on) {
  const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, nullptr, flags};
  ur_queue_handle_t made = nullptr;
  ok(urQueueCreate(context, on ? on : device, &properties, &made));
  return own(made, urQueueRelease);
}

ur_program_handle_t Fixture::make_program(const std::string& module) {
  const Bytes il = read_file(module + ".spv");
  ur_program_handle_t program = nullptr;
  ok(urProgramCreateWithIL(context, il.data(), il.size(), nullptr, &program));
  return own(program, urProgramRelease);
}

ur_program_handle_t Fixture::build(const std::string& module) {
  auto* program = make_program(module);
  ok(urProgramBuild(context, program, nullptr));
  return program;
}

ur_kernel_handle_t Fixture::make_kernel(ur_program_handle_t program, const char* name) {
  ur_kernel_handle_t kernel = nullptr;
  ok(urKernelCreate(program, name, &kernel));
  return own(kernel, urKernelRelease);
}

ur_kernel_handle_t Fixture::make_kernel(const char* name) {
  const bool shares = context == shared_context;
  ur_program_handle_t& program = shares ? shared_kernels : kernels_;
  if (!program) {
    program = build("kernels");
    if (shares) ok(urProgramRetain(program));
  }
  return make_kernel(program, name);
}

void* Fixture::allocate(ur_usm_type_t type, std::size_t size) {
  void* memory = nullptr;
  const auto on_device = type == UR_USM_TYPE_DEVICE ? urUSMDeviceAlloc : urUSMSharedAlloc;
  ok(type == UR_USM_TYPE_HOST ? urUSMHostAlloc(context, nullptr, nullptr, size, &memory)
                              : on_device(context, device, nullptr, nullptr, size, &memory));
  clean_ups_.emplace_back([this, memory, owner = context] { return urUSMFree(owner, memory); });
  return memory;
}

int* Fixture::upload(const Ints& values, ur_usm_type_t type) {
  const std::size_t size = values.size() * sizeof(int);
  void* memory = allocate(type, size);
  ok(urEnqueueUSMMemcpy(queue, true, memory, values.data(), size, 0, nullptr, nullptr));
  return static_cast<int*>(memory);
}

Ints Fixture::download(const void* memory, std::size_t count) {
  Ints values(count);
  ok(urEnqueueUSMMemcpy(queue, true, values.data(), memory, count * sizeof(int), 0, nullptr,
                        nullptr));
  return values;
}

ur_mem_handle_t Fixture::make_buffer(const Ints& values) {
  const ur_buffer_properties_t from{UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, nullptr,
                                    const_cast<int*>(values.data())};
  ur_mem_handle_t buffer = nullptr;
  ok(urMemBufferCreate(context, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, values.size() * sizeof(int),
                       &from, &buffer));
  return own(buffer, urMemRelease);
}

Ints Fixture::read(ur_mem_handle_t buffer) {
  const auto size = get<std::size_t>(urMemGetInfo, buffer, UR_MEM_INFO_SIZE);
  Ints values(size / sizeof(int));
  ok(urEnqueueMemBufferRead(queue, buffer, true, 0, size, values.data(), 0, nullptr, nullptr));
  return values;
}

ur_kernel_handle_t Fixture::bind(ur_kernel_handle_t kernel, const int* values, int number) {
  ok(urKernelSetArgPointer(kernel, 0, nullptr, values));
  ok(urKernelSetArgValue(kernel, 1, sizeof number, nullptr, &number));
  return kernel;
}

ur_event_handle_t Fixture::launch(ur_queue_handle_t on, ur_kernel_handle_t kernel,
                                  std::size_t global, const std::vector<ur_event_handle_t>& waits) {
  ur_event_handle_t event = nullptr;
  ok(urEnqueueKernelLaunch(on, kernel, 1, nullptr, &global, nullptr, 0, nullptr, waits.size(),
                           waits.empty() ? nullptr : waits.data(), &event));
  return own(event, urEventRelease);
}

int Fixture::run_for_int(ur_kernel_handle_t kernel, std::size_t work_group) {
  int* out = upload({-1});
  ok(urKernelSetArgPointer(kernel, 0, nullptr, out));
  ok(urEnqueueKernelLaunch(queue, kernel, 1, nullptr, &work_group, &work_group, 0, nullptr, 0,
                           nullptr, nullptr));
  return download(out, 1).front();
}

void Fixture::check_foreign_kernel(ur_program_handle_t program) {
  auto* kernel = make_kernel(program, "foreign");
  ok(urKernelSetArgLocal(kernel, 1, 64, nullptr));
  ok(urKernelSetArgLocal(kernel, 2, 4, nullptr));
  CHECK(run_for_int(kernel) == 164);
  const int base = 1000;
  ok(urEnqueueDeviceGlobalVariableWrite(queue, program, "base", true, 4, 0, &base, 0, nullptr,
                                        nullptr));
  CHECK(run_for_int(kernel) == 1064);

  int* out = upload({0});
  const std::array<size_t, 3> offset{0, 9, 0};
  const std::array<size_t, 3> one{1, 1, 1};
  ok(urKernelSetArgPointer(kernel, 0, nullptr, out));
  ok(urEnqueueKernelLaunch(queue, kernel, 2, offset.data(), one.data(), nullptr, 0, nullptr, 0,
                           nullptr, nullptr));
  CHECK(download(out, 1) == Ints{9});
}

ur_event_handle_t Fixture::close_gate(ur_queue_handle_t on) {
  if (!gate_) gate_ = static_cast<int*>(allocate(UR_USM_TYPE_HOST, sizeof(int)));
  *gate_ = 0;
  auto* kernel = make_kernel("wait_for_flag");
  ok(urKernelSetArgPointer(kernel, 0, nullptr, gate_));
  return launch(on, kernel, 1);
}

void Fixture::open_gate() {
  std::atomic_ref(*gate_).store(1);
}

bool Fixture::is_complete(ur_event_handle_t event) {
  return get<ur_event_status_t>(urEventGetInfo, event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS) ==
         UR_EVENT_STATUS_COMPLETE;
}

}  // namespace urr::adapters::testing
