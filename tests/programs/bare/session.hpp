// What a program on the bare UR API needs to get going: owned handles, a device with a context,
// and the kernels of words.cl. Every failed call throws.
#pragma once

#include <ur_api.h>

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "tests/programs/cases.hpp"

namespace urr::programs {

/// Throws Unsupported if the adapter lacks the feature, and std::runtime_error on other errors.
void check(ur_result_t result, std::source_location where = std::source_location::current());

/// Owns one reference to a UR object.
template <typename Raw, ur_result_t (*Release)(Raw)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Owned() { reset(); }

  void reset() {
    if (raw_ != nullptr) Release(std::exchange(raw_, nullptr));
  }
  /// Releases the object, and gives the place for a call to put a new one.
  Raw* out() {
    reset();
    return &raw_;
  }
  /// The handle as a list of one.
  const Raw* list() const { return &raw_; }
  operator Raw() const { return raw_; }

 private:
  Raw raw_ = nullptr;
};

using Adapter = Owned<ur_adapter_handle_t, urAdapterRelease>;
using Context = Owned<ur_context_handle_t, urContextRelease>;
using Device = Owned<ur_device_handle_t, urDeviceRelease>;
using Event = Owned<ur_event_handle_t, urEventRelease>;
using Kernel = Owned<ur_kernel_handle_t, urKernelRelease>;
using Mem = Owned<ur_mem_handle_t, urMemRelease>;
using Program = Owned<ur_program_handle_t, urProgramRelease>;
using Queue = Owned<ur_queue_handle_t, urQueueRelease>;
using Sampler = Owned<ur_sampler_handle_t, urSamplerRelease>;

using Words = std::vector<Word>;

/// Owns a USM allocation of words. Its context must outlive it.
class Usm : public std::span<Word> {
 public:
  Usm(ur_context_handle_t context, void* memory, std::size_t words)
      : span(static_cast<Word*>(memory), words), context_(context) {}
  Usm(Usm&& other) noexcept : span(other), context_(std::exchange(other.context_, nullptr)) {}
  Usm& operator=(Usm&& other) noexcept {
    std::swap<std::span<Word>>(*this, other);
    std::swap(context_, other.context_);
    return *this;
  }
  ~Usm() {
    if (context_ != nullptr) urUSMFree(context_, data());
  }

 private:
  ur_context_handle_t context_;
};

/// The loader, started, and the first device that ONEAPI_DEVICE_SELECTOR allows.
class Runtime {
 public:
  explicit Runtime(ur_loader_config_handle_t config = nullptr);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  ur_adapter_handle_t adapter = nullptr;
  ur_platform_handle_t platform = nullptr;
  ur_device_handle_t device = nullptr;

 private:
  std::vector<Adapter> adapters_;
};

/// A context, an in-order queue on its first device, and words.cl built for all its devices.
class Workspace {
 public:
  explicit Workspace(const std::vector<ur_device_handle_t>& devices);

  Queue make_queue(ur_queue_flags_t flags = 0) const;
  /// Not yet built.
  Program make_program(std::span<const unsigned char> spirv) const;
  /// From words.cl, unless another program is given.
  Kernel make_kernel(const char* name, ur_program_handle_t from = nullptr) const;
  Usm allocate(ur_usm_type_t type, std::size_t words) const;
  Mem make_buffer(std::size_t words, ur_mem_flags_t flags = UR_MEM_FLAG_READ_WRITE,
                  void* host = nullptr) const;

  /// Enqueues a kernel of words.cl on `queue`, with one work-item per word.
  template <typename... Arguments>
  void run(const char* name, std::size_t words, const Arguments&... arguments) const;
  /// Blocking reads on `queue`.
  Words read(std::span<const Word> memory) const;
  Words read(ur_mem_handle_t buffer, std::size_t words) const;
  void finish() const { check(urQueueFinish(queue)); }

  ur_device_handle_t device;
  Context context;
  Queue queue;
  Program program;
};

/// A runtime and a workspace on its device: all that most programs need.
struct Session : private Runtime, Workspace {
  explicit Session(ur_loader_config_handle_t config = nullptr)
      : Runtime(config), Workspace({Runtime::device}) {}

  using Runtime::adapter;
  using Runtime::platform;
  using Workspace::device;
};

/// The SPIR-V of words.cl.
std::span<const unsigned char> words_spirv();

/// The argument of the kernel add_in_struct, with its padding spelled out.
struct Addition {
  Word amount = 0;
  Word padding = 0;
  Word* data = nullptr;
};

/// A kernel argument: so many bytes of local memory.
struct Local {
  std::size_t size;
};

template <typename T>
void set_argument(ur_kernel_handle_t kernel, std::uint32_t index, const T& argument) {
  if constexpr (std::is_convertible_v<T, ur_mem_handle_t>) {
    check(urKernelSetArgMemObj(kernel, index, nullptr, argument));
  } else if constexpr (std::is_convertible_v<T, ur_sampler_handle_t>) {
    check(urKernelSetArgSampler(kernel, index, nullptr, argument));
  } else if constexpr (std::is_same_v<T, Usm>) {
    check(urKernelSetArgPointer(kernel, index, nullptr, argument.data()));
  } else if constexpr (std::is_pointer_v<T>) {
    check(urKernelSetArgPointer(kernel, index, nullptr, argument));
  } else if constexpr (std::is_same_v<T, Local>) {
    check(urKernelSetArgLocal(kernel, index, argument.size, nullptr));
  } else {
    check(urKernelSetArgValue(kernel, index, sizeof argument, nullptr, &argument));
  }
}

template <typename... Arguments>
void set_arguments(ur_kernel_handle_t kernel, const Arguments&... arguments) {
  std::uint32_t index = 0;
  (set_argument(kernel, index++, arguments), ...);
}

using WaitList = std::vector<ur_event_handle_t>;

/// Enqueues a one-dimensional range, and lets the runtime choose the work-group size.
void launch(ur_queue_handle_t queue, ur_kernel_handle_t kernel, std::size_t items,
            const WaitList& after = {}, ur_event_handle_t* done = nullptr);
/// A non-blocking copy between any two of USM and ordinary memory.
void copy(ur_queue_handle_t queue, Word* to, const Word* from, std::size_t words,
          const WaitList& after = {}, ur_event_handle_t* done = nullptr);
void fill(ur_queue_handle_t queue, std::span<Word> memory, Word value, const WaitList& after = {},
          ur_event_handle_t* done = nullptr);

/// The words first, first + 1, and so on.
Words counting(std::size_t count, Word first = 0);

/// Calls a `*GetInfo` function whose answer has a fixed size, with its leading arguments.
template <typename Answer, typename Function, typename... Arguments>
Answer query(Function function, const Arguments&... arguments) {
  Answer answer{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles.
  check(function(arguments..., sizeof answer, &answer, nullptr));
  return answer;
}

template <typename... Arguments>
void Workspace::run(const char* name, std::size_t words, const Arguments&... arguments) const {
  const Kernel kernel = make_kernel(name);
  set_arguments(kernel, arguments...);
  launch(queue, kernel, words);
}

}  // namespace urr::programs
