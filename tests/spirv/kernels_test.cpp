#include "spirv/kernels.hpp"

#include <catch2/catch_get_random_seed.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <random>

#include "spirv/constants.hpp"
#include "spirv/footprint.hpp"

namespace urr::spirv {
namespace {

using Words = std::vector<std::uint32_t>;

Words compiled(const std::string& level) {
  std::ifstream file(URR_MODULE_DIR "/device_code_" + level + ".spv", std::ios::ate);
  REQUIRE(file);
  Words words(file.tellg() / 4);
  file.seekg(0).read(reinterpret_cast<char*>(words.data()), words.size() * 4);
  return words;
}

std::vector<Kernel> read(const Words& words) {
  return read_kernels(std::as_bytes(std::span(words)));
}

/// The kernel of device_code.cpp whose mangled name has this class name, and then `suffix`.
Kernel kernel(const std::string& level, const std::string& name, const std::string& suffix = "") {
  static std::map<std::string, std::vector<Kernel>> modules;
  if (!modules.contains(level)) modules[level] = read(compiled(level));
  const auto found = std::ranges::find_if(modules[level], [&](const Kernel& candidate) {
    return candidate.name.ends_with(std::to_string(name.size()) + name + suffix);
  });
  REQUIRE(found != modules[level].end());
  return *found;
}

/// One letter for each global pointer parameter: whether it is written or only read.
std::string accesses(const Kernel& described) {
  std::string letters;
  for (const Parameter& parameter : described.parameters) {
    if (parameter.kind != Parameter::Kind::global_pointer) continue;
    letters += parameter.may_write ? 'w' : 'r';
  }
  return letters;
}

bool is_rejected(const Words& words) {
  try {
    read(words);
    return false;
  } catch (const InvalidModule&) {
    return true;
  }
}

/// A kernel without parameters that calls a function twice, which calls the next twice, and so on.
Words call_tree(std::uint32_t depth, bool recursive) {
  Words words{magic_number, 0x10000, 0, 0, 0};
  const auto emit = [&](Op op, const Words& operands) {
    words.push_back((operands.size() + 1) << 16 | static_cast<std::uint32_t>(op));
    words.insert(words.end(), operands.begin(), operands.end());
  };
  constexpr std::uint32_t void_type = 1;
  constexpr std::uint32_t first = 4;
  emit(Op::memory_model, {2, 2});
  emit(Op::entry_point, {6, first, 'k'});
  emit(Op::type_void, {void_type});
  for (std::uint32_t level = 1; level <= depth; ++level) {
    const std::uint32_t id = first * level;
    emit(Op::function, {void_type, id, 0, 2});
    emit(Op::label, {id + 1});
    if (level < depth || recursive) {
      for (const std::uint32_t call : {id + 2, id + 3}) {
        emit(Op::function_call, {void_type, call, level < depth ? id + first : first});
      }
    }
    emit(Op::function_end, {});
  }
  return words;
}

TEST_CASE("a kernel whose pointers all come from arguments follows none") {
  const std::string level = GENERATE("O0", "O2");
  for (const char* name : {"Copy", "Struct", "Indexed", "Nested", "Gather", "Call", "Returned",
                           "AtomicLoad", "AtomicAdd", "Print", "Frexp", "Memcpy", "Number",
                           "Accessors", "Tile", "Stream", "Integer"}) {
    CAPTURE(level, name);
    CHECK_FALSE(kernel(level, name).may_follow_pointers);
    CHECK_FALSE(kernel(level, name).may_inspect_addresses);
  }
  CHECK_FALSE(kernel(level, "Sum", "LNS2_8strategyE4EJEEE").may_follow_pointers);
}

TEST_CASE("a pointer that comes from global memory is followed") {
  const std::string level = GENERATE("O0", "O2");
  for (const std::string name : {"Walk", "Packed", "Table", "TableInCall", "Global", "Address"}) {
    CAPTURE(level, name);
    const Kernel& found = kernel(level, name);
    CHECK(found.may_follow_pointers);
    CHECK(found.may_inspect_addresses);
    CHECK(found.may_load_unaligned_pointers == (name == "Packed"));
    CHECK(found.may_write_through_followed_pointers == (name != "Walk" && name != "Packed"));
  }
}

TEST_CASE("storing or comparing addresses inspects them without following them") {
  const std::string level = GENERATE("O0", "O2");
  const std::string name = GENERATE("Publish", "Compare");
  CHECK(kernel(level, name).may_inspect_addresses);
  CHECK_FALSE(kernel(level, name).may_follow_pointers);
}

TEST_CASE("only arguments that are stored through may be written") {
  const std::string level = GENERATE("O0", "O2");
  // Parameters come in the order in which the kernel's source first uses them.
  const std::map<std::string, std::string> expected{
      {"Copy", "wr"},      {"Gather", "wr"}, {"Call", "rw"},   {"AtomicLoad", "wr"},
      {"AtomicAdd", "wr"}, {"Print", "r"},   {"Frexp", "wwr"}, {"Memcpy", "wr"},
      {"Accessors", "wr"}, {"Tile", "rw"},   {"Walk", "rw"},   {"Table", "r"}};
  for (const auto& [name, letters] : expected) {
    CAPTURE(level, name);
    CHECK(accesses(kernel(level, name)) == letters);
  }
  CHECK_FALSE(kernel(level, "Indexed").parameters.at(1).may_write);
}

TEST_CASE("the pointers that are used inside a by-value argument are located") {
  const std::string level = GENERATE("O0", "O2");
  for (const char* name : {"Struct", "Returned"}) {
    const Parameter views = kernel(level, name).parameters.at(0);
    CHECK(views.kind == Parameter::Kind::value);
    CHECK(views.size == 24);
    CHECK(views.may_write);
    CHECK(views.used_pointers == Words{8, 16});
  }
  CHECK(kernel(level, "Memcpy").parameters.at(2).used_pointers.empty());
  CHECK(kernel(level, "Integer").parameters.at(0).used_pointers == Words{0});
}

TEST_CASE("the wrapper for a rounded range has its pointers inside a value") {
  const Kernel& wrapper = kernel("O2", "Copy", "EE");
  CHECK_FALSE(wrapper.may_follow_pointers);
  CHECK(wrapper.parameters.at(0).used_pointers.empty());
  CHECK(wrapper.parameters.at(1).used_pointers == Words{0, 8});
}

TEST_CASE("atomics, device globals, local memory and required sizes are reported") {
  CHECK(kernel("O2", "AtomicAdd").has_atomics);
  CHECK_FALSE(kernel("O2", "AtomicLoad").has_atomics);
  CHECK(kernel("O2", "Number").may_use_device_globals);
  CHECK_FALSE(kernel("O2", "Stream").may_use_device_globals);
  CHECK(kernel("O2", "Tile").parameters.at(0).kind == Parameter::Kind::local_pointer);
  CHECK(kernel("O2", "Sized").required_work_group_size == std::array<std::uint32_t, 3>{8, 4, 2});
  CHECK(kernel("O2", "Sized").required_sub_group_size == 8);
  CHECK(kernel("O2", "Copy").required_sub_group_size == 0);
}

TEST_CASE("a call into another module may do anything") {
  CHECK(kernel("O2", "Imported").may_follow_pointers);
  CHECK(kernel("O2", "Imported").may_write_through_followed_pointers);
}

TEST_CASE("recursion and exponential call trees end with the safe answer") {
  CHECK_FALSE(read(call_tree(5, false)).at(0).may_follow_pointers);
  CHECK(read(call_tree(5, true)).at(0).may_follow_pointers);
  CHECK(read(call_tree(60, false)).at(0).may_follow_pointers);
  CHECK(read(call_tree(100'000, false)).at(0).may_follow_pointers);
}

/// What a kernel writes through each of its pointers.
std::string written(const Kernel& described) {
  std::string text;
  for (const Parameter& parameter : described.parameters) {
    for (const Elements& elements : parameter.elements) {
      if (!elements.written.empty()) text += elements.written.text();
      if (elements.moves_bytes) text += "moved";
    }
  }
  return text;
}

TEST_CASE("the elements that a kernel writes get the type of what it stores") {
  const std::string level = GENERATE("O0", "O2");
  CAPTURE(level);
  for (const auto& [name, elements] :
       std::map<std::string, std::string>{{"Copy", "i32"},
                                          {"Struct", "i32"},
                                          {"Accessors", "i32"},
                                          {"Narrow", "f16"},
                                          {"Quads", "f32"},
                                          {"Fields", "{bytes[12], i32, f64}"},
                                          {"Records", "{f32[3], i32, f64}"},
                                          {"Advance", "{bytes[16], f64}"},
                                          {"Punned", "f32"},
                                          {"Arena", "bytes"},
                                          {"Pixels", "u8"},
                                          {"Shift", "moved"},
                                          {"FloatSum", "f32"}}) {
    CAPTURE(name);
    CHECK(written(kernel(level, name)) == elements);
  }
  CHECK(kernel(level, "FloatSum").has_float_atomics);
  CHECK_FALSE(kernel(level, "AtomicAdd").has_float_atomics);
  CHECK(kernel(level, "Table").other_elements.written == Layout(ElementType::i32));
}

/// The bytes that a launch of 64 work-items in groups of 16 writes, as runs such as "40+8x3/400":
/// 8 bytes from offset 40, 3 times, 400 apart. "~" marks a mere bound. Every value has `numbers`.
std::string written(const std::string& level, const std::string& name, std::array<int, 2> numbers) {
  const Words words = compiled(level);
  const Kernel facts = kernel(level, name);
  const auto formulas = find_formulas(Module(std::as_bytes(std::span(words))), facts);
  REQUIRE(formulas);
  // As the lambdas capture them.
  const struct {
    std::uint64_t out;
    std::array<int, 2> numbers;
    std::uint64_t in;
  } whole{0, numbers, 0};
  std::vector<std::span<const std::byte>> arguments;
  arguments.reserve(facts.parameters.size());
  for (std::size_t next = 0; const Parameter& parameter : facts.parameters) {
    arguments.push_back(parameter.size == 4 ? std::as_bytes(std::span(&numbers.at(next++), 1))
                                            : std::as_bytes(std::span(&whole, 1)));
  }
  std::vector<Touch> touches;
  REQUIRE(Footprint(*formulas).evaluate({arguments, {}, {64, 1, 1}, {16, 1, 1}}, touches));
  std::string text;
  for (const Touch& touch : touches) {
    const Lattice& bytes = touch.bytes;
    if (touch.mode < Use::Mode::write) continue;
    if (bytes.low < 0) return "anywhere";
    text += (bytes.is_exact ? "" : "~") + std::to_string(bytes.low) + "+" +
            std::to_string(bytes.axes[0].count);
    if (bytes.rank < 2) continue;
    text += "x" + std::to_string(bytes.axes[1].count) + "/" + std::to_string(bytes.axes[1].stride);
  }
  return text;
}

TEST_CASE("the bytes that a launch writes follow from its arguments and its range") {
  const std::string level = GENERATE("O0", "O2");
  INFO(level);
  // Unoptimised, arithmetic on a sycl::id is a loop over an array.
  CHECK(written(level, "Shifted", {10, 0}) == (level == "O2" ? "40+256" : "anywhere"));
  CHECK(written(level, "Guarded", {10, 50}) == "40+200");
  CHECK(written(level, "Guarded", {10, 0}).empty());
  CHECK(written(level, "Striding", {10, 1000}) == "40+4000");
  CHECK(written(level, "Downward", {10, 1000}) == "40+4000");
  CHECK(written(level, "Window", {10, 20}) == "40+80");
  CHECK(written(level, "Parity", {1, 0}) == "4+4x32/8");
  CHECK(written(level, "Tiles", {10, 8}) == "40+32x8/400");
  CHECK(written(level, "Tiles", {10, 7}) == "~40+28x10/400");
  CHECK(written(level, "Masked", {10, 0}) == "~40+256");
  CHECK(written(level, "Scatter", {10, 0}) == "anywhere");
}

TEST_CASE("a loop that waits for a write is told from an atomic update") {
  const std::string level = GENERATE("O0", "O2");
  const Words words = compiled(level);
  const Module module(std::as_bytes(std::span(words)));
  CHECK(find_formulas(module, kernel(level, "Spin")).value().spins);
  CHECK(!find_formulas(module, kernel(level, "AtomicAdd")).value().spins);
}

TEST_CASE("the footprints of a corrupted module are found or given up") {
  const Words whole = compiled("O2");
  const std::vector<Kernel> kernels = read(whole);
  std::mt19937 random(Catch::getSeed());
  int found = 0;
  for (int round = 0; round < 100; ++round) {
    Words words = whole;
    for (int hit = 0; hit < 20; ++hit) {
      std::uint32_t& word = words[words.size() - 1 - random() % (words.size() / 2)];
      if (word >> 16 == 0) word = word + random() % 9 - 4;
    }
    try {
      const Module module(std::as_bytes(std::span(words)));
      for (const Kernel& facts : kernels) {
        const auto formulas = find_formulas(module, facts);
        std::vector<Touch> touches;
        found += formulas && Footprint(*formulas).evaluate({{}, {}, {64, 1, 1}}, touches) ? 1 : 0;
      }
    } catch (const InvalidModule&) {
      continue;
    }
  }
  CHECK(found > 0);
}

TEST_CASE("a module in the other byte order reads the same") {
  Words words = compiled("O2");
  const std::vector<Kernel> expected = read(words);
  for (auto& word : words) word = __builtin_bswap32(word);
  CHECK(std::ranges::equal(read(words), expected, {}, accesses, accesses));
}

TEST_CASE("bytes that are not SPIR-V are rejected") {
  const Words elf{0x464c457f, 0, 0, 0, 0, 0};
  CHECK_FALSE(is_spirv({}));
  CHECK_FALSE(is_spirv(std::as_bytes(std::span(elf))));
  CHECK(is_rejected({}));
  CHECK(is_rejected(elf));
}

TEST_CASE("a cut module is rejected, unless the cut comes before its first entry point") {
  const Words whole = compiled("O2");
  for (std::size_t size = 0; size < whole.size(); size += size < 200 ? 1 : 13) {
    const Words cut(whole.begin(), whole.begin() + size);
    CAPTURE(size);
    CHECK((is_rejected(cut) || read(cut).empty()));
  }
}

TEST_CASE("a corrupted module is read or rejected") {
  const Words whole = compiled("O2");
  std::mt19937 random(Catch::getSeed());
  int rejected = 0;
  constexpr int rounds = 1000;
  for (int round = 0; round < rounds; ++round) {
    Words words = whole;
    for (int hit = 0; hit <= round % 4; ++hit) {
      std::uint32_t& word = words[random() % words.size()];
      // Small numbers are ids, and lead deeper than noise does.
      word = round % 2 == 0 ? (word & 0xffff0000) | random() % 1000 : word ^ 1U << random() % 32;
    }
    rejected += is_rejected(words) ? 1 : 0;
  }
  CHECK(rejected > 0);
  CHECK(rejected < rounds);
}

}  // namespace
}  // namespace urr::spirv
