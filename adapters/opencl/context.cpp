// Memory, images and streams.
#include "adapters/opencl/backend.hpp"

namespace urr::adapters::opencl {
namespace {

constexpr cl_uint alignment = 128;

cl_device_id id_of(backend::Device* device) {
  return device ? static_cast<Device*>(device)->id() : nullptr;
}

class Signal : public backend::Signal {
 public:
  explicit Signal(cl_event event) : event_(event) {}

  cl_event id() const { return event_.get(); }

  ur_event_status_t status() override {
    const auto status = query<cl_int>(cl().clGetEventInfo, id(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status < 0) return UR_EVENT_STATUS_ERROR;
    if (status == CL_COMPLETE) return UR_EVENT_STATUS_COMPLETE;
    return status == CL_RUNNING ? UR_EVENT_STATUS_RUNNING : UR_EVENT_STATUS_SUBMITTED;
  }

  void wait() override {
    cl_event event = id();
    check(cl().clWaitForEvents(1, &event), "clWaitForEvents");
  }

  backend::Times times() override {
    const auto time = [&](cl_profiling_info which) {
      return query<cl_ulong>(cl().clGetEventProfilingInfo, id(), which);
    };
    backend::Times times{time(CL_PROFILING_COMMAND_QUEUED), time(CL_PROFILING_COMMAND_SUBMIT),
                         time(CL_PROFILING_COMMAND_START), time(CL_PROFILING_COMMAND_END)};
    // Intel's CPU runtime leaves the earlier times of a marker at zero.
    if (times.started == 0) times.started = times.ended;
    if (times.submitted == 0) times.submitted = times.started;
    if (times.queued == 0) times.queued = times.submitted;
    return times;
  }

 private:
  Owned<cl_event> event_;
};

/// Enqueues each kind of command.
struct Enqueue {
  const Platform& platform;
  cl_command_queue queue;
  cl_uint count;
  const cl_event* waits;
  cl_event* event;

  void operator()(const backend::Marker& /*marker*/) const {
    check(cl().clEnqueueMarkerWithWaitList(queue, count, waits, event), "a marker");
  }
  void operator()(const backend::Hint& /*hint*/) const { (*this)(backend::Marker{}); }
  void operator()(const backend::Launch& launch) const {
    check(enqueue_launch(queue, launch, {waits, count}, event), "clEnqueueNDRangeKernel");
  }
  void operator()(const backend::Copy& copy) const {
    const auto enqueue =
        platform.usm ? platform.functions.clEnqueueMemcpyINTEL : cl().clEnqueueSVMMemcpy;
    check(enqueue(queue, CL_FALSE, copy.to, copy.from, copy.width, count, waits, event), "a copy");
  }
  void operator()(const backend::Fill& fill) const {
    const auto enqueue =
        platform.usm ? platform.functions.clEnqueueMemFillINTEL : cl().clEnqueueSVMMemFill;
    check(enqueue(queue, fill.to, fill.pattern.data(), fill.pattern.size(), fill.width, count,
                  waits, event),
          "a fill");
  }
  void operator()(const backend::ImageCopy& copy) const {
    const size_t* region = copy.region.data();
    if (!copy.to) {
      check(cl().clEnqueueReadImage(queue, Image::from(copy.from), CL_FALSE,
                                    copy.from_origin.data(), region, copy.row_pitch,
                                    copy.slice_pitch, copy.host, count, waits, event),
            "clEnqueueReadImage");
    } else if (!copy.from) {
      check(cl().clEnqueueWriteImage(queue, Image::from(copy.to), CL_FALSE, copy.to_origin.data(),
                                     region, copy.row_pitch, copy.slice_pitch, copy.host, count,
                                     waits, event),
            "clEnqueueWriteImage");
    } else {
      check(cl().clEnqueueCopyImage(queue, Image::from(copy.from), Image::from(copy.to),
                                    copy.from_origin.data(), copy.to_origin.data(), region, count,
                                    waits, event),
            "clEnqueueCopyImage");
    }
  }
};

class Stream : public backend::Stream {
 public:
  Stream(const Context& context, cl_device_id device, bool timed) : platform_(context.platform) {
    const std::array<cl_queue_properties, 3> properties{CL_QUEUE_PROPERTIES,
                                                        timed ? CL_QUEUE_PROFILING_ENABLE : 0U, 0};
    queue_ = create("clCreateCommandQueueWithProperties", cl().clCreateCommandQueueWithProperties,
                    context.id(), device, properties.data());
  }

  backend::SignalPtr submit(const backend::Command& command,
                            std::span<backend::Signal* const> waits, bool signal) override {
    waits_.clear();
    for (auto* wait : waits) waits_.push_back(static_cast<Signal*>(wait)->id());
    cl_event event = nullptr;
    std::visit(Enqueue{platform_, queue_.get(), static_cast<cl_uint>(waits_.size()),
                       waits_.empty() ? nullptr : waits_.data(), signal ? &event : nullptr},
               command);
    auto result = signal ? std::make_shared<Signal>(event) : nullptr;
    check(cl().clFlush(queue_.get()), "clFlush");
    return result;
  }

  void finish() override { check(cl().clFinish(queue_.get()), "clFinish"); }

 private:
  const Platform& platform_;
  Owned<cl_command_queue> queue_;
  std::vector<cl_event> waits_;
};

// Indexed by UR's enumerations.
constexpr cl_channel_order channel_orders[] = {
    CL_A,    CL_R,         CL_RG,        CL_RA, CL_RGB, CL_RGBA, CL_BGRA, CL_ARGB,
    CL_ABGR, CL_INTENSITY, CL_LUMINANCE, CL_Rx, CL_RGx, CL_RGBx, CL_sRGBA};
constexpr cl_channel_type channel_types[] = {
    CL_SNORM_INT8,      CL_SNORM_INT16,      CL_UNORM_INT8,     CL_UNORM_INT16,  CL_UNORM_SHORT_565,
    CL_UNORM_SHORT_555, CL_UNORM_INT_101010, CL_SIGNED_INT8,    CL_SIGNED_INT16, CL_SIGNED_INT32,
    CL_UNSIGNED_INT8,   CL_UNSIGNED_INT16,   CL_UNSIGNED_INT32, CL_HALF_FLOAT,   CL_FLOAT};
constexpr cl_mem_object_type image_types[] = {CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D,
                                              CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE1D,
                                              CL_MEM_OBJECT_IMAGE1D_ARRAY};
constexpr cl_addressing_mode addressing_modes[] = {CL_ADDRESS_NONE, CL_ADDRESS_CLAMP_TO_EDGE,
                                                   CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT,
                                                   CL_ADDRESS_MIRRORED_REPEAT};
constexpr cl_filter_mode filter_modes[] = {CL_FILTER_NEAREST, CL_FILTER_LINEAR};

}  // namespace

std::unique_ptr<backend::Context> Platform::create_context(
    std::span<backend::Device* const> members) {
  return std::make_unique<Context>(*this, members);
}

Context::Context(const Platform& owner, std::span<backend::Device* const> members)
    : platform(owner) {
  std::vector<cl_device_id> ids(members.size());
  std::ranges::transform(members, ids.begin(), id_of);
  context_ = create("clCreateContext", cl().clCreateContext, nullptr, ids.size(), ids.data(),
                    nullptr, nullptr);
  // PoCL's blocking free can crash on a command that another thread is still enqueuing.
  const bool free_waits = platform.usm && platform.name != "Portable Computing Language";
  abilities = {.rows = false, .free_waits = free_waits, .max_pattern = 128, .alignment = alignment};
}

void* Context::allocate(ur_usm_type_t type, backend::Device* device, std::size_t size) {
  if (!platform.usm) {
    const cl_svm_mem_flags grain = type == UR_USM_TYPE_DEVICE ? 0 : CL_MEM_SVM_FINE_GRAIN_BUFFER;
    void* memory = cl().clSVMAlloc(id(), CL_MEM_READ_WRITE | grain, size, alignment);
    require(memory, UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "clSVMAlloc failed: the device lacks the memory, or fine-grained SVM");
    const std::lock_guard lock(svm_mutex);
    svm_blocks.insert(memory);
    ++svm_changes;
    return memory;
  }

  const Extensions& usm = platform.functions;
  const auto on_device =
      type == UR_USM_TYPE_DEVICE ? usm.clDeviceMemAllocINTEL : usm.clSharedMemAllocINTEL;
  cl_int status = CL_SUCCESS;
  void* memory = type == UR_USM_TYPE_HOST
                     ? usm.clHostMemAllocINTEL(id(), nullptr, size, alignment, &status)
                     : on_device(id(), id_of(device), nullptr, size, alignment, &status);
  check(status, "a USM allocation");
  require(memory, UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "the device is out of memory");
  return memory;
}

void Context::free(void* memory, ur_usm_type_t /*type*/) {
  if (platform.usm) {
    const Extensions& usm = platform.functions;
    const auto release = abilities.free_waits ? usm.clMemBlockingFreeINTEL : usm.clMemFreeINTEL;
    return check(release(id(), memory), "freeing USM");
  }
  const std::lock_guard lock(svm_mutex);
  svm_blocks.erase(memory);
  ++svm_changes;
  cl().clSVMFree(id(), memory);
}

std::unique_ptr<backend::Stream> Context::create_stream(backend::Device& device, bool timed) {
  return std::make_unique<Stream>(*this, id_of(&device), timed);
}

// UR's memory flags have the values of OpenCL's.
std::unique_ptr<backend::Resource> Context::create_image(ur_mem_flags_t flags,
                                                         const ur_image_format_t& format,
                                                         const ur_image_desc_t& shape, void* host) {
  const cl_image_format pixel{channel_orders[format.channelOrder],
                              channel_types[format.channelType]};
  const cl_image_desc extent{image_types[shape.type], shape.width,    shape.height,    shape.depth,
                             shape.arraySize,         shape.rowPitch, shape.slicePitch};
  return std::make_unique<Image>(
      create("clCreateImage", cl().clCreateImage, id(), flags, &pixel, &extent, host));
}

std::unique_ptr<backend::Resource> Context::create_sampler(const ur_sampler_desc_t& description) {
  const std::array<cl_sampler_properties, 7> properties{
      CL_SAMPLER_NORMALIZED_COORDS,
      description.normalizedCoords,
      CL_SAMPLER_ADDRESSING_MODE,
      addressing_modes[description.addressingMode],
      CL_SAMPLER_FILTER_MODE,
      filter_modes[description.filterMode],
      0};
  return std::make_unique<Sampler>(create("clCreateSamplerWithProperties",
                                          cl().clCreateSamplerWithProperties, id(),
                                          properties.data()));
}

}  // namespace urr::adapters::opencl
