#include "adapters/hip/code.hpp"

#include "adapters/hip/api.hpp"
#include "adapters/hip/code_object.hpp"

namespace urr::adapters::hip {
namespace {

class Code : public gpu::Code {
 public:
  Code(const std::string& binary, const std::string& gpu)
      : image_(choose_code_object(binary, gpu)), object_(read_code_object(image_)) {
    const hipError_t status = api().hipModuleLoadData(&module_, image_.data());
    if (status == hipSuccess) return;
    const std::string& made_for = object_.architecture;
    throw_status(status,
                 "loading code" + (made_for.empty() ? "" : " for " + made_for) + " on " + gpu);
  }
  ~Code() override { static_cast<void>(api().hipModuleUnload(module_)); }

  std::optional<gpu::Entry> find_entry(const std::string& symbol) override {
    if (!object_.kernels.contains(symbol)) return std::nullopt;
    hipFunction_t function = nullptr;
    check(api().hipModuleGetFunction(&function, module_, symbol.c_str()), "hipModuleGetFunction");
    const auto attribute = [&](hipFunction_attribute which) {
      int value = 0;
      check(api().hipFuncGetAttribute(&value, which, function), "hipFuncGetAttribute");
      return value;
    };
    return gpu::Entry{.handle = reinterpret_cast<gpu::FunctionHandle>(function),
                      .max_threads = attribute(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                      .local_bytes = attribute(HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
                      .private_bytes = attribute(HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
                      .registers = attribute(HIP_FUNC_ATTRIBUTE_NUM_REGS)};
  }

  std::optional<std::span<std::byte>> find_variable(const std::string& symbol) override {
    void* address = nullptr;
    std::size_t size = 0;
    const hipError_t status = api().hipModuleGetGlobal(&address, &size, module_, symbol.c_str());
    if (status == hipErrorNotFound) return std::nullopt;
    check(status, "hipModuleGetGlobal");
    return std::span(static_cast<std::byte*>(address), size);
  }

  std::vector<std::string> entry_symbols() override {
    std::vector<std::string> symbols;
    symbols.reserve(object_.kernels.size());
    for (const auto& kernel : object_.kernels) symbols.push_back(kernel.first);
    return symbols;
  }

  std::vector<translate::Parameter> parameters(const std::string& symbol) override {
    return object_.kernels.at(symbol);
  }

 private:
  /// The runtime keeps a pointer to these bytes, and makes no copy.
  std::string image_;
  CodeObject object_;
  hipModule_t module_ = nullptr;
};

}  // namespace

std::unique_ptr<gpu::Code> load_code(const std::string& binary, const std::string& gpu) try {
  return std::make_unique<Code>(binary, gpu);
} catch (const InvalidCodeObject& error) {
  throw Error(UR_RESULT_ERROR_INVALID_BINARY, error.what());
}

}  // namespace urr::adapters::hip
