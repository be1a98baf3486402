#include "support/limits.hpp"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace urr::limits {
namespace {

std::uint64_t machine_memory() {
  if (scale != 1) return 8 << 20;
  struct sysinfo machine{};
  rlimit allowed{RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &allowed);
  if (sysinfo(&machine) != 0) return allowed.rlim_cur;
  return std::min(allowed.rlim_cur, (machine.totalram + machine.totalswap) * machine.mem_unit);
}

}  // namespace

void require_memory(std::uint64_t bytes, std::string_view what) {
  static const std::uint64_t most = machine_memory();
  if (bytes <= most) return;
  throw Unsupported("{} takes {}, but this machine has only {} of memory", what, byte_count(bytes),
                    byte_count(most));
}

}  // namespace urr::limits
