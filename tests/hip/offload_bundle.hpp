// Packs code objects as clang does for a HIP or SYCL program.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace urr::adapters::testing {

/// Takes the code by its architecture. An empty entry for the host comes first.
inline std::string offload_bundle(const std::map<std::string, std::string>& objects) {
  constexpr std::uint64_t page = 4096;
  std::string header = "__CLANG_OFFLOAD_BUNDLE__";
  std::string body;
  const auto put = [&](std::uint64_t number) {
    header.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const auto add = [&](const std::string& target, const std::string& code) {
    body.resize((body.size() + page - 1) / page * page);
    for (const std::uint64_t number : {page + body.size(), code.size(), target.size()}) put(number);
    header += target;
    body += code;
  };
  put(objects.size() + 1);
  add("host-x86_64-unknown-linux-gnu-", "");
  for (const auto& [architecture, code] : objects) {
    add("hipv4-amdgcn-amd-amdhsa--" + architecture, code);
  }
  header.resize(page);
  return header + body;
}

}  // namespace urr::adapters::testing
