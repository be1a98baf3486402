// What check.py records beside the samples and the cases.
//
//   gpu_program launches ROUNDS   launches as adapter_benchmark does: an empty kernel, 400 a round
//   gpu_program binary FILE       runs tests/adapters/foreign.ptx, or a cubin or fatbin of it
//   gpu_program image-kernel FILE makes the kernel of tests/programs/ur/images.cl from its SPIR-V
#include <fstream>

#include "tests/programs/bare/session.hpp"

namespace urr::programs {
namespace {

constexpr unsigned char empty_module[] = {
#include "empty.spv.inc"
};

void launch_many(int rounds) {
  const Session session;
  const Program program = session.make_program(empty_module);
  check(urProgramBuild(session.context, program, ""));
  const Kernel kernel = session.make_kernel("empty", program);
  const Usm words = session.allocate(UR_USM_TYPE_DEVICE, 32);
  const std::size_t size = words.size();
  for (int round = 0; round < rounds; ++round) {
    for (int number = 0; number < 400; ++number) {
      set_arguments(kernel, words, number);
      check(urEnqueueKernelLaunch(session.queue, kernel, 1, nullptr, &size, &size, 0, nullptr, 0,
                                  nullptr, nullptr));
    }
    session.finish();
  }
  session.run("iota", size, words, Word{1});
  expect_each(session.read(words), [](Word index) { return index + 1; });
}

std::vector<std::uint8_t> read_file(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void make_image_kernel(const char* path) {
  const Session session;
  const Program program = session.make_program(read_file(path));
  check(urProgramBuild(session.context, program, ""));
  session.make_kernel("shift_left", program);
}

void run_binary(const char* path) {
  const std::vector<std::uint8_t> code = read_file(path);
  Session session;
  const std::uint8_t* bytes = code.data();
  std::size_t size = code.size();
  Program program;
  check(urProgramCreateWithBinary(session.context, 1, &session.device, &size, &bytes, nullptr,
                                  program.out()));
  check(urProgramBuild(session.context, program, ""));
  const Kernel kernel = session.make_kernel("foreign", program);
  const Usm word = session.allocate(UR_USM_TYPE_DEVICE, 1);
  set_arguments(kernel, word, Local{64}, Local{4});
  launch(session.queue, kernel, 1);
  expect_all(session.read(word), 164);
}

}  // namespace
}  // namespace urr::programs

int main(int argc, char** argv) try {
  const std::string_view verb = argc == 3 ? argv[1] : "";
  if (verb == "launches") {
    urr::programs::launch_many(std::stoi(argv[2]));
  } else if (verb == "binary") {
    urr::programs::run_binary(argv[2]);
  } else if (verb == "image-kernel") {
    urr::programs::make_image_kernel(argv[2]);
  } else {
    std::fputs("usage: gpu_program launches ROUNDS | binary FILE | image-kernel FILE\n", stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_program: %s\n", error.what());
  return 1;
}
