// What a backend implements. The core has checked every argument by the time it calls, and keeps
// each object alive for as long as something made from it lives, or a command may use it.
// Failures are thrown as Error. Any thread may call; the core submits to a stream from one at a
// time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "adapters/core/answer.hpp"
#include "adapters/core/extensions.hpp"
#include "spirv/kernels.hpp"

namespace urr::adapters::backend {

using Size3 = std::array<std::size_t, 3>;
using Bytes = std::vector<std::byte>;

/// Something of the driver's. Images and samplers need no more than this.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
};

// Programs

struct FunctionInfo {
  std::uint32_t argument_count = 0;
  std::size_t max_work_group_size = 0;
  std::size_t preferred_multiple = 1;
  std::size_t local_memory = 0;
  std::size_t private_memory = 0;
  std::uint32_t sub_group_size = 1;
  /// Zero where the driver does not tell.
  std::uint32_t registers = 0;
  /// The sizes that a native binary requires. The core reads SPIR-V itself.
  spirv::Kernel declared;
};

struct Range {
  std::uint32_t dimensions = 1;
  Size3 offset{0, 0, 0};
  Size3 global{1, 1, 1};
  /// All zero when the backend is to choose.
  Size3 local{0, 0, 0};
};

class Function : public Resource {
 public:
  /// The work-group size that a launch over this range gets when it names none.
  virtual Size3 suggest_local_size(const Range& range) = 0;

  FunctionInfo info;
};

/// A program that was built for one device.
class Module : public Resource {
 public:
  virtual std::unique_ptr<Function> function(const std::string& name) = 0;
  virtual std::vector<std::string> function_names() = 0;
  /// The device memory of a device global.
  virtual std::span<std::byte> global(const std::string& name) = 0;
  /// What Context::build would take as a native binary.
  virtual Bytes binary() = 0;
};

struct Source {
  /// SPIR-V or a native binary.
  std::shared_ptr<const Bytes> code;
  std::map<std::uint32_t, Bytes> constants;
  std::map<std::string, std::uint32_t> sub_group_sizes;
  bool sub_groups_by_row = false;
  std::string options;
};

/// The calling thread's offers; see OfferTranslation.
std::vector<std::span<const std::byte>>& offered_translations();

// Commands

struct Argument {
  enum class Kind { unset, value, pointer, local, image, sampler };

  Kind kind = Kind::unset;
  Bytes value;
  /// An address, or the Resource of an image or a sampler.
  void* pointer = nullptr;
  std::size_t local_size = 0;
};

struct Marker {};

struct Launch {
  Function* function;
  Range range;
  std::span<const Argument> arguments;
};

/// Either side may be any memory. A backend gets one slice, and one row unless it has `rows`.
struct Copy {
  std::byte* to;
  const std::byte* from;
  std::size_t width;
  std::size_t rows = 1;
  std::size_t to_pitch = 0;
  std::size_t from_pitch = 0;
  std::size_t slices = 1;
  std::size_t to_slice_pitch = 0;
  std::size_t from_slice_pitch = 0;
};

/// A backend gets a pattern whose size is a power of two up to its `max_pattern`, and which
/// divides the address, the width and the pitch. It must not keep the span.
struct Fill {
  std::byte* to;
  std::span<const std::byte> pattern;
  std::size_t width;
  std::size_t rows = 1;
  std::size_t pitch = 0;
};

/// A hint about shared memory. It changes no result, so a backend may treat it as a Marker.
struct Hint {
  const void* memory;
  std::size_t size;
  bool prefetch;
  ur_usm_advice_flags_t advice = 0;
};

/// A null image stands for `host`, which the pitches describe.
struct ImageCopy {
  Resource* to;
  Resource* from;
  Size3 to_origin;
  Size3 from_origin;
  Size3 region;
  void* host = nullptr;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

using Command = std::variant<Marker, Launch, Copy, Fill, Hint, ImageCopy>;

/// Nanoseconds on the device's clock.
struct Times {
  std::uint64_t queued = 0;
  std::uint64_t submitted = 0;
  std::uint64_t started = 0;
  std::uint64_t ended = 0;
};

/// The completion of one command.
class Signal : public Resource {
 public:
  virtual ur_event_status_t status() = 0;
  virtual void wait() = 0;
  /// Only called after wait(), and only for a timed stream.
  virtual Times times() = 0;
};
using SignalPtr = std::shared_ptr<Signal>;

/// Runs commands in order. What it has been given still runs if it is destroyed.
class Stream : public Resource {
 public:
  /// The command starts once `waits` are complete, with no further call. Returns null unless
  /// `signal` is set.
  virtual SignalPtr submit(const Command& command, std::span<Signal* const> waits, bool signal) = 0;
  virtual void finish() = 0;
};

// Devices

struct Clocks {
  std::uint64_t device = 0;
  std::uint64_t host = 0;
};

class Device : public Resource {
 public:
  /// Returns false for a property that it leaves to the core.
  virtual bool describe(ur_device_info_t property, const Answer& answer) = 0;
  virtual Clocks read_clocks() = 0;
  virtual std::vector<std::unique_ptr<Device>> partition(
      std::span<const ur_device_partition_property_t> /*properties*/) {
    fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device cannot be partitioned");
  }

  /// The kinds of device image that it can load, as UR_DEVICE_BINARY_TARGET_*, the best first.
  std::vector<std::string> binary_targets;
};

struct Abilities {
  /// It copies and fills several rows in one command.
  bool rows = false;
  /// Context::free waits for the commands that use the memory.
  bool free_waits = false;
  std::size_t max_pattern = 1;
  /// Every allocation has this alignment.
  std::size_t alignment = 1;
  /// False if `rows` holds for copies only.
  bool fills_rows = true;
  /// The most that the rows of one copy may span, pitches included.
  std::size_t max_rows_extent = SIZE_MAX;
  /// It makes streams on parts of its devices too. Otherwise a part's commands run on the whole.
  bool reaches_sub_devices = false;
};

class Context : public Resource {
 public:
  /// `device` is null for host memory, and for shared memory that belongs to no one device.
  virtual void* allocate(ur_usm_type_t type, Device* device, std::size_t size) = 0;
  /// Returns null if the memory cannot lie there. It overlaps no live allocation of this context.
  virtual void* allocate_at(std::uint64_t /*address*/, ur_usm_type_t /*type*/, Device* /*device*/,
                            std::size_t /*size*/) {
    return nullptr;
  }
  virtual void free(void* memory, ur_usm_type_t type) = 0;

  virtual std::unique_ptr<Stream> create_stream(Device& device, bool timed) = 0;

  /// Compiles and links. Adds to `log` even when it throws.
  virtual std::unique_ptr<Module> build(Device& device, std::span<const Source> sources,
                                        const std::string& link_options, std::string& log) = 0;

  virtual std::unique_ptr<Resource> create_image(ur_mem_flags_t /*flags*/,
                                                 const ur_image_format_t& /*format*/,
                                                 const ur_image_desc_t& /*shape*/, void* /*host*/) {
    fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no images");
  }
  virtual std::unique_ptr<Resource> create_sampler(const ur_sampler_desc_t& /*description*/) {
    fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no samplers");
  }

  Abilities abilities;
};

class Platform : public Resource {
 public:
  virtual std::unique_ptr<Context> create_context(std::span<Device* const> members) = 0;

  std::string name;
  std::string vendor;
  std::string version;
  std::string extensions;
  /// Not empty.
  std::vector<std::unique_ptr<Device>> devices;
};

// Each backend defines these three.

/// What the adapter calls itself to the UR loader, or to a caller of urrGetFunction.
ur_backend_t identity(bool under_loader);

/// Called once. Throws, with the reason and the way out, if there is no device.
std::vector<std::unique_ptr<Platform>> discover();

/// See ReserveAddresses. Only called if there is a device.
std::vector<bool> reserve_addresses(std::span<const AddressRange> ranges);

}  // namespace urr::adapters::backend
