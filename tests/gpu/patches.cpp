// Makes small changes to memory that is large enough to be hashed on the device.
//
//   patches usm|buffer   numbers 40 chunks and a bit, and then adds to eight parts of them in turn
//   patches pointers     likewise, to what a table of pointers in such memory points to
//   patches nan OFFSET   uploads floats with a NaN at that byte, and then halves a few others
#include <bit>
#include <cmath>

#include "tests/programs/bare/session.hpp"

namespace urr::programs {
namespace {

constexpr unsigned char floats_module[] = {
#include "patches.spv.inc"
};

constexpr std::size_t chunk_words = 16 << 10;
constexpr std::size_t all_words = 40 * chunk_words + 100;
constexpr std::size_t patch_words = 1000;
constexpr std::size_t patches = 8;

/// The last reaches past the last whole chunk, and the second lies in two.
std::size_t start_of(std::size_t patch) {
  if (patch == patches - 1) return all_words - patch_words;
  return patch * 5 * chunk_words - (patch == 1 ? patch_words / 2 : 0);
}

template <typename Memory>
void patch(const Session& session, const Memory& memory) {
  session.run("iota", all_words, memory, Word{0});
  const Kernel add = session.make_kernel("add");
  set_arguments(add, memory, Word{7});
  for (std::size_t index = 0; index < patches; ++index) {
    const std::size_t start = start_of(index);
    check(urEnqueueKernelLaunch(session.queue, add, 1, &start, &patch_words, nullptr, 0, nullptr, 0,
                                nullptr, nullptr));
  }
}

void patch_usm(const Session& session) {
  const Usm words = session.allocate(UR_USM_TYPE_DEVICE, all_words);
  patch(session, words);
  // A copy's output starts between two words of the hash.
  check(urEnqueueUSMMemcpy(session.queue, true, reinterpret_cast<char*>(&words[chunk_words]) + 1,
                           &words[20 * chunk_words], 5 * chunk_words, 0, nullptr, nullptr));
  expect_each(session.read(words.first(8)), [](Word index) { return index + 7; });
}

void patch_buffer(const Session& session) {
  const Mem buffer = session.make_buffer(all_words);
  patch(session, buffer);
  expect_each(session.read(buffer, 8), [](Word index) { return index + 7; });
  const auto references = query<std::uint32_t>(urMemGetInfo, buffer, UR_MEM_INFO_REFERENCE_COUNT);
  std::printf("%u references\n", references);
}

void patch_through_pointers(const Session& session) {
  const Usm words = session.allocate(UR_USM_TYPE_DEVICE, all_words);
  session.run("iota", all_words, words, Word{0});
  std::vector<Word*> table(patches);
  for (std::size_t index = 0; index < patches; ++index) table[index] = &words[start_of(index)];
  Word* place = &words[2 * chunk_words - 4];
  copy(session.queue, place, reinterpret_cast<Word*>(table.data()), 2 * patches);
  for (int round = 0; round < 4; ++round) session.run("add_through", patches, place, Word{1});
  expect_all(session.read(words.first(1)), 4);
}

void keep_nan(const Session& session, std::size_t offset) {
  const Program program = session.make_program(floats_module);
  check(urProgramBuild(session.context, program, ""));
  const Usm floats = session.allocate(UR_USM_TYPE_DEVICE, all_words);
  Words given(all_words, std::bit_cast<Word>(2.0F));
  given.at(offset / sizeof(Word)) = std::bit_cast<Word>(NAN);
  copy(session.queue, floats.data(), given.data(), all_words);
  const Kernel halve = session.make_kernel("halve", program);
  set_arguments(halve, floats);
  launch(session.queue, halve, 8);
  expect_all(session.read(floats.first(8)), std::bit_cast<Word>(1.0F));
}

}  // namespace
}  // namespace urr::programs

int main(int argc, char** argv) try {
  using namespace urr::programs;
  const std::string_view verb = argc > 1 ? argv[1] : "";
  if (verb == "usm" && argc == 2) {
    patch_usm(Session());
  } else if (verb == "buffer" && argc == 2) {
    patch_buffer(Session());
  } else if (verb == "pointers" && argc == 2) {
    patch_through_pointers(Session());
  } else if (verb == "nan" && argc == 3) {
    keep_nan(Session(), std::stoul(argv[2]));
  } else {
    std::fputs("usage: patches usm | buffer | pointers | nan OFFSET\n", stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "patches: %s\n", error.what());
  return 1;
}
