#include "replay/device_code.hpp"

#include <elf.h>

#include "adapters/translate/bundle.hpp"
#include "spirv/kernels.hpp"

namespace urr::replay {

using schema::Field;

CodeFormat format_of(Bytes code) {
  if (spirv::is_spirv(code)) return CodeFormat::spirv;
  if (translate::is_bundle(code)) return CodeFormat::bundle;
  const std::string_view text(reinterpret_cast<const char*>(code.data()), code.size());
  if (text.starts_with("\x50\xed\x55\xba")) return CodeFormat::fatbin;
  if (text.starts_with("__CLANG_OFFLOAD_BUNDLE__")) return CodeFormat::hip_fatbin;
  if (text.starts_with(ELFMAG) && text.size() >= sizeof(Elf64_Ehdr)) {
    const auto machine = load<Elf64_Ehdr>(code.data()).e_machine;
    constexpr int amd_gpu = 224;
    if (machine == EM_CUDA) return CodeFormat::cubin;
    return machine == amd_gpu ? CodeFormat::hsaco : CodeFormat::other;
  }
  const std::string_view source = text.substr(0, text.find('\0'));
  const bool is_ptx = source.find(".version") != std::string_view::npos &&
                      source.find(".target") != std::string_view::npos;
  return is_ptx ? CodeFormat::ptx : CodeFormat::other;
}

bool is_for_backend(CodeFormat kind, std::uint32_t backend) {
  const bool is_cuda = backend == ur::backend::cuda;
  const bool is_hip = backend == ur::backend::hip;
  switch (kind) {
    case CodeFormat::bundle: return is_cuda || is_hip;
    case CodeFormat::ptx:
    case CodeFormat::cubin:
    case CodeFormat::fatbin: return is_cuda;
    case CodeFormat::hsaco:
    case CodeFormat::hip_fatbin: return is_hip;
    default: return false;
  }
}

std::vector<std::vector<std::byte>> code_of(trace::Reader& reader, const schema::Record& call) {
  std::vector<std::vector<std::byte>> codes;
  if (call.has(Field::pIL)) {
    codes.push_back(reader.read(call.array<schema::Extent>(Field::pIL)));
    return codes;
  }
  const std::vector<std::byte> all = reader.read(call.array<schema::Extent>(Field::ppBinaries));
  Bytes rest = all;
  for (const std::uint64_t length : call.array(Field::pLengths)) {
    if (length > rest.size()) throw trace::Damaged("a program's binary is shorter than its length");
    const Bytes code = rest.first(length);
    codes.emplace_back(code.begin(), code.end());
    rest = rest.subspan(length);
  }
  return codes;
}

schema::Extents extents_of(const fb::Translation& note) {
  return {reinterpret_cast<const schema::Extent*>(note.bundle()->Data()), note.bundle()->size()};
}

std::vector<std::string> kernels_in(Bytes module) try {
  std::vector<std::string> names;
  for (spirv::Kernel& kernel : spirv::read_kernels(module)) names.push_back(std::move(kernel.name));
  return names;
} catch (const spirv::InvalidModule&) {
  return {};
}

SubGroups::SubGroups(const trace::Summary& summary) {
  for (const trace::KernelUse& kernel : summary.kernels) {
    if (kernel.sub_group_size != 0) sizes_.emplace(kernel.name, kernel.sub_group_size);
  }
  // Intel's GPUs are on "Intel(R) OpenCL Graphics".
  by_row_ = std::ranges::any_of(summary.devices(), [](const fb::Device* device) {
    return trace::text_of(device->platform()) == "Intel(R) OpenCL";
  });
}

std::map<std::string, std::uint32_t> SubGroups::sizes_in(Bytes module) const {
  std::map<std::string, std::uint32_t> sizes;
  for (const std::string& kernel : kernels_in(module)) {
    if (const auto found = sizes_.find(kernel); found != sizes_.end()) sizes.insert(*found);
  }
  return sizes;
}

}  // namespace urr::replay
