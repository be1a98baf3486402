// Each shortcut gives what the plain way gives. CTest runs these with the paths off and forced too.
#include "support/fast_paths.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <random>
#include <set>

#include "capture/entry_slot.hpp"
#include "capture/layer/call_clock.hpp"
#include "capture/layer/pending.hpp"
#include "schema/api.hpp"
#include "support/address_index.hpp"
#include "support/system.hpp"
#include "trace/data_packer.hpp"
#include "trace/hash.hpp"

namespace urr {
namespace {

TEST_CASE("a later part of URR_FAST_PATHS wins, and a wrong one is named") {
  using enum FastPathUse;
  CHECK(fast_path_use(FastPath::pages, "") == where_it_pays);
  CHECK(fast_path_use(FastPath::pages, "threads=off") == where_it_pays);
  CHECK(fast_path_use(FastPath::pages, "off,threads=all") == off);
  CHECK(fast_path_use(FastPath::threads, "off,threads=all") == all);
  CHECK(fast_path_use(FastPath::device_hash, "all,device-hash=off") == off);
  for (const std::string wrong : {"on", "thread=off", "threads", "threads="}) {
    CHECK_THROWS_WITH(fast_path_use(FastPath::pages, "off," + wrong),
                      Catch::Matchers::ContainsSubstring('"' + wrong + '"'));
  }
}

TEST_CASE("workers do each task once, and pass an error on") {
  Workers workers;
  for (const std::size_t count : {0, 1, 2, 1000}) {
    std::vector<int> done(count);
    workers.for_each(count, [&](std::size_t task) { ++done[task]; });
    CHECK(done == std::vector<int>(count, 1));
  }
  const auto fail = [](std::size_t task) {
    if (task == 7) throw Error("task {}", task);
  };
  CHECK_THROWS_WITH(workers.for_each(20, fail), "task 7");
  CHECK_NOTHROW(workers.for_each(7, fail));
}

TEST_CASE("the hash is XXH3-128 with any vector code") {
  std::vector<std::uint8_t> bytes(100'003);
  for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = at * at % 251;
  const trace::Hash hash = trace::hash(bytes.data(), bytes.size(), 5);
  CHECK(hash.high == 0x0e22f463a7ce7727U);
  CHECK(hash.low == 0x69370b568e87ec53U);
}

TEST_CASE("a scan finds a pointer wherever it lies") {
  constexpr Address first = 0x7f0000001000;
  AddressIndex<int> index;
  index.insert({first, first + 64}, 1);
  for (const std::size_t skew : {0, 3}) {
    std::vector<std::byte> bytes(skew + 2000);
    std::size_t missed = 0;
    for (std::size_t at = skew; at + 8 <= bytes.size(); at += 8) {
      std::vector<std::size_t> found;
      store(&bytes[at], first + at % 65);
      index.scan(bytes, skew, 8,
                 [&](std::size_t offset, Address, auto&) { found.push_back(offset); });
      missed += found == std::vector{at} ? 0 : 1;
      store(&bytes[at], at % 3 == 0 ? first - 1 : first + 65);
    }
    CHECK(missed == 0);
  }
}

TEST_CASE("a table finds each of its fields by name, and no other") {
  using namespace schema;
  std::vector<const TableInfo*> tables;
  tables.reserve(api.functions.size() + api.structs.size());
  for (const FunctionInfo& function : api.functions) tables.push_back(&function.table);
  for (const TableInfo& table : api.structs) tables.push_back(&table);
  std::size_t wrong = 0;
  for (const TableInfo* table : tables) {
    std::vector<const FieldInfo*> expected(api.field_names.size());
    for (const FieldInfo& field : table->fields) expected[static_cast<int>(field.name)] = &field;
    for (std::size_t name = 0; name < expected.size(); ++name) {
      wrong += table->find(static_cast<Field>(name)) == expected[name] ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("packed frames come out whole and in order, and a failed write is thrown") {
  std::vector<std::byte> sent(100'000);
  std::mt19937 random(1);
  for (std::byte& byte : sent) byte = static_cast<std::byte>(random());
  std::vector<std::byte> received;
  bool is_right = true;
  trace::DataPacker packer(1000, [&](const trace::FrameHeader& header, Bytes stored) {
    if (received.size() >= sent.size()) throw Error("the disk is full");
    is_right = is_right && header.first == received.size() &&
               header.checksum == header.right_checksum(stored);
    received.insert(received.end(), stored.begin(), stored.end());
  });
  for (Bytes rest = sent; !rest.empty();) {
    const std::size_t size = std::min<std::size_t>(rest.size(), random() % 3000);
    packer.add(rest.first(size));
    rest = rest.subspan(size);
    if (size % 10 == 0) packer.flush();
  }
  packer.flush();
  CHECK(is_right);
  CHECK((received == sent));
  CHECK_THROWS_WITH((packer.add(sent), packer.flush()), "the disk is full");
}

TEST_CASE("pending commands behave as a sorted set") {
  struct Command {
    CallId call;
  };
  capture::Pending<Command> pending;
  std::set<CallId> model;
  std::mt19937 random(2);
  for (std::uint64_t step = 20; step < 3000; ++step) {
    const CallId call{step - random() % 20};
    if (random() % 2 == 0) {
      if (model.insert(call).second) pending.add({call});
    } else {
      const CallId from = random() % 8 == 0 ? CallId::none : call;
      std::vector<Command> taken;
      pending.take(from, call, taken);
      const auto [begin, end] = std::pair(model.lower_bound(from), model.upper_bound(call));
      REQUIRE(std::ranges::equal(taken, std::ranges::subrange(begin, end), {}, &Command::call));
      model.erase(begin, end);
    }
    REQUIRE(pending.size() == model.size());
    REQUIRE(std::ranges::equal(pending.all(), model, {}, &Command::call));
    REQUIRE((pending.find(call) != nullptr) == model.contains(call));
    REQUIRE((model.empty() || pending.back().call == *model.rbegin()));
  }
}

TEST_CASE("a slot shows a call until it is cleared, and refuses one that is too large") {
  capture::EntrySlot slot{};
  std::vector<std::byte> seen;
  CHECK_FALSE(slot.show({5, 6, 7}, std::vector<std::byte>(sizeof slot)));
  CHECK_FALSE(slot.read(seen));
  const std::vector record(64, std::byte{9});
  REQUIRE(slot.show({5, 6, 7}, record));
  const auto entry = slot.read(seen).value_or(capture::EntrySlot::Entry{});
  CHECK(std::tuple(entry.time, entry.ring_position, entry.thread) == std::tuple(5, 6, 7));
  CHECK((seen == record));
  slot.clear();
  CHECK_FALSE(slot.read(seen));
}

TEST_CASE("the clock of calls keeps to the real one, and never repeats") {
  constexpr std::uint64_t tolerance = 1000;
  capture::CallClock clock;
  std::uint64_t last = 0;
  std::size_t wrong = 0;
  for (int reading = 0; reading < 300'000; ++reading) {
    const std::uint64_t before = now();
    const std::uint64_t time = clock.read();
    wrong += time > last && time + tolerance >= before && time <= now() + tolerance ? 0 : 1;
    last = time;
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace urr
