// Launches a kernel whose name and build options hold all that could end a C++ literal or comment.
#include <algorithm>
#include <string_view>

#include "tests/programs/bare/session.hpp"

int main() {
  using namespace urr::programs;
  constexpr std::string_view plain = "reverse_groups";
  constexpr std::string_view odd = "a\"\n*/?\?/\xc3\xa9x%;\\";
  static_assert(odd.size() == plain.size());

  std::vector<unsigned char> spirv(words_spirv().begin(), words_spirv().end());
  while (const auto found = std::ranges::search(spirv, plain))
    std::ranges::copy(odd, found.begin());

  const Session session;
  const Program program = session.make_program(spirv);
  check(urProgramBuild(session.context, program, "-DA=\"x y\" -DB=*/?\?/{}\xc3\xa9\\\\"));
  const Kernel kernel = session.make_kernel(std::string(odd).c_str(), program);
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 8);
  session.run("iota", 8, data, 1);
  set_arguments(kernel, data, Local{8 * sizeof(Word)});
  const std::size_t offset = 0;
  const std::size_t size = 8;
  check(urEnqueueKernelLaunch(session.queue, kernel, 1, &offset, &size, &size, 0, nullptr, 0,
                              nullptr, nullptr));
  expect_each(session.read(data), [](Word i) { return 8 - i; });
}
