// Programs and kernels.
#include <cstring>

#include "adapters/core/spirv_source.hpp"
#include "adapters/level_zero/context.hpp"

namespace urr::adapters::level_zero {
namespace {

using backend::Size3;
using Kind = backend::Argument::Kind;

// Without the first, the host cannot find a device global. Without the second, offsets into an
// allocation wrap at 4 GiB, and such an allocation may be made after the build.
constexpr const char* own_options =
    " -ze-take-global-address -ze-opt-greater-than-4GB-buffer-required";

bool fits_32_bits(const Size3& size) {
  return std::ranges::max(size) <= UINT32_MAX;
}

class Function : public backend::Function {
 public:
  Function(const Device& device, ze_module_handle_t module, const std::string& name)
      : name_(name),
        limits_(device.compute),
        takes_offsets_(device.platform.has(ZE_GLOBAL_OFFSET_EXP_NAME)) {
    const ze_kernel_desc_t kernel{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, name.c_str()};
    kernel_ = create<ze_kernel_handle_t>(("making kernel \"" + name + '"').c_str(),
                                         ze().zeKernelCreate, module, &kernel);
    // Memory is resident during a kernel only if it is an argument, or of one of these kinds.
    URR_ZE(zeKernelSetIndirectAccess, id(),
           ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
               ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);

    ze_kernel_properties_t about{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    URR_ZE(zeKernelGetProperties, id(), &about);
    // A kernel with many registers has fewer threads than the device's limit.
    const std::uint32_t threads = about.maxNumSubgroups * about.maxSubgroupSize;
    info = {.argument_count = about.numKernelArgs,
            .max_work_group_size =
                std::min(limits_.maxTotalGroupSize, threads != 0 ? threads : UINT32_MAX),
            .preferred_multiple = std::max(about.maxSubgroupSize, 1U),
            .local_memory = about.localMemSize,
            .private_memory = about.privateMemSize,
            .sub_group_size = std::max(about.maxSubgroupSize, 1U)};
    info.declared.required_work_group_size = {about.requiredGroupSizeX, about.requiredGroupSizeY,
                                              about.requiredGroupSizeZ};
    info.declared.required_sub_group_size = about.requiredSubgroupSize;
  }

  Size3 suggest_local_size(const backend::Range& range) override {
    const std::lock_guard lock(mutex_);
    return choose_local_size(range.global);
  }

  void append(const Place& place, const backend::Launch& launch) {
    const std::lock_guard lock(mutex_);
    set_arguments(launch.arguments);
    const backend::Range& range = launch.range;
    const Size3 local = range.local[0] != 0 ? range.local : choose_local_size(range.global);
    const ze_group_count_t groups = count_groups(range.global, local);
    URR_ZE(zeKernelSetGroupSize, id(), local[0], local[1], local[2]);
    set_offset(range.offset);
    URR_ZE(zeCommandListAppendLaunchKernel, place.list, id(), &groups, place.signal,
           place.wait_count, place.waits);
  }

 private:
  ze_kernel_handle_t id() const { return kernel_.get(); }

  [[noreturn]] void refuse(ur_result_t result, const std::string& reason) const {
    throw Error(result, "kernel \"" + name_ + "\" " + reason);
  }

  Size3 choose_local_size(const Size3& global) const {
    if (fits_32_bits(global) && std::ranges::min(global) != 0) {
      std::array<std::uint32_t, 3> local{};
      URR_ZE(zeKernelSuggestGroupSize, id(), global[0], global[1], global[2], &local[0], &local[1],
             &local[2]);
      return {local[0], local[1], local[2]};
    }
    Size3 local{limits_.maxGroupSizeX, limits_.maxGroupSizeY, limits_.maxGroupSizeZ};
    std::size_t room = info.max_work_group_size;
    for (std::size_t i = 0; i < 3; ++i) {
      local[i] = std::min(local[i], room);
      while (global[i] % local[i] != 0) --local[i];
      room /= local[i];
    }
    return local;
  }

  ze_group_count_t count_groups(const Size3& global, const Size3& local) const {
    const Size3 most{limits_.maxGroupCountX, limits_.maxGroupCountY, limits_.maxGroupCountZ};
    std::array<std::uint32_t, 3> groups{};
    for (std::size_t i = 0; i < 3; ++i) {
      if (global[i] % local[i] != 0) {
        refuse(UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
               "was given a work-group size that does not divide its range");
      }
      if (global[i] / local[i] > most[i]) {
        refuse(UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
               "was given more than " + std::to_string(most[i]) + " work-groups in a dimension");
      }
      groups[i] = global[i] / local[i];
    }
    return {groups[0], groups[1], groups[2]};
  }

  void set_arguments(std::span<const backend::Argument> arguments) {
    std::size_t room = limits_.maxSharedLocalMemory -
                       std::min<std::size_t>(limits_.maxSharedLocalMemory, info.local_memory);
    for (std::uint32_t i = 0; i < arguments.size(); ++i) {
      const backend::Argument& argument = arguments[i];
      std::size_t size = argument.value.size();
      const void* value = argument.value.data();
      if (argument.kind == Kind::pointer) {
        size = sizeof argument.pointer;
        value = argument.pointer ? &argument.pointer : nullptr;
      } else if (argument.kind == Kind::local) {
        size = argument.local_size;
        value = nullptr;
        if (size > room) {
          refuse(UR_RESULT_ERROR_OUT_OF_RESOURCES,
                 "needs more than the device's " + std::to_string(limits_.maxSharedLocalMemory) +
                     " bytes of local memory");
        }
        room -= size;
      }
      if (const ze_result_t status = ze().zeKernelSetArgumentValue(id(), i, size, value)) {
        throw_status(status, ("setting kernel argument " + std::to_string(i)).c_str());
      }
    }
  }

  // The kernel keeps its offset from one launch to the next.
  void set_offset(const Size3& offset) {
    if (offset == offset_) return;
    if (!takes_offsets_ || !fits_32_bits(offset)) {
      refuse(UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
             takes_offsets_ ? "was given a global offset of more than 32 bits"
                            : "was given a global offset, which this driver lacks");
    }
    URR_ZE(zeKernelSetGlobalOffsetExp, id(), offset[0], offset[1], offset[2]);
    offset_ = offset;
  }

  std::string name_;
  ze_device_compute_properties_t limits_;
  bool takes_offsets_;
  Owned<ze_kernel_handle_t> kernel_;
  /// A kernel holds one set of arguments.
  std::mutex mutex_;
  Size3 offset_{};
};

class Module : public backend::Module {
 public:
  Module(const Device& device, Owned<ze_module_handle_t> module)
      : device_(device), module_(std::move(module)) {}

  std::unique_ptr<backend::Function> function(const std::string& name) override {
    return std::make_unique<Function>(device_, module_.get(), name);
  }

  std::vector<std::string> function_names() override {
    const auto listed =
        query_list<const char*>(nullptr, ze().zeModuleGetKernelNames, module_.get());
    std::vector<std::string> names(listed.begin(), listed.end());
    // Intel's compiler adds this one to a module that exports symbols.
    std::erase(names, "Intel_Symbol_Table_Void_Program");
    return names;
  }

  // Drivers differ in the error that they give for an unknown name.
  std::span<std::byte> global(const std::string& name) override {
    std::size_t size = 0;
    void* address = nullptr;
    if (const ze_result_t status =
            ze().zeModuleGetGlobalPointer(module_.get(), name.c_str(), &size, &address)) {
      throw Error(UR_RESULT_ERROR_INVALID_VALUE, "the program has no device global \"" + name + '"',
                  status);
    }
    return {static_cast<std::byte*>(address), size};
  }

  backend::Bytes binary() override {
    std::size_t size = 0;
    URR_ZE(zeModuleGetNativeBinary, module_.get(), &size, nullptr);
    backend::Bytes bytes(size);
    URR_ZE(zeModuleGetNativeBinary, module_.get(), &size,
           reinterpret_cast<std::uint8_t*>(bytes.data()));
    return bytes;
  }

 private:
  const Device& device_;
  Owned<ze_module_handle_t> module_;
};

/// One source as the driver takes it. It points into itself, so it never moves.
class Input {
 public:
  Input(const backend::Source& source, const std::string& link_options)
      : options(source.options + ' ' + link_options + own_options), code(*source.code) {
    if (!spirv::is_spirv(code)) return;
    words_ = prepare_spirv(source);
    code = std::as_bytes(std::span(words_));
    // SYCL also sets constants that the optimiser has removed, which would fail the build. The
    // driver is told no sizes, so each value gets room for the largest.
    for (const std::uint32_t id : constant_ids(words_)) {
      const auto found = source.constants.find(id);
      settings[id] = found != source.constants.end() ? found->second : backend::Bytes{};
      if (found == source.constants.end()) continue;
      ids_.push_back(id);
      std::memcpy(&values_.emplace_back(), found->second.data(), found->second.size());
    }
    for (const std::uint64_t& value : values_) places_.push_back(&value);
    constants_ = {static_cast<std::uint32_t>(ids_.size()), ids_.data(), places_.data()};
  }
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  bool is_spirv() const { return !words_.empty(); }
  const std::uint8_t* bytes() const { return reinterpret_cast<const std::uint8_t*>(code.data()); }
  const ze_module_constants_t* constants() const { return ids_.empty() ? nullptr : &constants_; }

  std::string options;
  std::span<const std::byte> code;
  /// Every constant of the module. One that is left at its default has no bytes.
  std::map<std::uint32_t, backend::Bytes> settings;

 private:
  std::vector<std::uint32_t> words_;
  std::vector<std::uint32_t> ids_;
  std::vector<std::uint64_t> values_;
  std::vector<const void*> places_;
  ze_module_constants_t constants_{};
};

/// Intel's driver gives all the modules of a link one table of constants, by id.
void check_constants_agree(const std::deque<Input>& inputs) {
  std::map<std::uint32_t, backend::Bytes> all;
  for (const Input& input : inputs) {
    for (const auto& [id, value] : input.settings) {
      if (all.try_emplace(id, value).first->second == value) continue;
      throw Error(UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
                  "Level Zero cannot link modules that differ in specialisation constant " +
                      std::to_string(id));
    }
  }
}

/// Calls a function whose last parameter receives a log, which it may leave even if it fails.
template <class Step, class... Arguments>
ze_result_t with_log(std::string& log, Step step, Arguments... arguments) {
  ze_module_build_log_handle_t handle = nullptr;
  const ze_result_t status = step(arguments..., &handle);
  const Owned<ze_module_build_log_handle_t> owner(handle);
  std::size_t size = 0;
  if (handle && ze().zeModuleBuildLogGetString(handle, &size, nullptr) == ZE_RESULT_SUCCESS) {
    std::vector<char> text(size + 1);
    ze().zeModuleBuildLogGetString(handle, &size, text.data());
    log += text.data();
  }
  return status;
}

}  // namespace

std::unique_ptr<backend::Module> Context::build(backend::Device& target,
                                                std::span<const backend::Source> sources,
                                                const std::string& link_options, std::string& log) {
  const auto& device = static_cast<Device&>(target);
  std::deque<Input> inputs;
  std::vector<std::size_t> sizes;
  std::vector<const std::uint8_t*> codes;
  std::vector<const char*> options;
  std::vector<const ze_module_constants_t*> constants;
  for (const backend::Source& source : sources) {
    const Input& input = inputs.emplace_back(source, link_options);
    sizes.push_back(input.code.size());
    codes.push_back(input.bytes());
    options.push_back(input.options.c_str());
    constants.push_back(input.constants());
  }

  const bool links = inputs.size() > 1;
  require(!links || std::ranges::all_of(inputs, &Input::is_spirv),
          UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "only SPIR-V modules link with one another");
  require(!links || platform_.has(ZE_MODULE_PROGRAM_EXP_NAME), UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
          "this Level Zero driver cannot link modules");
  check_constants_agree(inputs);
  const ze_module_program_exp_desc_t all{ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
                                         nullptr,
                                         static_cast<std::uint32_t>(inputs.size()),
                                         sizes.data(),
                                         codes.data(),
                                         options.data(),
                                         constants.data()};
  // With the extension a driver ignores the first input here, but the validation layer wants it.
  const ze_module_desc_t description{
      ZE_STRUCTURE_TYPE_MODULE_DESC,
      links ? &all : nullptr,
      inputs.front().is_spirv() ? ZE_MODULE_FORMAT_IL_SPIRV : ZE_MODULE_FORMAT_NATIVE,
      sizes.front(),
      codes.front(),
      options.front(),
      constants.front()};

  ze_module_handle_t handle = nullptr;
  check(with_log(log, ze().zeModuleCreate, id(), device.id, &description, &handle),
        "zeModuleCreate");
  Owned<ze_module_handle_t> module(handle);

  // An undefined function does not fail the build. Linking the module alone names it.
  ze_module_properties_t about{ZE_STRUCTURE_TYPE_MODULE_PROPERTIES};
  URR_ZE(zeModuleGetProperties, handle, &about);
  if (about.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS) {
    check(with_log(log, ze().zeModuleDynamicLink, 1, &handle), "zeModuleDynamicLink");
  }
  return std::make_unique<Module>(device, std::move(module));
}

void append_launch(const Place& place, const backend::Launch& launch) {
  static_cast<Function*>(launch.function)->append(place, launch);
}

}  // namespace urr::adapters::level_zero
