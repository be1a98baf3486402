// The ways to make a program, and programs on several contexts and devices.
#include <algorithm>
#include <array>
#include <string>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

constexpr unsigned char caller_spirv[] = {
#include "caller.spv.inc"
};
constexpr unsigned char callee_spirv[] = {
#include "callee.spv.inc"
};
constexpr unsigned char constants_spirv[] = {
#include "constants.spv.inc"
};
constexpr unsigned char variable_spirv[] = {
#include "variable.spv.inc"
};

template <typename... Arguments>
Words results_of(const Session& session, ur_program_handle_t program, const char* name,
                 std::size_t words, const Arguments&... arguments) {
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, words);
  const Kernel kernel = session.make_kernel(name, program);
  set_arguments(kernel, data, arguments...);
  launch(session.queue, kernel, words);
  return session.read(data);
}

void expect_cubes(const Session& session, ur_program_handle_t program) {
  expect_each(results_of(session, program, "cubes", count), [](Word i) { return i * i * i; });
}

URR_CASE(compile_and_link, match) {
  const Session session;
  Program linked;
  {
    const std::array parts{session.make_program(caller_spirv), session.make_program(callee_spirv)};
    for (const Program& part : parts)
      check(urProgramCompile(session.context, part, "-cl-std=CL2.0"));
    const std::array<ur_program_handle_t, 2> list{parts[0], parts[1]};
    check(urProgramLink(session.context, list.size(), list.data(), nullptr, linked.out()));
  }
  expect_cubes(session, linked);
}

/// As SYCL does it: the form that takes devices first, and the plain one where that is missing.
URR_CASE(build_for_devices_or_fall_back, match) {
  const Session session;
  ur_device_handle_t device = session.device;
  const auto lacks = [](ur_result_t result) {
    if (result != UR_RESULT_ERROR_UNSUPPORTED_FEATURE) check(result);
    return result != UR_RESULT_SUCCESS;
  };
  const Program whole = session.make_program(words_spirv());
  if (lacks(urProgramBuildExp(whole, 1, &device, ""))) {
    check(urProgramBuild(session.context, whole, ""));
  }
  expect_each(results_of(session, whole, "iota", count, 1), [](Word i) { return i + 1; });

  const std::array parts{session.make_program(caller_spirv), session.make_program(callee_spirv)};
  for (const Program& part : parts) {
    if (lacks(urProgramCompileExp(part, 1, &device, ""))) {
      check(urProgramCompile(session.context, part, ""));
    }
  }
  const std::array<ur_program_handle_t, 2> list{parts[0], parts[1]};
  Program linked;
  if (lacks(urProgramLinkExp(session.context, 1, &device, 2, list.data(), "", linked.out()))) {
    check(urProgramLink(session.context, 2, list.data(), "", linked.out()));
  }
  expect_cubes(session, linked);
}

URR_CASE(failed_build, match) {
  const Session session;
  const Program incomplete = session.make_program(caller_spirv);
  expect(urProgramBuild(session.context, incomplete, nullptr) != UR_RESULT_SUCCESS);
  std::size_t size = 0;
  check(urProgramGetBuildInfo(incomplete, session.device, UR_PROGRAM_BUILD_INFO_LOG, 0, nullptr,
                              &size));
  std::string log(size, '\0');
  check(urProgramGetBuildInfo(incomplete, session.device, UR_PROGRAM_BUILD_INFO_LOG, size,
                              log.data(), nullptr));
  do_ordinary_work(session);
}

URR_CASE(specialisation_constants, match) {
  const Session session;
  for (const Word slope : {0, 3, 5}) {
    const Program program = session.make_program(constants_spirv);
    std::uint64_t intercept = std::uint64_t{slope + 10} << 32;
    const std::array<ur_specialization_constant_info_t, 2> constants{
        {{1, sizeof slope, &slope}, {7, sizeof intercept, &intercept}}};
    if (slope != 0) check(urProgramSetSpecializationConstants(program, 2, constants.data()));
    intercept = 0;
    check(urProgramBuild(session.context, program, nullptr));
    expect_each(results_of(session, program, "line", count),
                [&](Word i) { return slope == 0 ? 2 * i + 1 : slope * i + slope + 10; });
  }
}

URR_CASE(program_metadata_and_options, match) {
  const Session session;
  std::array<Word, 5> payload{96, 0, 1, 2, 3};
  std::string text = "text";
  const std::array<ur_program_metadata_t, 4> metadata{{
      {"narrow", UR_PROGRAM_METADATA_TYPE_UINT32, 4, {.data32 = 32}},
      {"wide", UR_PROGRAM_METADATA_TYPE_UINT64, 8, {.data64 = 1ULL << 40}},
      {"bytes", UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY, sizeof payload, {.pData = payload.data()}},
      {"string", UR_PROGRAM_METADATA_TYPE_STRING, text.size(), {.pString = text.data()}},
  }};
  const ur_program_properties_t properties{UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, nullptr,
                                           metadata.size(), metadata.data()};
  std::vector<unsigned char> spirv(words_spirv().begin(), words_spirv().end());
  Program program;
  check(urProgramCreateWithIL(session.context, spirv.data(), spirv.size(), &properties,
                              program.out()));
  std::ranges::fill(spirv, 0);
  const char* option = nullptr;
  check(urPlatformGetBackendOption(session.platform, "-O0", &option));
  check(urProgramBuild(session.context, program, option));

  // A kernel keeps its program alive.
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel iota = session.make_kernel("iota", program);
  program.reset();
  set_arguments(iota, data, 8);
  launch(session.queue, iota, count);
  expect_each(session.read(data), [](Word i) { return i + 8; });
}

URR_CASE(native_binary, match) {
  const Session session;
  auto size = query<std::size_t>(urProgramGetInfo, session.program, UR_PROGRAM_INFO_BINARY_SIZES);
  std::vector<std::uint8_t> binary(size);
  std::array<std::uint8_t*, 1> targets{binary.data()};
  check(urProgramGetInfo(session.program, UR_PROGRAM_INFO_BINARIES, sizeof targets, targets.data(),
                         nullptr));

  ur_device_handle_t device = session.device;
  const std::uint8_t* source = binary.data();
  Program program;
  check(urProgramCreateWithBinary(session.context, 1, &device, &size, &source, nullptr,
                                  program.out()));
  check(urProgramBuild(session.context, program, nullptr));
  expect_each(results_of(session, program, "iota", count, 6), [](Word i) { return i + 6; });
}

Program build_with_variable(const Session& session) {
  Program program = session.make_program(variable_spirv);
  check(urProgramBuild(session.context, program, "-cl-std=CL2.0"));
  return program;
}

URR_CASE(program_variable_persists, match) {
  const Session session;
  const Program first = build_with_variable(session);
  const Program second = build_with_variable(session);
  expect_each(results_of(session, first, "accumulate", 4), [](Word i) { return i + 11; });
  expect_each(results_of(session, first, "accumulate", 4), [](Word i) { return i + 21; });
  expect_each(results_of(session, second, "accumulate", 4), [](Word i) { return i + 11; });
}

URR_CASE(program_variable_by_name, match) {
  const Session session;
  const Program program = build_with_variable(session);
  Words words{100, 200};
  check(urEnqueueDeviceGlobalVariableWrite(session.queue, program, "totals", false, 8, 4,
                                           words.data(), 0, nullptr, nullptr));
  expect(results_of(session, program, "accumulate", 4) == Words{11, 110, 210, 14});
  check(urEnqueueDeviceGlobalVariableRead(session.queue, program, "totals", true, 8, 8,
                                          words.data(), 0, nullptr, nullptr));
  expect_each(words, [](Word i) { return i == 0 ? 210 : 14; });
}

URR_CASE(program_variable_by_address, match) {
  const Session session;
  const Program program = build_with_variable(session);
  std::size_t size = 0;
  void* address = nullptr;
  check(urProgramGetGlobalVariablePointer(session.device, program, "totals", &size, &address));
  expect_value(size, 4 * sizeof(Word));
  const Words words = counting(4, 100);
  copy(session.queue, static_cast<Word*>(address), words.data(), words.size());
  expect_each(results_of(session, program, "accumulate", 4), [](Word i) { return i + 110; });
  expect_each(session.read({static_cast<Word*>(address), 4}), [](Word i) { return i + 110; });
}

/// Passes data from one workspace to the other through the host.
void relay(const Workspace& first, const Workspace& second) {
  const Usm there = first.allocate(UR_USM_TYPE_SHARED, count);
  const Usm here = second.allocate(UR_USM_TYPE_DEVICE, count);
  first.run("iota", count, there, 1);
  first.finish();
  // To the second context, the first one's shared memory is ordinary host memory.
  copy(second.queue, here.data(), there.data(), count);
  second.run("twice", count, here);
  copy(second.queue, there.data(), here.data(), count);
  second.finish();
  first.run("add", count, there, 1);
  first.finish();
  expect_each(there, [](Word i) { return 2 * i + 3; });
}

URR_CASE(two_contexts, match) {
  const Runtime runtime;
  relay(Workspace({runtime.device}), Workspace({runtime.device}));
}

URR_CASE(loader_started_twice, match) {
  const Session outer;
  do_ordinary_work(Session());
  do_ordinary_work(outer);
}

std::array<Device, 2> split(ur_device_handle_t device) {
  require_feature(
      query<Word>(urDeviceGetInfo, device, UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES) > 1,
      "sub-devices");
  const ur_device_partition_property_t one_unit{UR_DEVICE_PARTITION_EQUALLY, {.equally = 1}};
  const ur_device_partition_properties_t properties{UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES,
                                                    nullptr, &one_unit, 1};
  std::uint32_t made = 0;
  check(urDevicePartition(device, &properties, 0, nullptr, &made));
  std::vector<ur_device_handle_t> handles(made);
  check(urDevicePartition(device, &properties, made, handles.data(), nullptr));
  std::array<Device, 2> parts;
  for (std::size_t i = 0; i < parts.size(); ++i) *parts[i].out() = handles.at(i);
  for (std::size_t i = parts.size(); i < handles.size(); ++i) check(urDeviceRelease(handles[i]));
  return parts;
}

URR_CASE(sub_devices_in_two_contexts, match) {
  const Runtime runtime;
  const auto parts = split(runtime.device);
  relay(Workspace({parts[0]}), Workspace({parts[1]}));
}

URR_CASE(sub_devices_in_one_context, match) {
  const Runtime runtime;
  const auto parts = split(runtime.device);
  const Workspace both({parts[0], parts[1]});
  Queue second;
  check(urQueueCreate(both.context, parts[1], nullptr, second.out()));
  const Mem buffer = both.make_buffer(count);
  const Usm host = both.allocate(UR_USM_TYPE_HOST, count);
  std::ranges::fill(host, 1);
  const Kernel iota = both.make_kernel("iota");
  const Kernel blend = both.make_kernel("blend");
  set_arguments(iota, buffer, 0);
  set_arguments(blend, host, buffer, 0);
  Event counted;
  launch(both.queue, iota, count, {}, counted.out());
  check(urQueueFlush(both.queue));
  launch(second, blend, count, {counted});
  check(urQueueFinish(second));
  expect_each(host, [](Word i) { return 31 + i; });
}

}  // namespace
}  // namespace urr::programs
