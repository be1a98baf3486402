// Programs, kernels and launches.
#include <algorithm>
#include <array>

#include "tests/adapters/fixture.hpp"

using namespace urr::adapters;
using namespace urr::adapters::testing;
using Size3 = std::array<size_t, 3>;

TEST_CASE_METHOD(Fixture,
                 "urKernelCreate refuses null arguments, unknown names and unbuilt programs") {
  auto* program = make_program("kernels");
  ur_kernel_handle_t kernel = nullptr;
  CHECK(urKernelCreate(program, "add", &kernel) == UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE);
  program = get<ur_program_handle_t>(urKernelGetInfo, make_kernel("add"), UR_KERNEL_INFO_PROGRAM);
  CHECK(urKernelCreate(nullptr, "add", &kernel) == UR_RESULT_ERROR_INVALID_NULL_HANDLE);
  CHECK(urKernelCreate(program, nullptr, &kernel) == UR_RESULT_ERROR_INVALID_NULL_POINTER);
  CHECK(urKernelCreate(program, "add", nullptr) == UR_RESULT_ERROR_INVALID_NULL_POINTER);
  CHECK(urKernelCreate(program, "absent", &kernel) == UR_RESULT_ERROR_INVALID_KERNEL_NAME);
  CHECK(last_error().find("absent") != std::string::npos);
  CHECK(get<size_t>(urProgramGetInfo, program, UR_PROGRAM_INFO_NUM_KERNELS) == 8);
}

TEST_CASE_METHOD(Fixture,
                 "built kernels, and compiled and linked ones, run on each device of a context") {
  auto* platform = get<ur_platform_handle_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_PLATFORM);
  std::vector<ur_device_handle_t> devices(2);
  uint32_t count = 0;
  ok(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, devices.data(), &count));
  if (count < 2) devices = two_sub_devices();
  if (devices.empty()) devices = {device};
  if (devices.size() == 1) WARN("this machine has one device, which cannot be partitioned");
  use_devices(devices);

  const std::array objects{make_program("caller"), make_program("callee")};
  for (auto* object : objects) ok(urProgramCompile(context, object, ""));
  ur_program_handle_t linked = nullptr;
  ok(urProgramLink(context, 2, objects.data(), "", &linked));
  auto* triple = make_kernel(own(linked, urProgramRelease), "call_triple");
  auto* add = bind(make_kernel("add"), nullptr, 1);

  auto* buffer = make_buffer({1, 2});
  ok(urKernelSetArgMemObj(triple, 0, nullptr, buffer));
  ok(urKernelSetArgMemObj(add, 0, nullptr, buffer));
  Ints expected{1, 2};
  for (auto* each : devices) {
    auto* on = make_queue(0, each);
    launch(on, add, 2);
    launch(on, triple, 2);
    ok(urQueueFinish(on));
    for (int& value : expected) value = (value + 1) * 3;
    CHECK(read(buffer) == expected);
  }
}

// SYCL does this on every backend but OpenCL, and a trace of it may replay on any.
TEST_CASE_METHOD(Fixture, "a sub-device works in its parent's context") {
  for (auto* part : two_sub_devices()) {
    auto* program = make_program("images");
    ok(urProgramBuildExp(program, 1, &part, ""));
    auto* kernel = make_kernel(program, "beside_images");
    CHECK(get<size_t>(urKernelGetGroupInfo, kernel, part, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE) >
          0);
    queue = make_queue(0, part);
    CHECK(get<ur_device_handle_t>(urQueueGetInfo, queue, UR_QUEUE_INFO_DEVICE) == part);
    CHECK(run_for_int(kernel) == 5);
    void* memory = nullptr;
    ok(urUSMDeviceAlloc(context, part, nullptr, nullptr, 4, &memory));
    ok(urUSMFree(context, memory));
  }
}

TEST_CASE_METHOD(Fixture, "a program builds with the options that SYCL gives any backend") {
  for (const char* options :
       {"-ze-opt-level=2 -ze-take-global-address -ze-fp32-correctly-rounded-divide-sqrt",
        "-ze-opt-disable -igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
        "-cl-opt-disable"}) {
    auto* program = make_program("images");
    ok(urProgramBuild(context, program, options));
    CHECK(run_for_int(make_kernel(program, "beside_images")) == 5);
  }
}

TEST_CASE_METHOD(Fixture, "a link that defines a kernel twice fails and leaves a log") {
  const std::array objects{make_program("caller"), make_program("callee"), make_program("caller")};
  for (auto* object : objects) ok(urProgramCompileExp(object, 1, &device, ""));
  ur_program_handle_t linked = nullptr;
  REQUIRE(urProgramLinkExp(context, 1, &device, 3, objects.data(), "", &linked) ==
          UR_RESULT_ERROR_PROGRAM_LINK_FAILURE);
  own(linked, urProgramRelease);
  CHECK(get<ur_program_build_status_t>(urProgramGetBuildInfo, linked, device,
                                       UR_PROGRAM_BUILD_INFO_STATUS) ==
        UR_PROGRAM_BUILD_STATUS_ERROR);
  CHECK_FALSE(get_text(urProgramGetBuildInfo, linked, device, UR_PROGRAM_BUILD_INFO_LOG).empty());
}

TEST_CASE_METHOD(Fixture, "bytes that are no program are refused") {
  Bytes il = read_file("kernels.spv");
  ur_program_handle_t program = nullptr;
  CHECK(urProgramCreateWithIL(context, il.data(), 30, nullptr, &program) ==
        UR_RESULT_ERROR_INVALID_BINARY);
  CHECK(urProgramCreateWithIL(context, il.data() + 4, 400, nullptr, &program) ==
        UR_RESULT_ERROR_INVALID_BINARY);

  const uint8_t* binary = il.data() + 4;
  size_t size = 400;
  ok(urProgramCreateWithBinary(context, 1, &device, &size, &binary, nullptr, &program));
  const ur_result_t result = urProgramBuild(context, own(program, urProgramRelease), "");
  CHECK((result == UR_RESULT_ERROR_INVALID_BINARY ||
         result == UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE));
}

TEST_CASE_METHOD(Fixture,
                 "a specialisation constant takes effect, and stays in the program's binary") {
  CHECK(run_for_int(make_kernel("write_constant")) == 11);

  auto* program = make_program("kernels");
  const int value = 42;
  // SYCL also sets constants that the module lacks.
  const ur_specialization_constant_info_t constants[]{{7, 4, &value}, {1000, 4, &value}};
  ok(urProgramSetSpecializationConstants(program, 2, constants));
  ok(urProgramBuildExp(program, 1, &device, ""));
  CHECK(run_for_int(make_kernel(program, "write_constant")) == 42);

  auto size = get<size_t>(urProgramGetInfo, program, UR_PROGRAM_INFO_BINARY_SIZES);
  Bytes binary(size);
  const uint8_t* bytes = binary.data();
  ok(urProgramGetInfo(program, UR_PROGRAM_INFO_BINARIES, sizeof bytes, &bytes, nullptr));
  ur_program_handle_t copy = nullptr;
  ok(urProgramCreateWithBinary(context, 1, &device, &size, &bytes, nullptr, &copy));
  ok(urProgramBuild(context, own(copy, urProgramRelease), ""));
  CHECK(run_for_int(make_kernel(copy, "write_constant")) == 42);
}

TEST_CASE_METHOD(Fixture, "the host and a kernel share a device global, where the device says so") {
  auto* program = build("sycl_kernels");
  const Ints start{20, 3};
  const auto write = [&](const char* name, size_t offset) {
    return urEnqueueDeviceGlobalVariableWrite(queue, program, name, true, 8, offset, start.data(),
                                              0, nullptr, nullptr);
  };
  if (!device_has(UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT)) {
    CHECK(write("_Z5table", 4) == UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
    return;
  }
  ok(write("_Z5table", 4));
  CHECK(run_for_int(make_kernel(program, "_ZTS10AddToTable")) == 23);
  Ints table(4);
  ok(urEnqueueDeviceGlobalVariableRead(queue, program, "_Z5table", true, 16, 0, table.data(), 0,
                                       nullptr, nullptr));
  CHECK(table == Ints{0, 23, 3, 0});
  CHECK(write("_Z5table", 12) == UR_RESULT_ERROR_INVALID_VALUE);
  CHECK(write("absent", 0) == UR_RESULT_ERROR_INVALID_VALUE);
}

TEST_CASE_METHOD(
    Fixture, "urKernelGetGroupInfo tells the sizes that SYCL declared, and launches obey them") {
  auto* program = build("sycl_kernels");
  auto* plain = make_kernel(program, "_ZTS5Plain");
  auto* required = make_kernel(program, "_ZTS8Required");
  auto* maximum = make_kernel(program, "_ZTS7Maximum");
  const auto sizes = [&](ur_kernel_handle_t kernel, ur_kernel_group_info_t property) {
    return get<Size3>(urKernelGetGroupInfo, kernel, device, property);
  };
  const auto size = [&](ur_kernel_handle_t kernel, ur_kernel_group_info_t property) {
    return get<size_t>(urKernelGetGroupInfo, kernel, device, property);
  };

  CHECK(sizes(required, UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE) == Size3{2, 4, 8});
  CHECK(sizes(maximum, UR_KERNEL_GROUP_INFO_COMPILE_MAX_WORK_GROUP_SIZE) == Size3{2, 4, 8});
  CHECK(size(maximum, UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE) == 64);
  CHECK(sizes(plain, UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE) == Size3{});
  CHECK(sizes(plain, UR_KERNEL_GROUP_INFO_COMPILE_MAX_WORK_GROUP_SIZE) == Size3{});
  CHECK(size(plain, UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE) == 0);
  CHECK(size(plain, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE) >= 64);
  CHECK(size(plain, UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE) >= 1);
  CHECK(size(plain, UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE) < 1 << 20);
  CHECK(size(plain, UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE) < 1 << 20);

  size_t answer = 0;
  const auto ask = [&](ur_kernel_handle_t kernel, ur_device_handle_t on,
                       ur_kernel_group_info_t property) {
    return urKernelGetGroupInfo(kernel, on, property, sizeof answer, &answer, nullptr);
  };
  CHECK(ask(nullptr, device, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE) ==
        UR_RESULT_ERROR_INVALID_NULL_HANDLE);
  CHECK(ask(plain, nullptr, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE) ==
        UR_RESULT_ERROR_INVALID_NULL_HANDLE);
  CHECK(ask(plain, device, UR_KERNEL_GROUP_INFO_FORCE_UINT32) ==
        UR_RESULT_ERROR_INVALID_ENUMERATION);
  CHECK(ask(plain, device, UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE) ==
        UR_RESULT_ERROR_INVALID_SIZE);
  CHECK(ask(plain, device, UR_KERNEL_GROUP_INFO_GLOBAL_WORK_SIZE) ==
        UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION);

  int* out = upload({0, 0, 0});
  const Size3 global{8, 8, 8};
  const Size3 too_wide{4, 2, 8};
  for (auto* kernel : {required, maximum}) {
    const auto run = [&](const size_t* local) {
      return urEnqueueKernelLaunch(queue, kernel, 3, nullptr, global.data(), local, 0, nullptr, 0,
                                   nullptr, nullptr);
    };
    ok(urKernelSetArgPointer(kernel, 0, nullptr, out));
    CHECK(run(too_wide.data()) == UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE);
    ok(run(nullptr));
    const Ints local = download(out, 3);
    CHECK((local[0] <= 2 && local[1] <= 4 && local[2] <= 8));
    if (kernel == required) CHECK(local == Ints{2, 4, 8});
  }
}

TEST_CASE_METHOD(Fixture,
                 "a largest linear work-group size comes from the program's metadata too") {
  const Bytes il = read_file("images.spv");
  const ur_program_metadata_t limit{
      "beside_images@max_linear_work_group_size", UR_PROGRAM_METADATA_TYPE_UINT32, 4, {64}};
  const ur_program_properties_t properties{UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, nullptr, 1,
                                           &limit};
  ur_program_handle_t program = nullptr;
  ok(urProgramCreateWithIL(context, il.data(), il.size(), &properties, &program));
  ok(urProgramBuild(context, own(program, urProgramRelease), ""));
  CHECK(get<size_t>(urKernelGetGroupInfo, make_kernel(program, "beside_images"), device,
                    UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE) == 64);
}

TEST_CASE_METHOD(Fixture, "a binary keeps its required work-group size beside other metadata") {
  auto* built = build("sycl_kernels");
  auto size = get<size_t>(urProgramGetInfo, built, UR_PROGRAM_INFO_BINARY_SIZES);
  Bytes binary(size);
  const uint8_t* bytes = binary.data();
  ok(urProgramGetInfo(built, UR_PROGRAM_INFO_BINARIES, sizeof bytes, &bytes, nullptr));
  const ur_program_metadata_t limit{
      "_ZTS8Required@max_linear_work_group_size", UR_PROGRAM_METADATA_TYPE_UINT32, 4, {64}};
  const ur_program_properties_t properties{UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, nullptr, 1,
                                           &limit};
  ur_program_handle_t program = nullptr;
  ok(urProgramCreateWithBinary(context, 1, &device, &size, &bytes, &properties, &program));
  ok(urProgramBuild(context, own(program, urProgramRelease), ""));
  CHECK(get<Size3>(urKernelGetGroupInfo, make_kernel(program, "_ZTS8Required"), device,
                   UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE) == Size3{2, 4, 8});
}

TEST_CASE_METHOD(Fixture,
                 "a kernel runs with the sub-group size that was asked for, or the request fails") {
  const auto set_size = find<ProgramSetSubGroupSize>("urrProgramSetSubGroupSize");
  std::array<uint32_t, 4096> offered{};
  ok(urDeviceGetInfo(device, UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL, sizeof offered, offered.data(),
                     nullptr));
  for (const uint32_t size : {4, 16, 24}) {
    auto* program = make_program("kernels");
    CHECK(set_size(program, "absent", size, false) == UR_RESULT_ERROR_INVALID_KERNEL_NAME);
    if (std::ranges::count(offered, size) == 0) {
      CHECK(set_size(program, "write_sub_group_size", size, false) ==
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
      continue;
    }
    ok(set_size(program, "write_sub_group_size", size, false));
    ok(urProgramBuild(context, program, ""));
    auto* kernel = make_kernel(program, "write_sub_group_size");
    CHECK(run_for_int(kernel, 64) == static_cast<int>(size));
    CHECK(get<uint32_t>(urKernelGetSubGroupInfo, kernel, device,
                        UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE) == size);
  }
}

TEST_CASE_METHOD(Fixture, "every work-item runs once, with offsets and past a GPU's grid limits") {
  struct Shape {
    uint32_t dimensions;
    Size3 offset, global, local;
  };
  auto* kernel = make_kernel("write_ids");
  for (const Shape& shape :
       {Shape{1, {5}, {1031, 1, 1}, {}}, Shape{3, {1, 2, 3}, {8, 6, 4}, {4, 3, 2}},
        Shape{2, {}, {1, 70001, 1}, {1, 1}}, Shape{3, {}, {1, 2, 256}, {1, 1, 128}}}) {
    std::vector<uint64_t> expected;
    for (size_t z = 0; z < shape.global[2]; ++z) {
      for (size_t y = 0; y < shape.global[1]; ++y) {
        for (size_t x = 0; x < shape.global[0]; ++x) {
          expected.push_back((x + shape.offset[0]) | (y + shape.offset[1]) << 21 |
                             (z + shape.offset[2]) << 42);
        }
      }
    }
    auto* ids = static_cast<uint64_t*>(allocate(UR_USM_TYPE_HOST, expected.size() * 8));
    ok(urKernelSetArgPointer(kernel, 0, nullptr, ids));
    ok(urEnqueueKernelLaunch(queue, kernel, shape.dimensions, shape.offset.data(),
                             shape.global.data(), shape.local[0] ? shape.local.data() : nullptr, 0,
                             nullptr, 0, nullptr, nullptr));
    ok(urQueueFinish(queue));
    CHECK(std::equal(expected.begin(), expected.end(), ids));

    Size3 local{1, 1, 1};
    ok(urKernelGetSuggestedLocalWorkSize(kernel, queue, shape.dimensions, shape.offset.data(),
                                         shape.global.data(), local.data()));
    for (int i = 0; i < 3; ++i) CHECK(shape.global[i] % local[i] == 0);
  }
}

TEST_CASE_METHOD(Fixture,
                 "local arguments get room of their own, up to what the device says it has") {
  auto* kernel = make_kernel("reverse_groups");
  const auto room = get<uint64_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_LOCAL_MEM_SIZE);
  for (const int length : {4, static_cast<int>(room / 8 - 256)}) {
    int* values = upload(counting(8));
    ok(urKernelSetArgPointer(kernel, 0, nullptr, values));
    ok(urKernelSetArgLocal(kernel, 1, length * sizeof(int), nullptr));
    ok(urKernelSetArgLocal(kernel, 2, length * sizeof(int), nullptr));
    ok(urKernelSetArgValue(kernel, 3, sizeof length, nullptr, &length));
    const size_t global = 8;
    const size_t local = 4;
    ok(urEnqueueKernelLaunch(queue, kernel, 1, nullptr, &global, &local, 0, nullptr, 0, nullptr,
                             nullptr));
    CHECK(download(values, 8) == Ints{1003, 1002, 1001, 1000, 1007, 1006, 1005, 1004});
  }
}

TEST_CASE_METHOD(Fixture,
                 "a kernel reaches each kind of USM through pointers in a struct and in memory") {
  auto* table = static_cast<int**>(allocate(UR_USM_TYPE_SHARED, 3 * sizeof(int*)));
  int count = 0;
  for (const auto type : {UR_USM_TYPE_HOST, UR_USM_TYPE_DEVICE, UR_USM_TYPE_SHARED}) {
    table[count++] = upload({0, 0}, type) + 1;
  }
  const struct {
    char tag;
    int** table;
  } from{8, table};
  auto* kernel = make_kernel("follow");
  ok(urKernelSetArgValue(kernel, 0, sizeof from, nullptr, &from));
  ok(urKernelSetArgMemObj(kernel, 1, nullptr, nullptr));
  launch(queue, kernel, 3);
  ok(urQueueFinish(queue));
  for (int i = 0; i < count; ++i) CHECK(download(table[i] - 1, 2) == Ints{0, 9});
}

TEST_CASE_METHOD(Fixture, "wrong arguments and ranges are refused before anything runs") {
  auto* kernel = make_kernel("add");
  const size_t global = 4;
  const auto run = [&](uint32_t dimensions, size_t local) {
    return urEnqueueKernelLaunch(queue, kernel, dimensions, nullptr, &global, &local, 0, nullptr, 0,
                                 nullptr, nullptr);
  };
  CHECK(run(1, 1) == UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
  CHECK(urKernelSetArgValue(kernel, 2, 4, nullptr, &global) ==
        UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
  CHECK(urKernelSetArgValue(kernel, 1, 8, nullptr, &global) ==
        UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
  CHECK(urKernelSetArgLocal(kernel, 0, 16, nullptr) == UR_RESULT_ERROR_INVALID_ARGUMENT);
  int* values = upload({0, 0, 0, 0});
  bind(kernel, values, 1);
  CHECK(run(0, 1) == UR_RESULT_ERROR_INVALID_WORK_DIMENSION);
  CHECK(run(4, 1) == UR_RESULT_ERROR_INVALID_WORK_DIMENSION);
  CHECK(run(1, 1 << 20) == UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE);
  launch(queue, kernel, 0);
  CHECK(download(values, 4) == Ints{0, 0, 0, 0});
}

TEST_CASE_METHOD(Fixture, "a launch property that the device lacks is refused in every dimension") {
  CHECK(get<uint32_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES) == 0);
  int* value = upload({0});
  auto* kernel = bind(make_kernel("add"), value, 1);
  const Size3 one{1, 1, 1};
  for (const uint32_t dimensions : {1, 2, 3}) {
    const auto run = [&](ur_kernel_launch_property_id_t id, int setting) {
      const ur_kernel_launch_property_t property{id, {.cooperative = setting}};
      return urEnqueueKernelLaunch(queue, kernel, dimensions, nullptr, one.data(), one.data(), 1,
                                   &property, 0, nullptr, nullptr);
    };
    for (const auto id :
         {UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION,
          UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY,
          UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE}) {
      CHECK(run(id, 1) == UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
    }
    ok(run(UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, 0));
    ok(run(UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE, 1));
  }
  CHECK(download(value, 1) == Ints{6});
}

TEST_CASE_METHOD(Fixture, "CUDA runs PTX, a fatbin, and the cubin that linking PTX gives") {
  if (!is_cuda()) SKIP("these are CUDA's formats");
  const auto from_binary = [&](const Bytes& binary) {
    const uint8_t* bytes = binary.data();
    size_t size = binary.size();
    ur_program_handle_t program = nullptr;
    ok(urProgramCreateWithBinary(context, 1, &device, &size, &bytes, nullptr, &program));
    return own(program, urProgramRelease);
  };
  const Bytes ptx = read_file("foreign.ptx");
  const std::string empty = ".version 7.0\n.target sm_75\n.address_size 64\n";
  const std::array objects{from_binary(ptx), from_binary({empty.begin(), empty.end()})};
  ur_program_handle_t linked = nullptr;
  ok(urProgramLink(context, 2, objects.data(), "", &linked));
  Bytes cubin(
      get<size_t>(urProgramGetInfo, own(linked, urProgramRelease), UR_PROGRAM_INFO_BINARY_SIZES));
  auto* place = cubin.data();
  ok(urProgramGetInfo(linked, UR_PROGRAM_INFO_BINARIES, sizeof place, &place, nullptr));
  REQUIRE(cubin[1] == 'E');

  for (Bytes binary : {ptx, cubin, read_file("foreign.fatbin")}) {
    auto* program = from_binary(binary);
    ok(urProgramBuild(context, program, ""));
    CHECK(get_text(urProgramGetInfo, program, UR_PROGRAM_INFO_KERNEL_NAMES) == "foreign");
    check_foreign_kernel(program);

    binary.resize(binary.size() / 2);
    CHECK(urProgramBuild(context, from_binary(binary), "") != UR_RESULT_SUCCESS);
  }
}
