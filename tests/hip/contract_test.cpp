// The contract suite's cases for HIP's formats and limits, and for where it could block.
#include <thread>

#include "tests/adapters/fixture.hpp"
#include "tests/hip/offload_bundle.hpp"

using namespace urr::adapters::testing;

TEST_CASE_METHOD(Fixture, "HIP runs a code object, bare or from an offload bundle") {
  if (backend() != UR_BACKEND_HIP) SKIP("these are HIP's formats");
  std::map<std::string, std::string> objects;
  for (const std::string each : {"gfx90a", "gfx942", "gfx1100"}) {
    // ROCm ignores what follows the ELF file, and its stand-in runs that.
    for (const Bytes& part : {read_file("foreign." + each + ".hsaco"), read_file("foreign.ptx")}) {
      objects[each].append(part.begin(), part.end());
    }
  }
  const std::string version = get_text(urDeviceGetInfo, device, UR_DEVICE_INFO_VERSION);
  const std::string processor = version.substr(0, version.find(':'));
  if (!objects.contains(processor)) SKIP("the build makes no code for " + processor);

  ur_program_handle_t program = nullptr;
  const auto load = [&](const std::string& binary) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(binary.data());
    size_t size = binary.size();
    ok(urProgramCreateWithBinary(context, 1, &device, &size, &bytes, nullptr, &program));
    return urProgramBuild(context, own(program, urProgramRelease), "");
  };
  for (const std::string& binary : {objects.at(processor), offload_bundle(objects)}) {
    ok(load(binary));
    CHECK(get_text(urProgramGetInfo, program, UR_PROGRAM_INFO_KERNEL_NAMES) == "foreign");
    check_foreign_kernel(program);
    CHECK(load(binary.substr(0, 2000)) == UR_RESULT_ERROR_INVALID_BINARY);
  }
  objects.erase(processor);
  CHECK(load(objects.begin()->second) == UR_RESULT_ERROR_INVALID_BINARY);
  CHECK(load(offload_bundle(objects)) == UR_RESULT_ERROR_INVALID_BINARY);
  CHECK(last_error().find("no code for " + processor) != std::string::npos);
}

TEST_CASE_METHOD(Fixture, "HIP refuses a range that its dispatch cannot hold") {
  if (backend() != UR_BACKEND_HIP) SKIP("this is HIP's limit");
  const size_t global = size_t{1} << 32;
  CHECK(urEnqueueKernelLaunch(queue, bind(make_kernel("add"), nullptr, 1), 1, nullptr, &global,
                              nullptr, 0, nullptr, 0, nullptr,
                              nullptr) == UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION);
}

TEST_CASE_METHOD(Fixture, "an event that one thread waits for can be used by another") {
  int* value = upload({0});
  auto* add = bind(make_kernel("add"), value, 1);
  auto* other = make_queue(0);
  auto* gate = close_gate(queue);
  std::thread waiter([&] { urEventWait(1, &gate); });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK_FALSE(is_complete(gate));
  launch(other, add, 1, {gate});
  open_gate();
  waiter.join();
  ok(urQueueFinish(other));
  CHECK(download(value, 1) == Ints{1});
}
