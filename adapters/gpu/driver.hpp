// What CUDA and HIP each implement. Their module APIs are alike, so this folder makes a backend of
// either: pooled events, the device's clock, translation and launches. Failures are thrown as
// Error.
#pragma once

#include <optional>

#include "adapters/core/backend.hpp"
#include "adapters/translate/launch.hpp"

namespace urr::adapters::gpu {

// Each is the driver's own handle, under a type that is never defined.
using StreamHandle = struct DriverStream*;
using EventHandle = struct DriverEvent*;
using FunctionHandle = struct DriverFunction*;

/// What never changes about a GPU.
struct Properties {
  std::string name;
  std::string vendor;
  std::uint32_t vendor_id = 0;
  std::string pci_address;
  std::array<char, 16> uuid{};
  /// Such as "CUDA 13.0".
  std::string driver_version;
  /// As the vendor writes it: "9.0", "gfx90a:xnack-".
  std::string architecture;
  /// As the translator does: "cuda:sm_90", "hip:gfx90a".
  std::string target;
  /// The UR_DEVICE_BINARY_TARGET_* of the vendor's own code.
  std::string binary_target;

  translate::Limits limits;
  int compute_units = 0;
  int clock_khz = 0;
  int registers_per_group = 0;
  /// A sub-group runs on while another of its warp waits.
  bool independent_sub_groups = false;

  std::size_t memory_bytes = 0;
  int memory_clock_khz = 0;
  int memory_bus_bits = 0;
  int cache_bytes = 0;
  int constant_bytes = 0;
  int local_bytes = 0;
  bool corrects_errors = false;
  bool is_integrated = false;
  bool has_host_atomics = false;
  bool has_shared_memory = false;
  bool has_concurrent_shared_access = false;
};

/// A kernel in loaded code.
struct Entry {
  FunctionHandle handle = nullptr;
  int max_threads = 0;
  int local_bytes = 0;
  int private_bytes = 0;
  int registers = 0;
};

/// Code that the driver has loaded. It is used and destroyed with its GPU active.
class Code : public backend::Resource {
 public:
  /// The entry may take all the local memory that its own variables leave.
  virtual std::optional<Entry> find_entry(const std::string& symbol) = 0;
  virtual std::optional<std::span<std::byte>> find_variable(const std::string& symbol) = 0;
  virtual std::vector<std::string> entry_symbols() = 0;
  /// Only their offsets and sizes.
  virtual std::vector<translate::Parameter> parameters(const std::string& symbol) = 0;
};

enum class Advice { read_mostly, preferred_location, accessed_by };

/// One GPU. It lasts as long as the process. Only the functions on existing streams and events may
/// be called before activate().
class Driver : public backend::Resource {
 public:
  /// Makes it the calling thread's GPU.
  virtual void activate() = 0;

  virtual std::size_t free_bytes() = 0;
  /// Whether that kind of USM lies in the host's memory.
  virtual bool is_pinned(ur_usm_type_t type) const { return type == UR_USM_TYPE_HOST; }
  virtual void* allocate(ur_usm_type_t type, std::size_t size) = 0;
  /// See backend::Context. `users` are the GPUs of the context.
  virtual void* allocate_at(std::uint64_t /*address*/, ur_usm_type_t /*type*/, std::size_t /*size*/,
                            std::span<Driver* const> /*users*/) {
    return nullptr;
  }
  virtual void free(void* memory, ur_usm_type_t type) = 0;

  /// An urgent stream does not wait behind others.
  virtual StreamHandle create_stream(bool urgent) = 0;
  /// Returns at once. The stream's commands still run.
  virtual void release_stream(StreamHandle stream) = 0;
  virtual bool is_idle(StreamHandle stream) = 0;
  virtual void finish(StreamHandle stream) = 0;

  /// Events are never destroyed.
  virtual EventHandle create_event(bool timed) = 0;
  virtual void record(StreamHandle stream, EventHandle event) = 0;
  virtual void enqueue_wait(StreamHandle stream, EventHandle event) = 0;
  virtual ur_event_status_t status(EventHandle event) = 0;
  /// Holds up no other thread's use of the event.
  virtual void wait(EventHandle event) = 0;
  virtual float milliseconds_between(EventHandle from, EventHandle to) = 0;

  virtual void copy(StreamHandle stream, std::byte* to, const std::byte* from,
                    std::size_t size) = 0;
  /// Of `count` elements, each the lowest `size` bytes of `value`: 1, 2 or 4.
  virtual void fill(StreamHandle stream, std::byte* to, std::uint32_t value, std::size_t size,
                    std::size_t count) = 0;
  /// These two return false if the driver refuses the shape. Then the rows go one by one.
  virtual bool copy_rows(StreamHandle stream, const backend::Copy& rows) = 0;
  virtual bool fill_rows(StreamHandle stream, const backend::Fill& rows, std::uint32_t value) = 0;

  /// A driver refuses a hint that does not suit the GPU or the memory, which is no failure.
  virtual void prefetch(StreamHandle stream, const backend::Hint& hint) = 0;
  virtual void advise(const backend::Hint& hint, Advice advice, bool set, bool for_host) = 0;

  /// Takes a translation's code, or any bytes that a program gave. Adds to `log` even if it throws.
  virtual std::unique_ptr<Code> load(const std::string& code, std::string& log) = 0;
  /// Joins several binaries of the vendor's into one that load() takes.
  virtual std::string link(std::span<const std::string> binaries, std::string& log) = 0;
  virtual void launch(StreamHandle stream, FunctionHandle entry, translate::Launch& plan) = 0;

  Properties properties;
};

/// The one platform of a backend: "urr on " and the API's name. `drivers` is not empty.
std::vector<std::unique_ptr<backend::Platform>> make_platforms(
    const std::string& api, std::vector<std::unique_ptr<Driver>> drivers);

/// SYCL hands no SPIR-V to a backend that calls itself CUDA or HIP. So under the loader it is
/// OpenCL, unless the environment's `variable` holds its `name`.
ur_backend_t identity(bool under_loader, ur_backend_t own, const char* variable, const char* name);

}  // namespace urr::adapters::gpu
