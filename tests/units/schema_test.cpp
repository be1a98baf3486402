// The tables against the installed ur_api.h, and the encoder against flatc.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <ur_api.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "replay/launch_call.hpp"
#include "schema/decoder.hpp"
#include "schema/encoder.hpp"
#include "schema/geometry.hpp"
#include "schema/releases.hpp"
#include "support/error.hpp"
#include "support/system.hpp"

namespace urr::schema {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Keeps payloads in memory, and resolves a handle to the number after it.
struct Store final : PayloadSink, Resolver {
  void store(Bytes bytes, std::vector<Extent>& extents) override {
    extents.push_back({stream.size(), bytes.size()});
    stream.insert(stream.end(), bytes.begin(), bytes.end());
  }
  Handle resolve(HandleType, Handle recorded) override { return recorded + 1; }
  std::vector<std::byte> payload(Extents) override { return stream; }

  std::vector<std::byte> stream;
};

OwnedRecord encode(const Release& from, Function function, Arguments arguments) {
  Store store;
  Encoder encoder(store);
  Frame frame{};
  const Native call(from, function, frame);
  call.set(arguments);
  encoder.begin(function, call);
  encoder.add_outputs(call);
  REQUIRE(verify_call(encoder.buffer(), function));
  return OwnedRecord(encoder.buffer());
}

OwnedRecord launch_with_everything() {
  static constexpr std::size_t global[] = {64, 32};
  static constexpr Handle waits[] = {0x100, 0x200};
  static constexpr Handle made = 0x300;
  static constexpr ur_kernel_launch_property_t property{
      UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION, {.clusterDim = {2, 4, 8}}};
  return encode(release_named("2025.3"), Function::urEnqueueKernelLaunch,
                {{Field::hQueue, 0x10},
                 {Field::workDim, 2},
                 {Field::pGlobalWorkSize, &global},
                 {Field::numPropsInLaunchPropList, 1},
                 {Field::launchPropList, &property},
                 {Field::numEventsInWaitList, 2},
                 {Field::phEventWaitList, &waits},
                 {Field::phEvent, &made}});
}

std::string as_flatc_reads(const OwnedRecord& record) {
  std::string folder = std::filesystem::temp_directory_path() / "urr-flatc-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  const Bytes bytes = record.buffer();
  std::ofstream(folder + "/call.bin", std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::string command = format(
      "cd '{}' && '{}' --no-warnings --json --raw-binary --size-prefixed --root-type urr.calls.{} "
      "'{}/calls.fbs' -- call.bin",
      folder, URR_FLATC, record.get().table().name, URR_SCHEMA_DIR);
  CHECK(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  std::string text;
  std::ifstream json(folder + "/call.json");
  for (std::string word; json >> word;) text += word;
  std::filesystem::remove_all(folder);
  return text;
}

TEST_CASE("every function of every release encodes with null arguments, and with wild counts") {
  Store store;
  Encoder encoder(store);
  const Mapping zeros = Mapping::anonymous(1 << 20);
  for (const Release& from : api.releases) {
    for (unsigned index = 1; index < function_count; ++index) {
      const auto function = static_cast<Function>(index);
      if (!from.layout(function)) continue;
      for (const bool is_wild : {false, true}) {
        Frame frame{};
        const Native call(from, function, frame);
        for (const FieldInfo& field : call.table().fields) {
          if (is_wild && field.shape == Shape::pointer) call.set({field.name, zeros.data()});
          if (is_wild && field.is_inline() && field.type.kind == Kind::integer)
            call.set({field.name, ~0ULL});
        }
        encoder.begin(function, call);
        encoder.add_outputs(call);
        INFO(name_of(function));
        REQUIRE(peek_function(encoder.buffer()) == index);
        REQUIRE(verify_call(encoder.buffer(), function));
      }
    }
  }
}

TEST_CASE("flatc reads a record through the published schema") {
  CHECK(as_flatc_reads(launch_with_everything()) ==
        "{function:\"urEnqueueKernelLaunch\",hQueue:16,hKernel:0,workDim:2,pGlobalWorkSize:[64,32],"
        "numPropsInLaunchPropList:1,launchPropList:[{id:\"UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_"
        "DIMENSION\","
        "clusterDim:[2,4,8]}],numEventsInWaitList:2,phEventWaitList:[256,512],phEvent:[768]}");

  ur_queue_index_properties_t index{UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES, nullptr, 5};
  const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, &index, 1};
  CHECK_THAT(as_flatc_reads(encode(release_named("2025.3"), Function::urQueueCreate,
                                   {{Field::pProperties, &properties}})),
             ContainsSubstring("pNext_type:\"ur_queue_index_properties_t\",pNext:{") &&
                 ContainsSubstring("computeIndex:5},flags:1"));
}

TEST_CASE("a call is rebuilt for another release by the names of its parameters") {
  const std::size_t global = 64;
  const Handle wait = 0x100;
  const OwnedRecord older = encode(release_named("2025.2"), Function::urEnqueueKernelLaunch,
                                   {{Field::workDim, 1},
                                    {Field::pGlobalWorkSize, &global},
                                    {Field::numEventsInWaitList, 1},
                                    {Field::phEventWaitList, &wait}});
  Store store;
  const Invocation newer(release_named("2025.3"), Function::urEnqueueKernelLaunch, older.get(),
                         store);
  const auto& words = newer.frame().words;
  CHECK(*pointer_to<std::size_t>(words[4]) == 64);
  CHECK(std::tuple(words[6], words[7], words[8]) == std::tuple(0, 0, 1));
  CHECK(*pointer_to<Handle>(words[9]) == 0x101);

  const OwnedRecord richer = launch_with_everything();
  CHECK_THROWS_AS(
      Invocation(release_named("2025.2"), Function::urEnqueueKernelLaunch, richer.get(), store),
      Unsupported);
}

// Replay builds these calls by position, for speed.
TEST_CASE("every release has the parameters that set a kernel's argument in the same order") {
  const std::map<Function, std::vector<Field>> tails{
      {Function::urKernelSetArgValue, {Field::argSize, Field::pProperties, Field::pArgValue}},
      {Function::urKernelSetArgLocal, {Field::argSize, Field::pProperties}},
      {Function::urKernelSetArgPointer, {Field::pProperties, Field::pArgValue}},
      {Function::urKernelSetArgMemObj, {Field::pProperties, Field::hArgValue}},
      {Function::urKernelSetArgSampler, {Field::pProperties, Field::hArgValue}}};
  for (const Release& release : api.releases) {
    for (const auto& [function, tail] : tails) {
      if (!release.layout(function)) continue;
      Frame frame{{1, 2, 3, 4, 5}};
      const Native call(release, function, frame);
      CHECK(call.get(Field::hKernel) == 1);
      CHECK(call.get(Field::argIndex) == 2);
      for (std::size_t at = 0; at < tail.size(); ++at) CHECK(call.get(tail[at]) == at + 3);
    }
  }
}

TEST_CASE("a launch's properties take each release's form, and lose nothing") {
  static constexpr ur_kernel_launch_property_t list[]{
      {UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION, {.clusterDim = {2, 4, 8}}},
      {UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY, {.workgroup_mem_size = 4096}},
      {UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, {.cooperative = 1}}};
  const LaunchProperties expected{true, false, {{2, 4, 8}}, 4096};
  OwnedRecord launch =
      encode(release_named("2025.3"), Function::urEnqueueKernelLaunch,
             {{Field::numPropsInLaunchPropList, 3}, {Field::launchPropList, &list}});
  for (const auto& [name, form] : {std::pair("2026.2", Function::urEnqueueKernelLaunchWithArgsExp),
                                   std::pair("2025.1", Function::urEnqueueKernelLaunchCustomExp),
                                   std::pair("2026.0", Function::urEnqueueKernelLaunch),
                                   std::pair("2025.3", Function::urEnqueueKernelLaunch)}) {
    INFO(name);
    REQUIRE(replay::launch_function(release_named(name), launch.get()) == form);
    Store store;
    Invocation call(release_named(name), form, launch.get(), store,
                    replay::without_arguments_and_properties());
    replay::add_properties(call, properties_of(launch.get()));
    Encoder encoder(store);
    encoder.begin(form, call);
    launch = OwnedRecord(encoder.buffer());
    CHECK(properties_of(launch.get()) == expected);
  }
}

TEST_CASE("an enumerator that releases number differently is converted by name") {
  const Type stype = type_of(Enum::structure_type);
  CHECK(release_named("2025.2").to_native(stype, UR_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES) == 28);
  CHECK(release_named("2025.2").from_native(stype, 28) ==
        UR_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES);
  CHECK_THROWS_AS(release_named("2025.2").to_native(stype, UR_STRUCTURE_TYPE_USM_POOL_BUFFER_DESC),
                  Unsupported);
}

TEST_CASE("no address from a trace reaches a rebuilt call") {
  const ur_buffer_properties_t properties{UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, nullptr,
                                          pointer_to(0x1234)};
  const OwnedRecord record = encode(release_named("2025.3"), Function::urMemBufferCreate,
                                    {{Field::pProperties, &properties}});
  CHECK(record.get().child(Field::pProperties).get(Field::pHost) == 0x1234);
  Store store;
  const Invocation call(release_named("2025.3"), Function::urMemBufferCreate, record.get(), store);
  CHECK(pointer_to<ur_buffer_properties_t>(call.get(Field::pProperties))->pHost == nullptr);
}

TEST_CASE("a chain that loops, or has an unknown link, is recorded and then refused") {
  ur_base_properties_t link{static_cast<ur_structure_type_t>(0x7777), nullptr};
  link.pNext = &link;
  const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, &link, 0};
  const OwnedRecord record =
      encode(release_named("2025.3"), Function::urQueueCreate, {{Field::pProperties, &properties}});
  CHECK(record.get().child(Field::pProperties).child(Field::pNext).get(Field::stype) == 0x7777);
  Store store;
  CHECK_THROWS_AS(Invocation(release_named("2025.3"), Function::urQueueCreate, record.get(), store),
                  Unsupported);
}

TEST_CASE("a garbled record is refused, or else is safe to rebuild") {
  const OwnedRecord record = launch_with_everything();
  std::minstd_rand random(1);
  int refused = 0;
  for (int round = 0; round < 20000; ++round) {
    std::vector<std::byte> bytes(record.buffer().begin(), record.buffer().end());
    bytes[4 + random() % (bytes.size() - 4)] =
        static_cast<std::byte>(random() % 2 == 0 ? random() : random() % 64);
    const unsigned function = peek_function(bytes);
    Store store;
    try {
      if (function == 0 || function == function_count ||
          !verify_call(bytes, static_cast<Function>(function))) {
        throw Error("malformed");
      }
      const Invocation call(release_named("2025.3"), static_cast<Function>(function),
                            Record::from_buffer(bytes), store);
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 2000);
  CHECK(refused < 18000);
}

TEST_CASE("a box covers its rows and leaves out the padding") {
  const Box box{
      .start = 100, .width = 4, .height = 2, .depth = 2, .row_pitch = 10, .slice_pitch = 50};
  CHECK(box.ranges() ==
        (Ranges(Range{100, 104}) | Range{110, 114} | Range{150, 154} | Range{160, 164}));
  CHECK(Box{0, 4, 3, 2, 4, 12}.ranges() == Ranges(Range{0, 24}));
  CHECK_THROWS_AS((Box{1, 4, ~0ULL, 1, 8, 0}.ranges()), Unsupported);
}

}  // namespace
}  // namespace urr::schema
