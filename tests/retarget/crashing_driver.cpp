// A stand-in for a driver that crashes as it is loaded.
#include <cstdlib>

namespace {

[[gnu::constructor]] void crash() {
  std::abort();
}

}  // namespace
