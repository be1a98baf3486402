// Asks for a translation of SPIR-V. The work is done by the program urr-translate, so a caller
// links no LLVM, and survives a crash of the compiler.
//
//   Bundle bundle = translate({.target = "cuda:sm_90", .modules = {{.spirv = bytes}}});
//   cuModuleLoadData(&module, bundle.code.c_str());
//   const Kernel* kernel = bundle.find_kernel(name);    // then check kernel->unsupported
//   cuModuleGetFunction(&function, module, kernel->symbol.c_str());
//   plan_launch(*kernel, range, arguments, launch);     // launch.hpp; then cuLaunchKernel
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "adapters/translate/bundle.hpp"

namespace urr::translate {

/// The whole request failed: bad SPIR-V, an unknown target, modules that do not link, or no
/// translator. The message suits a build log.
class TranslationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct SourceModule {
  std::vector<std::byte> spirv;
  /// Values by SpecId, as given to urProgramSetSpecializationConstants. Unused ids are ignored.
  std::map<std::uint32_t, std::vector<std::byte>> spec_constants;

  bool operator==(const SourceModule&) const = default;
};

/// How a work-group is cut into sub-groups. The two differ only where a work-group has several
/// rows, and a row is no whole number of sub-groups.
enum class SubGroupLayout : std::uint8_t {
  linear,  ///< by linear local id, as on GPUs
  by_row,  ///< each row starts a new sub-group, as on Intel's CPU device
};

struct Request {
  /// "cuda:sm_NN", from sm_70 on. An architecture newer than the translator gets the newest PTX
  /// that the translator can write, which the driver compiles for it. Or "hip:gfxNNN".
  std::string target;
  /// One for urProgramBuild; several are linked, for urProgramLink.
  std::vector<SourceModule> modules;
  /// The sub-group size to emulate, by kernel name. A size that the kernel requires comes first,
  /// then this one, then the target's own, which is its warp's size.
  std::map<std::string, std::uint32_t> sub_group_sizes;
  SubGroupLayout sub_group_layout = SubGroupLayout::linear;
  /// If not empty, only these kernels are translated; names that no module has are left out.
  /// Each bundle has its own copy of the device globals, so ask for all the kernels that share
  /// one in a single request.
  std::vector<std::string> kernels;

  bool operator==(const Request&) const = default;
};

/// Takes the result from the disk cache, or else runs urr-translate and stores it there. A kernel
/// that cannot be translated is no error: see Kernel::unsupported. Throws TranslationError.
/// Any number of threads and processes may call this at once.
Bundle translate(const Request& request);

/// URR_TRANSLATOR if that is set. Otherwise urr-translate in ../../bin from the library that holds
/// this code, beside the running program, or in ../bin from it. Throws TranslationError.
std::filesystem::path find_translator();

/// URR_TRANSLATION_CACHE if that is set; "off" turns the cache off and gives an empty path.
/// Otherwise "translations" in URR_CACHE_DIR, in XDG_CACHE_HOME/urr or in ~/.cache/urr.
std::filesystem::path cache_directory();

/// The form in which urr-translate reads a request.
std::vector<std::byte> serialize(const Request& request);
Request parse_request(std::span<const std::byte> bytes);

}  // namespace urr::translate
