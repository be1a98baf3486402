#include "adapters/gpu/device.hpp"

#include <chrono>
#include <cmath>
#include <utility>

#include "adapters/core/reply.hpp"

namespace urr::adapters::gpu {
namespace {

// A float holds this many milliseconds to about 60 ns.
constexpr std::uint64_t anchor_life = 1'000'000'000;

constexpr const char* extensions =
    "cl_khr_il_program cl_khr_fp16 cl_khr_fp64 cl_khr_subgroups cl_khr_int64_base_atomics "
    "cl_khr_int64_extended_atomics cl_intel_devicelib_assert";

}  // namespace

std::uint64_t host_time() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Device::Device(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {
  binary_targets = {driver_->properties.binary_target, UR_DEVICE_BINARY_TARGET_SPIRV64};
}

EventHandle Device::take_event(bool timed) {
  if (const std::lock_guard lock(events_mutex_); !spare_events_[timed].empty()) {
    EventHandle event = spare_events_[timed].back();
    spare_events_[timed].pop_back();
    return event;
  }
  return driver_->create_event(timed);
}

void Device::return_event(EventHandle event, bool timed) {
  const std::lock_guard lock(events_mutex_);
  spare_events_[timed].push_back(event);
}

std::int64_t Device::nanoseconds_between(EventHandle from, EventHandle to) {
  return std::llround(driver_->milliseconds_between(from, to) * 1e6);
}

backend::Clocks Device::sample_clocks() {
  driver_->activate();
  if (!clock_stream_) clock_stream_ = driver_->create_stream(true);
  if (!probe_) probe_ = take_event(true);
  driver_->record(clock_stream_, probe_);
  driver_->wait(probe_);

  const std::uint64_t host = host_time();
  const backend::Clocks now{
      anchor_.event ? anchor_.clocks.device + nanoseconds_between(anchor_.event, probe_) : host,
      host};
  if (!anchor_.event || host - anchor_.clocks.host > anchor_life) {
    std::swap(anchor_.event, probe_);
    anchor_.clocks = now;
  }
  return now;
}

backend::Clocks Device::read_clocks() {
  const std::lock_guard lock(clock_mutex_);
  return sample_clocks();
}

backend::Times Device::times(std::uint64_t submitted_on_host, EventHandle start, EventHandle end) {
  const std::lock_guard lock(clock_mutex_);
  driver_->activate();
  if (!anchor_.event || host_time() - anchor_.clocks.host > anchor_life) sample_clocks();
  const std::uint64_t started = anchor_.clocks.device + nanoseconds_between(anchor_.event, start);
  const std::uint64_t submitted =
      std::min(started, submitted_on_host + (anchor_.clocks.device - anchor_.clocks.host));
  return {submitted, submitted, started, started + nanoseconds_between(start, end)};
}

bool Device::describe(ur_device_info_t property, const Answer& answer) {
  const Reply reply(answer);
  const auto usm = [&](bool atomic, bool concurrent) {
    return reply.u32(
        UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS |
        (atomic ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS : 0) |
        (concurrent ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS : 0) |
        (atomic && concurrent ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS : 0));
  };
  const Properties& gpu = driver_->properties;
  const translate::Limits& limits = gpu.limits;

  switch (property) {
    case UR_DEVICE_INFO_TYPE: return reply.u32(UR_DEVICE_TYPE_GPU);
    case UR_DEVICE_INFO_VENDOR_ID: return reply.u32(gpu.vendor_id);
    case UR_DEVICE_INFO_VENDOR: return reply.text(gpu.vendor);
    case UR_DEVICE_INFO_NAME: return reply.text(gpu.name);
    case UR_DEVICE_INFO_PCI_ADDRESS: return reply.text(gpu.pci_address);
    case UR_DEVICE_INFO_UUID: return reply.give(gpu.uuid);
    case UR_DEVICE_INFO_DRIVER_VERSION: return reply.text(gpu.driver_version);
    case UR_DEVICE_INFO_VERSION:
    case UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION: return reply.text(gpu.architecture);
    case UR_DEVICE_INFO_EXTENSIONS: return reply.text(extensions);
    case UR_DEVICE_INFO_IL_VERSION:
      return reply.text("SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4");

    case UR_DEVICE_INFO_MAX_COMPUTE_UNITS: return reply.u32(gpu.compute_units);
    case UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY: return reply.u32(gpu.clock_khz / 1000);
    case UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP: return reply.u32(gpu.registers_per_group);
    case UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE: return reply.u64(limits.max_threads);
    // Translated kernels go past the hardware's limits in Y and Z.
    case UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES: {
      const std::size_t most = limits.max_threads;
      return reply.give(backend::Size3{most, most, most});
    }
    case UR_DEVICE_INFO_MAX_WORK_GROUPS_3D: {
      const std::size_t most = limits.max_grid[0];
      return reply.give(backend::Size3{most, most, most});
    }
    case UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS: return reply.u32(limits.max_threads / limits.warp_size);
    case UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL: {
      std::vector<std::uint32_t> sizes;
      for (std::uint32_t size = 1; size <= limits.warp_size; size *= 2) sizes.push_back(size);
      answer.list<std::uint32_t>(sizes);
      return true;
    }
    case UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
      return reply.truth(gpu.independent_sub_groups);
    case UR_DEVICE_INFO_ATOMIC_64:
    case UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT:
    case UR_DEVICE_INFO_USE_NATIVE_ASSERT: return reply.truth(true);
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF: return reply.u32(1);
    case UR_DEVICE_INFO_HALF_FP_CONFIG:
    case UR_DEVICE_INFO_SINGLE_FP_CONFIG:
    case UR_DEVICE_INFO_DOUBLE_FP_CONFIG:
      return reply.u32(UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST |
                       UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO |
                       UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF |
                       UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN | UR_DEVICE_FP_CAPABILITY_FLAG_DENORM |
                       UR_DEVICE_FP_CAPABILITY_FLAG_FMA);
    case UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES:
    case UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES:
      return reply.u32(
          UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE |
          UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL |
          UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST);
    case UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES:
    case UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES:
      return reply.u32(
          UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM | UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP |
          UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP | UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE |
          UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM);
    case UR_DEVICE_INFO_MAX_PARAMETER_SIZE: return reply.u64(4000);
    case UR_DEVICE_INFO_PRINTF_BUFFER_SIZE: return reply.u64(1 << 20);
    case UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION: return reply.u64(500);

    case UR_DEVICE_INFO_GLOBAL_MEM_SIZE:
    case UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE: return reply.u64(gpu.memory_bytes);
    case UR_DEVICE_INFO_GLOBAL_MEM_FREE:
      driver_->activate();
      return reply.u64(driver_->free_bytes());
    case UR_DEVICE_INFO_MEMORY_CLOCK_RATE: return reply.u32(gpu.memory_clock_khz / 1000);
    case UR_DEVICE_INFO_MEMORY_BUS_WIDTH: return reply.u32(gpu.memory_bus_bits);
    // In bits: the size of the largest type. A sub-buffer needs no more.
    case UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN: return reply.u32(128 * 8);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE:
      return reply.u32(UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE: return reply.u32(128);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE: return reply.u64(gpu.cache_bytes);
    case UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE: return reply.u64(gpu.constant_bytes);
    case UR_DEVICE_INFO_MAX_CONSTANT_ARGS: return reply.u32(8);
    case UR_DEVICE_INFO_LOCAL_MEM_TYPE: return reply.u32(UR_DEVICE_LOCAL_MEM_TYPE_LOCAL);
    case UR_DEVICE_INFO_LOCAL_MEM_SIZE: return reply.u64(gpu.local_bytes);
    case UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT: return reply.truth(gpu.corrects_errors);
    case UR_DEVICE_INFO_HOST_UNIFIED_MEMORY: return reply.truth(gpu.is_integrated);
    case UR_DEVICE_INFO_USM_DEVICE_SUPPORT: return usm(true, true);
    case UR_DEVICE_INFO_USM_HOST_SUPPORT: return usm(gpu.has_host_atomics, true);
    case UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT:
    case UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT:
      return gpu.has_shared_memory ? usm(true, gpu.has_concurrent_shared_access) : reply.u32(0);
    default: return false;
  }
}

}  // namespace urr::adapters::gpu
