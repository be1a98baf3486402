#include "adapters/gpu/module.hpp"

#include <algorithm>
#include <cstring>

#include "adapters/translate/client.hpp"
#include "adapters/translate/targets.hpp"

namespace urr::adapters::gpu {
namespace {

using backend::Size3;
using Kind = backend::Argument::Kind;

/// SYCL gives each kernel that reads the global offset a second entry, which takes it.
constexpr const char* offset_suffix = "_with_offset";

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

translate::Kernel describe_foreign(Code& code, const std::string& name, std::uint32_t warp_size) {
  translate::Kernel kernel{
      .name = name, .parameters = code.parameters(name), .sub_group_size = warp_size};
  if (!kernel.parameters.empty()) {
    kernel.hidden_offset = kernel.parameters.back().offset + kernel.parameters.back().size;
  }
  return kernel;
}

class Function : public backend::Function {
 public:
  /// For translated code.
  Function(Driver& driver, const Entry& entry, translate::Kernel kernel)
      : driver_(driver),
        entry_(entry.handle),
        kernel_(std::move(kernel)),
        limits_(driver.properties.limits),
        max_dynamic_local_(std::max(driver.properties.local_bytes - entry.local_bytes, 0)) {
    limits_.max_threads = entry.max_threads;
    info = {.argument_count = static_cast<std::uint32_t>(kernel_.parameters.size()),
            .max_work_group_size = limits_.max_threads,
            .preferred_multiple = limits_.warp_size,
            .local_memory = entry.local_bytes + kernel_.reserved_local_bytes,
            .private_memory = static_cast<std::size_t>(entry.private_bytes),
            .sub_group_size = kernel_.sub_group_size,
            .registers = static_cast<std::uint32_t>(entry.registers)};
    info.declared.required_work_group_size = kernel_.required_work_group_size;
  }

  /// For another compiler's.
  Function(Driver& driver, const Entry& entry, Code& code, const std::string& name)
      : Function(driver, entry, describe_foreign(code, name, driver.properties.limits.warp_size)) {
    translated_ = false;
    if (const auto variant = code.find_entry(name + offset_suffix)) {
      with_offset_ = variant->handle;
      const auto parameters = code.parameters(name + offset_suffix);
      if (parameters.size() != kernel_.parameters.size() + 1) {
        refuse(UR_RESULT_ERROR_INVALID_BINARY, "has a variant with other arguments than an offset");
      }
      offset_parameter_ = parameters.back();
    }
  }

  Size3 suggest_local_size(const backend::Range& range) override {
    return translate::suggest_local_size(kernel_, to_nd_range(range), limits_);
  }

  void launch(StreamHandle stream, const backend::Launch& launch, LaunchScratch& scratch) const {
    scratch.arguments.clear();
    for (const backend::Argument& argument : launch.arguments) {
      scratch.arguments.push_back({argument.kind == Kind::value
                                       ? std::span(argument.value)
                                       : std::as_bytes(std::span(&argument.pointer, 1)),
                                   argument.local_size});
    }
    FunctionHandle entry = entry_;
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
    driver_.launch(stream, entry, plan);
  }

 private:
  [[noreturn]] void refuse(ur_result_t result, const std::string& reason) const {
    throw Error(result, "kernel \"" + kernel_.name + "\" " + reason);
  }

  // SYCL's own code takes a local argument as translated code does, but no hidden arguments.
  FunctionHandle plan_foreign(const backend::Launch& launch, LaunchScratch& scratch) const {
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
    if (launch.range.offset == Size3{}) return entry_;

    if (!with_offset_) refuse(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "takes no global offset");
    bytes.resize(offset_parameter_.offset + offset_parameter_.size);
    const std::size_t width =
        std::min<std::size_t>(offset_parameter_.size / 3, sizeof(std::size_t));
    for (std::size_t i = 0; i < 3; ++i) {
      std::memcpy(&bytes[offset_parameter_.offset + i * width], &launch.range.offset[i], width);
    }
    return with_offset_;
  }

  Driver& driver_;
  FunctionHandle entry_;
  translate::Kernel kernel_;
  translate::Limits limits_;
  std::uint32_t max_dynamic_local_;
  bool translated_ = true;
  FunctionHandle with_offset_ = nullptr;
  translate::Parameter offset_parameter_;
};

class Module : public backend::Module {
 public:
  Module(Driver& driver, std::optional<translate::Bundle> bundle, std::string foreign,
         std::string& log)
      : driver_(driver),
        bundle_(std::move(bundle)),
        foreign_(std::move(foreign)),
        code_(driver.load(bundle_ ? bundle_->code : foreign_, log)) {}
  ~Module() override {
    best_effort([&] { driver_.activate(); });
  }

  std::unique_ptr<backend::Function> function(const std::string& name) override {
    driver_.activate();
    const translate::Kernel* kernel = bundle_ ? bundle_->find_kernel(name) : nullptr;
    if (kernel && !kernel->unsupported.empty()) {
      throw Error(UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
                  "kernel \"" + name + "\" cannot be translated for " + bundle_->target + ": " +
                      kernel->unsupported);
    }
    const std::optional<Entry> entry =
        bundle_ && !kernel ? std::nullopt : code_->find_entry(kernel ? kernel->symbol : name);
    if (!entry) {
      throw Error(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel \"" + name + '"');
    }
    if (kernel) return std::make_unique<Function>(driver_, *entry, *kernel);
    return std::make_unique<Function>(driver_, *entry, *code_, name);
  }

  std::vector<std::string> function_names() override {
    std::vector<std::string> names;
    if (bundle_) {
      for (const auto& kernel : bundle_->kernels) names.push_back(kernel.name);
      return names;
    }
    driver_.activate();
    names = code_->entry_symbols();
    std::erase_if(names, [](const std::string& name) { return name.ends_with(offset_suffix); });
    return names;
  }

  std::span<std::byte> global(const std::string& name) override {
    driver_.activate();
    const translate::DeviceGlobal* global = bundle_ ? bundle_->find_global(name) : nullptr;
    if (const auto found = code_->find_variable(global ? global->symbol : name)) return *found;
    throw Error(UR_RESULT_ERROR_INVALID_VALUE, "the program has no device global \"" + name + '"');
  }

  backend::Bytes binary() override {
    if (bundle_) return translate::serialize(*bundle_);
    const auto bytes = std::as_bytes(std::span(foreign_));
    return {bytes.begin(), bytes.end()};
  }

 private:
  Driver& driver_;
  std::optional<translate::Bundle> bundle_;
  std::string foreign_;
  std::unique_ptr<Code> code_;
};

std::optional<translate::Bundle> best_offer(const std::string& target) {
  std::optional<translate::Bundle> best;
  int best_fit = 0;
  for (const auto offer : backend::offered_translations()) {
    translate::Bundle bundle = translate::parse_bundle(offer);
    const int fit = translate::fit(bundle.target, target);
    if (fit <= best_fit) continue;
    best_fit = fit;
    best = std::move(bundle);
  }
  return best;
}

translate::Bundle translate_sources(const std::string& target,
                                    std::span<const backend::Source> sources) {
  if (auto offered = best_offer(target)) return std::move(*offered);

  translate::Request request{.target = target};
  for (const backend::Source& source : sources) {
    require(spirv::is_spirv(*source.code), UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
            "SPIR-V cannot be linked with a binary");
    request.modules.push_back({*source.code, source.constants});
    request.sub_group_sizes.insert(source.sub_group_sizes.begin(), source.sub_group_sizes.end());
    if (source.sub_groups_by_row) request.sub_group_layout = translate::SubGroupLayout::by_row;
  }
  return translate::translate(request);
}

std::string as_text(const backend::Source& source) {
  return {reinterpret_cast<const char*>(source.code->data()), source.code->size()};
}

std::string link_foreign(Driver& driver, std::span<const backend::Source> sources,
                         std::string& log) {
  std::vector<std::string> binaries;
  for (const backend::Source& source : sources) {
    require(!spirv::is_spirv(*source.code) && !translate::is_bundle(*source.code),
            UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
            "a native binary links only with others, not with SPIR-V or a translation");
    binaries.push_back(as_text(source));
  }
  return driver.link(binaries, log);
}

}  // namespace

std::unique_ptr<backend::Module> build_module(Driver& driver,
                                              std::span<const backend::Source> sources,
                                              std::string& log) {
  const std::string& target = driver.properties.target;
  const backend::Bytes& code = *sources.front().code;
  std::optional<translate::Bundle> bundle;
  std::string foreign;
  try {
    if (spirv::is_spirv(code)) {
      bundle = translate_sources(target, sources);
    } else if (sources.size() > 1) {
      foreign = link_foreign(driver, sources, log);
    } else if (translate::is_bundle(code)) {
      bundle = translate::parse_bundle(code);
      if (translate::fit(bundle->target, target) == 0) {
        throw Error(UR_RESULT_ERROR_INVALID_BINARY, "the kernels were translated for " +
                                                        bundle->target + ", and this is " + target);
      }
    } else {
      foreign = as_text(sources.front());
    }
  } catch (const translate::TranslationError& error) {
    throw Error(UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, error.what());
  } catch (const translate::InvalidBundle& error) {
    throw Error(UR_RESULT_ERROR_INVALID_BINARY, error.what());
  }
  return std::make_unique<Module>(driver, std::move(bundle), std::move(foreign), log);
}

void launch_kernel(StreamHandle stream, const backend::Launch& launch, LaunchScratch& scratch) {
  static_cast<Function*>(launch.function)->launch(stream, launch, scratch);
}

}  // namespace urr::adapters::gpu
