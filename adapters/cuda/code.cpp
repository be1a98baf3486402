#include "adapters/cuda/code.hpp"

#include <elf.h>

#include <cstring>

namespace urr::adapters::cuda {
namespace {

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

/// The driver is told no size, and would read past the end of a binary that has been cut short.
CUjitInputType checked_type(const std::string& code) {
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

class Code : public gpu::Code {
 public:
  Code(const std::string& code, int local_bytes, std::string& log) : local_bytes_(local_bytes) {
    checked_type(code);
    CompilerLog errors(log);
    check(cu().cuModuleLoadDataEx(&module_, code.c_str(), errors.options.size(),
                                  errors.options.data(), errors.values.data()),
          "loading the program's code");
  }
  ~Code() override { cu().cuModuleUnload(module_); }

  std::optional<gpu::Entry> find_entry(const std::string& symbol) override {
    CUfunction function = find(symbol);
    if (!function) return std::nullopt;
    const auto attribute = [&](CUfunction_attribute which) {
      int value = 0;
      check(cu().cuFuncGetAttribute(&value, which, function), "cuFuncGetAttribute");
      return value;
    };
    const int static_local = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    check(cu().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  local_bytes_ - static_local),
          "cuFuncSetAttribute");
    return gpu::Entry{.handle = reinterpret_cast<gpu::FunctionHandle>(function),
                      .max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                      .local_bytes = static_local,
                      .private_bytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
                      .registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)};
  }

  std::optional<std::span<std::byte>> find_variable(const std::string& symbol) override {
    CUdeviceptr address = 0;
    std::size_t size = 0;
    const CUresult status = cu().cuModuleGetGlobal(&address, &size, module_, symbol.c_str());
    if (status == CUDA_ERROR_NOT_FOUND) return std::nullopt;
    check(status, "cuModuleGetGlobal");
    return std::span(reinterpret_cast<std::byte*>(address), size);
  }

  std::vector<std::string> entry_symbols() override {
    unsigned count = 0;
    check(cu().cuModuleGetFunctionCount(&count, module_), "cuModuleGetFunctionCount");
    std::vector<CUfunction> functions(count);
    if (count != 0) {
      check(cu().cuModuleEnumerateFunctions(functions.data(), count, module_),
            "cuModuleEnumerateFunctions");
    }
    std::vector<std::string> symbols;
    for (CUfunction each : functions) {
      const char* name = nullptr;
      check(cu().cuFuncGetName(&name, each), "cuFuncGetName");
      symbols.emplace_back(name);
    }
    return symbols;
  }

  std::vector<translate::Parameter> parameters(const std::string& symbol) override {
    CUfunction function = find(symbol);
    std::vector<translate::Parameter> found;
    std::size_t offset = 0;
    std::size_t size = 0;
    while (cu().cuFuncGetParamInfo(function, found.size(), &offset, &size) == CUDA_SUCCESS) {
      found.push_back(
          {.offset = static_cast<std::uint32_t>(offset), .size = static_cast<std::uint32_t>(size)});
    }
    return found;
  }

 private:
  CUfunction find(const std::string& symbol) const {
    CUfunction function = nullptr;
    const CUresult status = cu().cuModuleGetFunction(&function, module_, symbol.c_str());
    if (status == CUDA_ERROR_NOT_FOUND) return nullptr;
    check(status, "cuModuleGetFunction");
    return function;
  }

  int local_bytes_;
  CUmodule module_ = nullptr;
};

}  // namespace

std::unique_ptr<gpu::Code> load_code(const std::string& code, int local_bytes, std::string& log) {
  return std::make_unique<Code>(code, local_bytes, log);
}

std::string link_code(std::span<const std::string> binaries, std::string& log) {
  CompilerLog errors(log);
  CUlinkState state = nullptr;
  check(
      cu().cuLinkCreate(errors.options.size(), errors.options.data(), errors.values.data(), &state),
      "cuLinkCreate");
  const std::unique_ptr<CUlinkState_st, decltype(cu().cuLinkDestroy)> owner(state,
                                                                            cu().cuLinkDestroy);

  for (std::string code : binaries) {
    const CUjitInputType type = checked_type(code);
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

}  // namespace urr::adapters::cuda
