// Programs and kernels: translated SPIR-V, or code that another compiler made for CUDA.
#include <elf.h>

#include <cstring>
#include <optional>

#include "adapters/cuda/context.hpp"
#include "adapters/translate/client.hpp"

namespace urr::adapters::cuda {
namespace {

using backend::Size3;
using Kind = backend::Argument::Kind;

ur_result_t to_result(translate::InvalidLaunch::Cause cause) {
  using Cause = translate::InvalidLaunch::Cause;
  switch (cause) {
    case Cause::work_dimension: return UR_RESULT_ERROR_INVALID_WORK_DIMENSION;
    case Cause::global_size: return UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION;
    case Cause::work_group_size: return UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE;
    case Cause::arguments: return UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    case Cause::argument_size: return UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    case Cause::local_memory: return UR_RESULT_ERROR_OUT_OF_RESOURCES;
    default: return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
}

translate::NdRange to_nd_range(const backend::Range& range) {
  return {range.dimensions, range.global, range.local, range.offset};
}

std::vector<translate::Parameter> read_parameters(CUfunction function) {
  std::vector<translate::Parameter> parameters;
  std::size_t offset = 0;
  std::size_t size = 0;
  while (cu().cuFuncGetParamInfo(function, parameters.size(), &offset, &size) == CUDA_SUCCESS) {
    parameters.push_back(
        {.offset = static_cast<std::uint32_t>(offset), .size = static_cast<std::uint32_t>(size)});
  }
  return parameters;
}

class Function : public backend::Function {
 public:
  /// For foreign code, `kernel` has only a name, and `with_offset` is SYCL's variant of the entry
  /// that takes a global offset, or null.
  Function(const Device& device, CUfunction function, translate::Kernel kernel, bool translated,
           CUfunction with_offset = nullptr)
      : function_(function),
        with_offset_(with_offset),
        translated_(translated),
        kernel_(std::move(kernel)) {
    const auto attribute = [&](CUfunction_attribute which) {
      int value = 0;
      check(cu().cuFuncGetAttribute(&value, which, function), "cuFuncGetAttribute");
      return value;
    };
    const int static_local = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    max_dynamic_local_ =
        device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - static_local;
    for (CUfunction each : {function, with_offset}) {
      if (!each) continue;
      check(cu().cuFuncSetAttribute(each, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    max_dynamic_local_),
            "cuFuncSetAttribute");
    }
    limits_.max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);

    const std::uint32_t warp = device.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    if (!translated) {
      kernel_.parameters = read_parameters(function);
      kernel_.sub_group_size = warp;
      if (!kernel_.parameters.empty()) {
        kernel_.hidden_offset = kernel_.parameters.back().offset + kernel_.parameters.back().size;
      }
      if (with_offset)
        offset_parameter_ = read_parameters(with_offset).at(kernel_.parameters.size());
    }
    info = {
        .argument_count = static_cast<std::uint32_t>(kernel_.parameters.size()),
        .max_work_group_size = limits_.max_threads,
        .preferred_multiple = warp,
        .local_memory = static_local + kernel_.reserved_local_bytes,
        .private_memory = static_cast<std::size_t>(attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)),
        .sub_group_size = kernel_.sub_group_size,
        .registers = static_cast<std::uint32_t>(attribute(CU_FUNC_ATTRIBUTE_NUM_REGS))};
    info.declared.required_work_group_size = kernel_.required_work_group_size;
  }

  Size3 suggest_local_size(const backend::Range& range) override {
    return translate::suggest_local_size(kernel_, to_nd_range(range), limits_);
  }

  void launch(CUstream stream, const backend::Launch& launch, LaunchScratch& scratch) const {
    scratch.arguments.clear();
    for (const backend::Argument& argument : launch.arguments) {
      scratch.arguments.push_back({argument.kind == Kind::value
                                       ? std::span(argument.value)
                                       : std::as_bytes(std::span(&argument.pointer, 1)),
                                   argument.local_size});
    }
    CUfunction entry = function_;
    translate::Launch& plan = scratch.plan;
    try {
      if (translated_) {
        translate::plan_launch(kernel_, to_nd_range(launch.range), scratch.arguments, plan,
                               limits_);
      } else {
        entry = plan_foreign(launch, scratch);
      }
    } catch (const translate::InvalidLaunch& error) {
      throw Error(to_result(error.cause), error.what());
    }
    if (plan.dynamic_shared_bytes > max_dynamic_local_) {
      refuse(UR_RESULT_ERROR_OUT_OF_RESOURCES,
             "needs " + std::to_string(plan.dynamic_shared_bytes) +
                 " bytes of local memory, and this GPU has " + std::to_string(max_dynamic_local_));
    }

    std::size_t size = plan.parameters.size();
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, plan.parameters.data(),
                               CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    check(cu().cuLaunchKernel(entry, plan.grid[0], plan.grid[1], plan.grid[2], plan.block[0],
                              plan.block[1], plan.block[2], plan.dynamic_shared_bytes, stream,
                              nullptr, size ? extra.data() : nullptr),
          "cuLaunchKernel");
  }

 private:
  [[noreturn]] void refuse(ur_result_t result, const std::string& reason) const {
    throw Error(result, "kernel \"" + kernel_.name + "\" " + reason);
  }

  // SYCL's own PTX takes a local argument as translated code does, but no hidden arguments.
  CUfunction plan_foreign(const backend::Launch& launch, LaunchScratch& scratch) const {
    translate::Kernel kernel = kernel_;
    for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
      if (launch.arguments[i].kind != Kind::local) continue;
      kernel.parameters[i].kind = translate::Parameter::Kind::local;
      if (kernel.parameters[i].size < sizeof(std::uint32_t)) {
        refuse(UR_RESULT_ERROR_INVALID_ARGUMENT,
               "takes no local memory as argument " + std::to_string(i));
      }
    }
    backend::Bytes& bytes = scratch.plan.parameters;
    translate::plan_launch(kernel, to_nd_range(launch.range), scratch.arguments, scratch.plan,
                           limits_);
    translate::HiddenArguments hidden;
    std::memcpy(&hidden, bytes.data() + kernel.hidden_offset, sizeof hidden);
    if (hidden.folded) {
      refuse(UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
             "was given a range past the GPU's limits in Y or Z");
    }
    bytes.resize(kernel.hidden_offset);
    if (launch.range.offset == Size3{}) return function_;

    if (!with_offset_) refuse(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "takes no global offset");
    bytes.resize(offset_parameter_.offset + offset_parameter_.size);
    const std::size_t width =
        std::min<std::size_t>(offset_parameter_.size / 3, sizeof(std::size_t));
    for (std::size_t i = 0; i < 3; ++i) {
      std::memcpy(&bytes[offset_parameter_.offset + i * width], &launch.range.offset[i], width);
    }
    return with_offset_;
  }

  CUfunction function_;
  CUfunction with_offset_;
  bool translated_;
  translate::Kernel kernel_;
  translate::Parameter offset_parameter_;
  translate::Limits limits_;
  std::uint32_t max_dynamic_local_ = 0;
};

/// Options that make the driver's compiler add its errors to a log.
class CompilerLog {
 public:
  explicit CompilerLog(std::string& log) : log_(log) {}
  CompilerLog(const CompilerLog&) = delete;
  CompilerLog& operator=(const CompilerLog&) = delete;
  ~CompilerLog() { log_ += text.data(); }

  std::array<char, 8192> text{};
  std::array<CUjit_option, 2> options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{text.data(), reinterpret_cast<void*>(text.size() - 1)};

 private:
  std::string& log_;
};

class Module : public backend::Module {
 public:
  Module(Device& device, std::optional<translate::Bundle> bundle, std::string foreign,
         std::string& log)
      : device_(device), bundle_(std::move(bundle)), foreign_(std::move(foreign)) {
    CompilerLog errors(log);
    check(
        cu().cuModuleLoadDataEx(&module_, (bundle_ ? bundle_->code : foreign_).c_str(),
                                errors.options.size(), errors.options.data(), errors.values.data()),
        "loading the program's code");
  }
  ~Module() override {
    best_effort([&] {
      device_.activate();
      cu().cuModuleUnload(module_);
    });
  }

  std::unique_ptr<backend::Function> function(const std::string& name) override {
    device_.activate();
    const translate::Kernel* kernel = bundle_ ? bundle_->find_kernel(name) : nullptr;
    if (kernel && !kernel->unsupported.empty()) {
      throw Error(UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
                  "kernel \"" + name + "\" cannot be translated for CUDA: " + kernel->unsupported);
    }
    CUfunction entry = bundle_ && !kernel ? nullptr : find(kernel ? kernel->symbol : name);
    if (!entry) {
      throw Error(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel \"" + name + '"');
    }
    if (kernel) return std::make_unique<Function>(device_, entry, *kernel, true);
    return std::make_unique<Function>(device_, entry, translate::Kernel{name}, false,
                                      find(name + "_with_offset"));
  }

  std::vector<std::string> function_names() override {
    std::vector<std::string> names;
    if (bundle_) {
      for (const auto& kernel : bundle_->kernels) names.push_back(kernel.name);
      return names;
    }
    device_.activate();
    unsigned count = 0;
    check(cu().cuModuleGetFunctionCount(&count, module_), "cuModuleGetFunctionCount");
    std::vector<CUfunction> functions(count);
    if (count != 0) {
      check(cu().cuModuleEnumerateFunctions(functions.data(), count, module_),
            "cuModuleEnumerateFunctions");
    }
    for (CUfunction each : functions) {
      const char* name = nullptr;
      check(cu().cuFuncGetName(&name, each), "cuFuncGetName");
      if (!std::string_view(name).ends_with("_with_offset")) names.emplace_back(name);
    }
    return names;
  }

  std::span<std::byte> global(const std::string& name) override {
    device_.activate();
    const translate::DeviceGlobal* global = bundle_ ? bundle_->find_global(name) : nullptr;
    CUdeviceptr address = 0;
    std::size_t size = 0;
    const CUresult status =
        cu().cuModuleGetGlobal(&address, &size, module_, (global ? global->symbol : name).c_str());
    if (status == CUDA_ERROR_NOT_FOUND) {
      throw Error(UR_RESULT_ERROR_INVALID_VALUE,
                  "the program has no device global \"" + name + '"');
    }
    check(status, "cuModuleGetGlobal");
    return {reinterpret_cast<std::byte*>(address), size};
  }

  backend::Bytes binary() override {
    if (bundle_) return translate::serialize(*bundle_);
    const auto bytes = std::as_bytes(std::span(foreign_));
    return {bytes.begin(), bytes.end()};
  }

 private:
  CUfunction find(const std::string& symbol) const {
    CUfunction function = nullptr;
    const CUresult status = cu().cuModuleGetFunction(&function, module_, symbol.c_str());
    if (status == CUDA_ERROR_NOT_FOUND) return nullptr;
    check(status, "cuModuleGetFunction");
    return function;
  }

  Device& device_;
  std::optional<translate::Bundle> bundle_;
  std::string foreign_;
  CUmodule module_ = nullptr;
};

/// PTX runs on its own architecture and on every later one.
std::optional<translate::Bundle> best_offer(int architecture) {
  std::optional<translate::Bundle> best;
  int latest = 0;
  for (const auto offer : backend::offered_translations()) {
    translate::Bundle bundle = translate::parse_bundle(offer);
    const int made_for = translate::cuda_architecture(bundle.target);
    if (made_for <= latest || made_for > architecture) continue;
    latest = made_for;
    best = std::move(bundle);
  }
  return best;
}

translate::Bundle translate_sources(const Device& device,
                                    std::span<const backend::Source> sources) {
  const int architecture = device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                           device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  if (auto offered = best_offer(architecture)) return std::move(*offered);

  translate::Request request;
  request.target = "cuda:sm_" + std::to_string(architecture);
  for (const backend::Source& source : sources) {
    require(spirv::is_spirv(*source.code), UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
            "SPIR-V cannot be linked with a binary");
    request.modules.push_back({*source.code, source.constants});
    request.sub_group_sizes.insert(source.sub_group_sizes.begin(), source.sub_group_sizes.end());
    if (source.sub_groups_by_row) request.sub_group_layout = translate::SubGroupLayout::by_row;
  }
  return translate::translate(request);
}

/// The driver is told no size, and would read past the end of a binary that has been cut short.
CUjitInputType check_foreign(const std::string& code) {
  const auto fits = [&](std::uint64_t start, std::uint64_t size) {
    require(start <= code.size() && size <= code.size() - start, UR_RESULT_ERROR_INVALID_BINARY,
            "the binary has been cut short");
  };
  if (code.starts_with(ELFMAG)) {
    Elf64_Ehdr header;
    fits(0, sizeof header);
    std::memcpy(&header, code.data(), sizeof header);
    require(header.e_machine == EM_CUDA, UR_RESULT_ERROR_INVALID_BINARY,
            "the binary was made for another kind of device");
    fits(header.e_shoff, header.e_shnum * std::uint64_t{header.e_shentsize});
    fits(header.e_phoff, header.e_phnum * std::uint64_t{header.e_phentsize});
    return CU_JIT_INPUT_CUBIN;
  }
  if (code.starts_with("\x50\xed\x55\xba")) {
    struct {
      std::uint32_t magic;
      std::uint16_t version;
      std::uint16_t size;
      std::uint64_t payload_size;
    } header{};
    fits(0, sizeof header);
    std::memcpy(&header, code.data(), sizeof header);
    fits(header.size, header.payload_size);
    return CU_JIT_INPUT_FATBINARY;
  }
  require(std::strstr(code.c_str(), ".version"), UR_RESULT_ERROR_INVALID_BINARY,
          "the binary is none of a translated bundle, PTX, a cubin and a fatbin");
  return CU_JIT_INPUT_PTX;
}

std::string as_text(const backend::Source& source) {
  return {reinterpret_cast<const char*>(source.code->data()), source.code->size()};
}

std::string link_foreign(std::span<const backend::Source> sources, std::string& log) {
  CompilerLog errors(log);
  CUlinkState state = nullptr;
  check(
      cu().cuLinkCreate(errors.options.size(), errors.options.data(), errors.values.data(), &state),
      "cuLinkCreate");
  const std::unique_ptr<CUlinkState_st, decltype(cu().cuLinkDestroy)> owner(state,
                                                                            cu().cuLinkDestroy);

  for (const backend::Source& source : sources) {
    require(!spirv::is_spirv(*source.code) && !translate::is_bundle(*source.code),
            UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
            "only PTX, cubins and fatbins link with one another");
    std::string code = as_text(source);
    const CUjitInputType type = check_foreign(code);
    check(cu().cuLinkAddData(state, type, code.data(), code.size() + (type == CU_JIT_INPUT_PTX),
                             "program", 0, nullptr, nullptr),
          "cuLinkAddData");
  }
  void* cubin = nullptr;
  std::size_t size = 0;
  require(cu().cuLinkComplete(state, &cubin, &size) == CUDA_SUCCESS,
          UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "the programs do not link; see the build log");
  return {static_cast<const char*>(cubin), size};
}

}  // namespace

// The options are for OpenCL's compiler. None of them changes what SPIR-V means.
std::unique_ptr<backend::Module> Context::build(backend::Device& target,
                                                std::span<const backend::Source> sources,
                                                const std::string& /*link_options*/,
                                                std::string& log) {
  Device& device = activate(&target);
  const backend::Bytes& code = *sources.front().code;
  std::optional<translate::Bundle> bundle;
  std::string foreign;
  try {
    if (spirv::is_spirv(code)) {
      bundle = translate_sources(device, sources);
    } else if (sources.size() > 1) {
      foreign = link_foreign(sources, log);
    } else if (translate::is_bundle(code)) {
      bundle = translate::parse_bundle(code);
      require(bundle->target.starts_with("cuda:"), UR_RESULT_ERROR_INVALID_BINARY,
              "the kernels were translated for another kind of device");
    } else {
      foreign = as_text(sources.front());
      check_foreign(foreign);
    }
  } catch (const translate::TranslationError& error) {
    throw Error(UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, error.what());
  } catch (const translate::InvalidBundle& error) {
    throw Error(UR_RESULT_ERROR_INVALID_BINARY, error.what());
  }
  return std::make_unique<Module>(device, std::move(bundle), std::move(foreign), log);
}

void launch_kernel(CUstream stream, const backend::Launch& launch, LaunchScratch& scratch) {
  static_cast<Function*>(launch.function)->launch(stream, launch, scratch);
}

}  // namespace urr::adapters::cuda
