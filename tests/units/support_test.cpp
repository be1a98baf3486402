#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bitset>
#include <cstring>
#include <optional>
#include <random>
#include <thread>

#include "capture/ring.hpp"
#include "support/claims.hpp"
#include "support/shadow.hpp"
#include "support/text.hpp"

namespace urr {
namespace {

using Bits = std::bitset<64>;

Ranges ranges_of(Bits bits) {
  Ranges ranges;
  for (std::uint64_t bit = 0; bit < bits.size(); ++bit) {
    if (bits[bit]) ranges.append({bit, bit + 1});
  }
  return ranges;
}

TEST_CASE("ranges behave as sets") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Bits dense = random();
    const Bits left = dense | Bits(random());
    const Bits right = round % 2 == 0 ? random() : ~0ULL >> random() % 64;
    REQUIRE((ranges_of(left) | ranges_of(right)) == ranges_of(left | right));
    REQUIRE((ranges_of(left) & ranges_of(right)) == ranges_of(left & right));
    REQUIRE((ranges_of(left) - ranges_of(right)) == ranges_of(left & ~right));
    REQUIRE((ranges_of(right) - ranges_of(left)).bytes() == (right & ~left).count());
  }
}

TEST_CASE("a later claim takes over only the bytes that it covers") {
  Claims claims;
  claims.claim(Range{10, 50}, CallId{1});
  claims.claim(Range{20, 30}, CallId{2});
  CHECK(claims.holders(Range{0, 25}).at(CallId{2}) == Ranges(Range{20, 25}));
  CHECK(claims.release(Range{10, 50}, CallId{1}) == (Ranges(Range{10, 20}) | Range{30, 50}));
  CHECK(claims.claimed(Range{0, 100}) == Ranges(Range{20, 30}));
}

TEST_CASE("a shadow finds every write, with page tracking and without") {
  const bool tracks = GENERATE(false, true);
  const auto tracker = tracks ? PageTracker::create() : nullptr;
  if (tracks && !tracker) SKIP("this kernel offers no page tracking");
  const Mapping mapping = Mapping::anonymous(2048 * page_size);
  const std::span memory(mapping.data() + 100, mapping.size() - 200);
  Shadow shadow(memory, std::byte{0}, tracker.get());
  const auto catch_up = [&](const Ranges& within) {
    const Ranges found = shadow.take_differences(within);
    for (const Range block : found)
      std::memcpy(shadow.copy() + block.begin, &memory[block.begin], block.size());
    return found;
  };
  CHECK(catch_up(shadow.whole()).empty());

  // Both partial pages, more separate pages than one scan returns, and a write by the kernel.
  memory.front() = memory.back() = std::byte{1};
  for (std::size_t page = 1; page < 2000; page += 2) memory[page * page_size] = std::byte{2};
  const Descriptor noise(open("/dev/urandom", O_RDONLY));
  REQUIRE(read(noise.get(), &memory[2020 * page_size], 64) == 64);
  // A search of half a page must not forget the other half.
  memory[page_size + 2000] = std::byte{3};
  CHECK(catch_up(Range{page_size, page_size + 1000}).bytes() == 256);
  CHECK(catch_up(shadow.whole()).bytes() < 1010 * 256);
  CHECK(std::memcmp(shadow.copy(), memory.data(), memory.size()) == 0);

  shadow.copy()[9 * page_size] = std::byte{4};
  shadow.suspect(Range{9 * page_size, 10 * page_size});
  CHECK(catch_up(shadow.whole()) == Ranges(Range{9 * page_size, 9 * page_size + 256}));
}

TEST_CASE("unmapped and guarded memory is not readable") {
  const Mapping mapping = Mapping::anonymous(3 * page_size);
  const Address start = address_of(mapping.data());
  CHECK(is_readable(start, mapping.size()));
  mprotect(mapping.data() + 2 * page_size, page_size, PROT_NONE);
  CHECK(is_readable(start + 1, 2 * page_size - 1));
  CHECK_FALSE(is_readable(start + 1, 2 * page_size));
  CHECK_FALSE(is_readable(8, 8));
  CHECK_FALSE(is_readable(start, ~0ULL));
}

TEST_CASE("names are demangled, and text cannot steer a terminal") {
  CHECK(demangle("_ZTSN4sycl3_V16detail7WrapperI4BlurEE") == "sycl::detail::Wrapper<Blur>");
  CHECK(demangle("saxpy") == "saxpy");
  CHECK(demangle("_Zbroken") == "_Zbroken");
  CHECK(printable("café\x1b[2J\n\xff\xc2\x9b") == "café\\x1b[2J\\x0a\\xff\\xc2\\x9b");
}

TEST_CASE("the ring delivers more than it holds, in order, and lets go when its reader does") {
  std::optional<capture::RingReader> reader(std::in_place, capture::Settings{});
  capture::RingWriter writer(reader->descriptor());
  std::vector<std::byte> sent(30 << 20);
  for (std::size_t at = 0; at < sent.size(); at += 1021)
    sent[at] = static_cast<std::byte>(at / 1021);

  std::vector<std::byte> received(sent.size());
  {
    const std::jthread program(
        [&] { writer.write({Bytes(sent).first(3), Bytes(sent).subspan(3)}); });
    for (std::span rest(received); !rest.empty(); rest = rest.subspan(reader->read(rest))) {
      // A call that another thread begins now must not seem to need a write that may never end.
      if (rest.size() > 10 << 20) CHECK(writer.position() == 0);
      reader->wait(std::chrono::milliseconds(1));
    }
  }
  CHECK(std::memcmp(received.data(), sent.data(), sent.size()) == 0);
  CHECK(writer.position() == sent.size());
  reader.reset();
  CHECK_FALSE(writer.write({sent}));
}

}  // namespace
}  // namespace urr
