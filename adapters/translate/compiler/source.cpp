#include "adapters/translate/compiler/source.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include <algorithm>
#include <cstring>

#include "adapters/translate/compiler/tools.hpp"
#include "adapters/translate/process.hpp"

namespace urr::translate {
namespace {

constexpr std::uint32_t spirv_magic = 0x07230203;
constexpr std::size_t header_words = 5;
constexpr std::uint32_t op_memory_model = 14;
constexpr std::uint32_t op_type_int = 21;
constexpr std::uint32_t op_type_float = 22;
constexpr std::uint32_t op_spec_constant_true = 48;
constexpr std::uint32_t op_spec_constant_false = 49;
constexpr std::uint32_t op_spec_constant = 50;
constexpr std::uint32_t op_decorate = 71;
constexpr std::uint32_t decoration_spec_id = 1;
constexpr std::uint32_t addressing_physical64 = 2;

using Instruction = std::span<std::uint32_t>;

std::uint32_t opcode(Instruction instruction) {
  return instruction[0] & 0xffff;
}

std::vector<std::uint32_t> words_of(const std::vector<std::byte>& bytes) {
  std::vector<std::uint32_t> words(bytes.size() / 4);
  if (!words.empty()) std::memcpy(words.data(), bytes.data(), 4 * words.size());
  if (!words.empty() && words[0] == __builtin_bswap32(spirv_magic)) {
    for (std::uint32_t& word : words) word = __builtin_bswap32(word);
  }
  if (bytes.size() % 4 != 0 || words.size() < header_words || words[0] != spirv_magic) {
    throw TranslationError("it is not SPIR-V");
  }
  return words;
}

std::vector<Instruction> instructions_of(std::span<std::uint32_t> words) {
  std::vector<Instruction> instructions;
  for (auto rest = words.subspan(header_words); !rest.empty();) {
    const std::size_t size = rest[0] >> 16;
    if (size == 0 || size > rest.size()) throw TranslationError("it is cut short or damaged");
    instructions.push_back(rest.first(size));
    rest = rest.subspan(size);
  }
  return instructions;
}

/// Writes each value over its constant's default.
void specialise(const std::vector<Instruction>& instructions, const SourceModule& module) {
  std::map<std::uint32_t, std::uint32_t> spec_ids;
  std::map<std::uint32_t, std::uint32_t> type_bytes;
  for (const Instruction instruction : instructions) {
    if (instruction.size() < 3) continue;
    const std::uint32_t op = opcode(instruction);
    if (op == op_decorate && instruction.size() == 4 && instruction[2] == decoration_spec_id) {
      spec_ids[instruction[1]] = instruction[3];
    } else if (op == op_type_int || op == op_type_float) {
      type_bytes[instruction[1]] = instruction[2] / 8;
    }
    if (op < op_spec_constant_true || op > op_spec_constant) continue;
    const auto id = spec_ids.find(instruction[2]);
    if (id == spec_ids.end() || !module.spec_constants.contains(id->second)) continue;
    const std::vector<std::byte>& value = module.spec_constants.at(id->second);

    if (op != op_spec_constant) {
      const bool set = std::ranges::any_of(value, [](std::byte b) { return b != std::byte{}; });
      instruction[0] += (set ? op_spec_constant_true : op_spec_constant_false) - op;
      continue;
    }
    const Instruction literal = instruction.subspan(3);
    const std::uint32_t size = type_bytes[instruction[1]];
    if (value.size() != size || size == 0 || size > literal.size_bytes()) {
      throw TranslationError("specialisation constant " + std::to_string(id->second) + " has " +
                             std::to_string(size) + " bytes, and was given " +
                             std::to_string(value.size()));
    }
    std::ranges::fill(literal, 0);
    std::memcpy(literal.data(), value.data(), size);
  }
}

std::unique_ptr<llvm::Module> read_module(llvm::LLVMContext& context, const SourceModule& source,
                                          const std::string& reader) {
  std::vector<std::uint32_t> words = words_of(source.spirv);
  const std::vector<Instruction> instructions = instructions_of(words);
  const auto model = std::ranges::find(instructions, op_memory_model, opcode);
  if (model == instructions.end() || model->size() < 2 || (*model)[1] != addressing_physical64) {
    throw TranslationError("it is not a compute module with 64-bit addresses");
  }
  specialise(instructions, source);

  const ProcessResult result =
      run_process({reader, "-r", "--spirv-target-env=SPV-IR", "--spirv-builtin-format=function",
                   "/dev/stdin", "-o", "-"},
                  std::as_bytes(std::span(words)));
  if (result.status != 0) {
    // After a crash, the rest is a stack dump and a plea to report it.
    const std::string cause = result.errors.substr(0, result.errors.find("PLEASE submit"));
    throw TranslationError("llvm-spirv cannot read it: " + (cause.empty() ? "it crashed" : cause));
  }
  const llvm::StringRef bitcode(reinterpret_cast<const char*>(result.output.data()),
                                result.output.size());
  auto module = llvm::parseBitcodeFile({bitcode, "SPIR-V"}, context);
  if (!module) throw TranslationError(llvm::toString(module.takeError()));
  llvm::StripDebugInfo(**module);
  // icpx links in a stand-in that only notes the failure, and expects a driver to replace it.
  if (llvm::Function* stand_in = (*module)->getFunction("__devicelib_assert_fail")) {
    stand_in->deleteBody();
  }
  return std::move(*module);
}

/// Collects errors, which LLVM would answer by ending the process.
class Diagnostics {
 public:
  explicit Diagnostics(llvm::LLVMContext& context) : context_(context) {
    context.setDiagnosticHandlerCallBack(note, &errors);
  }
  Diagnostics(const Diagnostics&) = delete;
  Diagnostics& operator=(const Diagnostics&) = delete;
  ~Diagnostics() { context_.setDiagnosticHandlerCallBack(nullptr); }

  std::string errors;

 private:
  static void note(const llvm::DiagnosticInfo* info, void* text) {
    if (info->getSeverity() != llvm::DS_Error) return;
    llvm::raw_string_ostream stream(*static_cast<std::string*>(text));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    info->print(printer);
  }

  llvm::LLVMContext& context_;
};

}  // namespace

std::unique_ptr<llvm::Module> read_source(llvm::LLVMContext& context,
                                          std::span<const SourceModule> modules) {
  if (modules.empty()) throw TranslationError("there is no module to translate");
  const std::string reader = find_tool("URR_LLVM_SPIRV", "bin/llvm-spirv-19", {"/usr/bin"});
  Diagnostics diagnostics(context);
  std::unique_ptr<llvm::Module> linked;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    try {
      auto module = read_module(context, modules[i], reader);
      if (!linked) {
        linked = std::move(module);
      } else if (llvm::Linker::linkModules(*linked, std::move(module))) {
        throw TranslationError("it does not link with those before it: " + diagnostics.errors);
      }
    } catch (const TranslationError& error) {
      throw TranslationError("module " + std::to_string(i + 1) + " of " +
                             std::to_string(modules.size()) + ": " + error.what());
    }
  }
  return linked;
}

}  // namespace urr::translate
