// Programs and kernels.
#include <sstream>

#include "adapters/core/build_options.hpp"
#include "adapters/core/spirv_source.hpp"
#include "adapters/opencl/backend.hpp"

namespace urr::adapters::opencl {
namespace {

using backend::Size3;

Owned<cl_program> load(cl_context context, cl_device_id device, const backend::Source& source) {
  if (!spirv::is_spirv(*source.code)) {
    const std::size_t size = source.code->size();
    const auto* binary = reinterpret_cast<const unsigned char*>(source.code->data());
    return create("clCreateProgramWithBinary", cl().clCreateProgramWithBinary, context, 1, &device,
                  &size, &binary, nullptr);
  }
  const std::vector<std::uint32_t> words = prepare_spirv(source);
  auto program = create("clCreateProgramWithIL", cl().clCreateProgramWithIL, context, words.data(),
                        words.size() * 4);
  for (const auto& [id, value] : source.constants) {
    // SYCL also sets constants that the optimiser has removed from the module.
    const cl_int status =
        cl().clSetProgramSpecializationConstant(program.get(), id, value.size(), value.data());
    if (status != CL_INVALID_SPEC_ID) check(status, "clSetProgramSpecializationConstant");
  }
  return program;
}

class Function : public backend::Function {
 public:
  Function(Context& context, cl_device_id device, cl_program program, const std::string& name)
      : context_(context), device_(device) {
    kernel_ = create(("making kernel \"" + name + '"').c_str(), cl().clCreateKernel, program,
                     name.c_str());
    read_info();
    if (!context.platform.usm) return;
    for (const auto kind : {CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
                            CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
                            CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL}) {
      const cl_bool yes = CL_TRUE;
      check(cl().clSetKernelExecInfo(id(), kind, sizeof yes, &yes), "clSetKernelExecInfo");
    }
  }

  Size3 suggest_local_size(const backend::Range& range) override {
    Size3 local{1, 1, 1};
    const auto ask = context_.platform.functions.clGetKernelSuggestedLocalWorkSizeKHR;
    if (ask) {
      const auto queue =
          create("clCreateCommandQueueWithProperties", cl().clCreateCommandQueueWithProperties,
                 context_.id(), device_, nullptr);
      const std::lock_guard lock(mutex_);
      if (ask(queue.get(), id(), range.dimensions, range.offset.data(), range.global.data(),
              local.data()) == CL_SUCCESS) {
        return local;
      }
    }
    // The core shrinks this to a size that divides the range and fits the kernel.
    return range.global;
  }

  cl_int enqueue(cl_command_queue queue, const backend::Launch& launch,
                 std::span<const cl_event> waits, cl_event* event) {
    const std::lock_guard lock(mutex_);
    for (cl_uint i = 0; i < launch.arguments.size(); ++i) {
      if (const cl_int status = set_argument(i, launch.arguments[i]); status != CL_SUCCESS) {
        throw_status(status, ("setting kernel argument " + std::to_string(i)).c_str());
      }
    }
    std::unique_lock svm_lock(context_.svm_mutex, std::defer_lock);
    if (!context_.platform.usm) {
      svm_lock.lock();
      announce_svm();
    }
    const backend::Range& range = launch.range;
    return cl().clEnqueueNDRangeKernel(
        queue, id(), range.dimensions, range.offset.data(), range.global.data(),
        range.local[0] ? range.local.data() : nullptr, waits.size(), waits.data(), event);
  }

 private:
  cl_kernel id() const { return kernel_.get(); }

  void read_info() {
    const auto size = [&](cl_kernel_work_group_info property) {
      return query<std::size_t>(cl().clGetKernelWorkGroupInfo, id(), device_, property);
    };
    info.argument_count = query<cl_uint>(cl().clGetKernelInfo, id(), CL_KERNEL_NUM_ARGS);
    info.max_work_group_size = size(CL_KERNEL_WORK_GROUP_SIZE);
    info.preferred_multiple = size(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
    info.local_memory = size(CL_KERNEL_LOCAL_MEM_SIZE);
    info.private_memory = size(CL_KERNEL_PRIVATE_MEM_SIZE);
    const auto required = query<Size3>(cl().clGetKernelWorkGroupInfo, id(), device_,
                                       CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    std::ranges::copy(required, info.declared.required_work_group_size.begin());

    // A device without sub-groups fails this query.
    const Size3 local = required[0] ? required : Size3{info.max_work_group_size, 1, 1};
    std::size_t width = 1;
    cl().clGetKernelSubGroupInfo(id(), device_, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                 sizeof local, local.data(), sizeof width, &width, nullptr);
    info.sub_group_size = std::max<std::size_t>(width, 1);
  }

  cl_int set_argument(cl_uint index, const backend::Argument& argument) {
    using Kind = backend::Argument::Kind;
    const Platform& platform = context_.platform;
    switch (argument.kind) {
      case Kind::pointer:
        return platform.usm
                   ? platform.functions.clSetKernelArgMemPointerINTEL(id(), index, argument.pointer)
                   : cl().clSetKernelArgSVMPointer(id(), index, argument.pointer);
      case Kind::local: return cl().clSetKernelArg(id(), index, argument.local_size, nullptr);
      case Kind::image: {
        cl_mem image = Image::from(argument.pointer);
        return cl().clSetKernelArg(id(), index, sizeof(cl_mem), &image);
      }
      case Kind::sampler: {
        cl_sampler sampler = Sampler::from(argument.pointer);
        return cl().clSetKernelArg(id(), index, sizeof(cl_sampler), &sampler);
      }
      default:
        return cl().clSetKernelArg(id(), index, argument.value.size(), argument.value.data());
    }
  }

  void announce_svm() {
    if (svm_changes_ == context_.svm_changes || context_.svm_blocks.empty()) return;
    const std::vector<void*> blocks(context_.svm_blocks.begin(), context_.svm_blocks.end());
    check(cl().clSetKernelExecInfo(id(), CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                   blocks.size() * sizeof(void*), blocks.data()),
          "clSetKernelExecInfo");
    svm_changes_ = context_.svm_changes;
  }

  Context& context_;
  cl_device_id device_;
  Owned<cl_kernel> kernel_;
  /// An OpenCL kernel holds one set of arguments.
  std::mutex mutex_;
  std::uint64_t svm_changes_ = 0;
};

class Module : public backend::Module {
 public:
  Module(Context& context, cl_device_id device, Owned<cl_program> program)
      : context_(context), device_(device), program_(std::move(program)) {}

  std::unique_ptr<backend::Function> function(const std::string& name) override {
    return std::make_unique<Function>(context_, device_, program_.get(), name);
  }

  std::vector<std::string> function_names() override {
    std::istringstream list(
        query_text(cl().clGetProgramInfo, program_.get(), CL_PROGRAM_KERNEL_NAMES));
    std::vector<std::string> names;
    for (std::string name; std::getline(list, name, ';');) names.push_back(name);
    return names;
  }

  std::span<std::byte> global(const std::string& name) override {
    const auto find = context_.platform.functions.clGetDeviceGlobalVariablePointerINTEL;
    require(find, UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "this OpenCL driver gives the host no access to device globals");
    std::size_t size = 0;
    void* address = nullptr;
    if (find(device_, program_.get(), name.c_str(), &size, &address) != CL_SUCCESS) {
      throw Error(UR_RESULT_ERROR_INVALID_VALUE,
                  "the program has no device global \"" + name + '"');
    }
    return {static_cast<std::byte*>(address), size};
  }

  backend::Bytes binary() override {
    const auto sizes =
        query_list<std::size_t>(cl().clGetProgramInfo, program_.get(), CL_PROGRAM_BINARY_SIZES);
    std::vector<backend::Bytes> binaries(sizes.begin(), sizes.end());
    std::vector<std::byte*> places(sizes.size());
    std::ranges::transform(binaries, places.begin(), [](auto& each) { return each.data(); });
    check(cl().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, places.size() * sizeof(void*),
                                places.data(), nullptr),
          "clGetProgramInfo");
    // Only one device's is not empty.
    return binaries.empty() ? backend::Bytes{}
                            : std::ranges::max(binaries, {}, &backend::Bytes::size);
  }

 private:
  Context& context_;
  cl_device_id device_;
  Owned<cl_program> program_;
};

}  // namespace

std::unique_ptr<backend::Module> Context::build(backend::Device& target,
                                                std::span<const backend::Source> sources,
                                                const std::string& link_options, std::string& log) {
  cl_device_id device = static_cast<Device&>(target).id();
  const auto finish_step = [&](cl_program program, cl_int status, const char* what) {
    if (program)
      log += query_text(cl().clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
    check(status, what);
  };

  if (sources.size() == 1) {
    auto program = load(id(), device, sources.front());
    const std::string options = options_for_opencl(sources.front().options + ' ' + link_options);
    finish_step(program.get(),
                cl().clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr),
                "clBuildProgram");
    return std::make_unique<Module>(*this, device, std::move(program));
  }

  std::vector<Owned<cl_program>> objects;
  std::vector<cl_program> ids;
  for (const backend::Source& source : sources) {
    cl_program object = objects.emplace_back(load(id(), device, source)).get();
    ids.push_back(object);
    if (!spirv::is_spirv(*source.code)) continue;
    finish_step(
        object,
        cl().clCompileProgram(object, 1, &device, options_for_opencl(source.options).c_str(), 0,
                              nullptr, nullptr, nullptr, nullptr),
        "clCompileProgram");
  }
  cl_int status = CL_SUCCESS;
  Owned<cl_program> linked(cl().clLinkProgram(id(), 1, &device,
                                              options_for_opencl(link_options).c_str(), ids.size(),
                                              ids.data(), nullptr, nullptr, &status));
  finish_step(linked.get(), status, "clLinkProgram");
  return std::make_unique<Module>(*this, device, std::move(linked));
}

cl_int enqueue_launch(cl_command_queue queue, const backend::Launch& launch,
                      std::span<const cl_event> waits, cl_event* event) {
  return static_cast<Function*>(launch.function)->enqueue(queue, launch, waits, event);
}

}  // namespace urr::adapters::opencl
