// USM, pools, buffers and images.
#include <algorithm>
#include <array>
#include <cstring>

#include "tests/adapters/fixture.hpp"

using namespace urr::adapters;
using namespace urr::adapters::testing;

namespace {

constexpr std::array usm_types{UR_USM_TYPE_HOST, UR_USM_TYPE_DEVICE, UR_USM_TYPE_SHARED};

Bytes as_bytes(const Ints& values) {
  Bytes bytes(values.size() * sizeof(int));
  std::memcpy(bytes.data(), values.data(), bytes.size());
  return bytes;
}

}  // namespace

TEST_CASE_METHOD(Fixture,
                 "USM is aligned as asked, and known from any pointer into it until it is freed") {
  for (const auto type : usm_types) {
    const ur_usm_desc_t aligned{UR_STRUCTURE_TYPE_USM_DESC, nullptr, 0, 8192};
    void* memory = nullptr;
    ok(type == UR_USM_TYPE_HOST
           ? urUSMHostAlloc(context, &aligned, nullptr, 100, &memory)
           : (type == UR_USM_TYPE_DEVICE ? urUSMDeviceAlloc : urUSMSharedAlloc)(
                 context, device, &aligned, nullptr, 100, &memory));
    CHECK(reinterpret_cast<uintptr_t>(memory) % 8192 == 0);

    char* last = static_cast<char*>(memory) + 99;
    CHECK(get<ur_usm_type_t>(urUSMGetMemAllocInfo, context, last, UR_USM_ALLOC_INFO_TYPE) == type);
    CHECK(get<void*>(urUSMGetMemAllocInfo, context, last, UR_USM_ALLOC_INFO_BASE_PTR) == memory);
    CHECK(get<size_t>(urUSMGetMemAllocInfo, context, last, UR_USM_ALLOC_INFO_SIZE) == 100);
    CHECK(urEnqueueUSMFill(queue, last, 1, "", 2, 0, nullptr, nullptr) ==
          UR_RESULT_ERROR_INVALID_SIZE);
    CHECK(urUSMFree(context, last) == UR_RESULT_ERROR_INVALID_VALUE);
    ok(urUSMFree(context, memory));
    CHECK(get<ur_usm_type_t>(urUSMGetMemAllocInfo, context, last, UR_USM_ALLOC_INFO_TYPE) ==
          UR_USM_TYPE_UNKNOWN);
  }
  void* memory = nullptr;
  CHECK(urUSMHostAlloc(context, nullptr, nullptr, 0, &memory) == UR_RESULT_ERROR_INVALID_USM_SIZE);
  CHECK(urUSMDeviceAlloc(context, device, nullptr, nullptr, size_t{1} << 50, &memory) !=
        UR_RESULT_SUCCESS);
}

TEST_CASE_METHOD(Fixture,
                 "copies work between all kinds of memory, in a line and in two dimensions") {
  Ints pageable_from;
  Ints pageable_to;
  const auto make = [&](int kind, Ints& pageable, const Ints& values) {
    pageable = values;
    return kind == 3 ? pageable.data() : upload(values, usm_types[kind]);
  };
  for (int from_kind = 0; from_kind < 4; ++from_kind) {
    for (int to_kind = 0; to_kind < 4; ++to_kind) {
      INFO("from kind " << from_kind << " to kind " << to_kind);
      int* from = make(from_kind, pageable_from, counting(12));
      int* to = make(to_kind, pageable_to, Ints(10, -1));
      ok(urEnqueueUSMMemcpy2D(queue, false, to, 12, from + 1, 16, 8, 3, 0, nullptr, nullptr));
      ok(urEnqueueUSMMemcpy(queue, false, to + 9, from + 11, 4, 0, nullptr, nullptr));
      CHECK(download(to, 10) == Ints{1, 2, -1, 5, 6, -1, 9, 10, -1, 11});
    }
  }
}

TEST_CASE_METHOD(Fixture,
                 "a fill takes any pattern at any address, and spares the padding between rows") {
  struct Shape {
    size_t pattern, offset, width, pitch, rows;
  };
  const Bytes pattern = as_bytes(counting(2000));
  for (const auto type : usm_types) {
    for (const Shape shape : {Shape{1, 3, 77, 77, 1},
                              {2, 2, 10, 16, 3},
                              {4, 0, 64, 64, 4},
                              {4, 1, 64, 70, 5},
                              {8, 8, 20000, 20000, 1},
                              {128, 0, 256, 384, 2},
                              {12, 4, 9000, 9004, 3},
                              {8, 0, 12, 20, 4},
                              {5000, 0, 15000, 15000, 1}}) {
      INFO("type " << type << ", pattern " << shape.pattern << ", width " << shape.width);
      const Ints before(8000, -1);
      Bytes expected = as_bytes(before);
      for (size_t i = 0; i < shape.width * shape.rows; ++i) {
        expected[shape.offset + i / shape.width * shape.pitch + i % shape.width] =
            pattern[4 + i % shape.pattern];
      }
      int* memory = upload(before, type);
      char* start = reinterpret_cast<char*>(memory) + shape.offset;
      Bytes short_lived(&pattern[4], &pattern[4 + shape.pattern]);
      ok(shape.rows == 1
             ? urEnqueueUSMFill(queue, start, shape.pattern, short_lived.data(), shape.width, 0,
                                nullptr, nullptr)
             : urEnqueueUSMFill2D(queue, start, shape.pitch, shape.pattern, short_lived.data(),
                                  shape.width, shape.rows, 0, nullptr, nullptr));
      std::ranges::fill(short_lived, 0);
      CHECK((as_bytes(download(memory, before.size())) == expected));
    }
  }
}

TEST_CASE_METHOD(Fixture, "prefetch and advice complete and change no data") {
  for (const auto type : usm_types) {
    int* memory = upload(counting(2048), type);
    std::array<ur_event_handle_t, 2> events{};
    ok(urEnqueueUSMAdvise(
        queue, memory, 8192,
        UR_USM_ADVICE_FLAG_SET_READ_MOSTLY | UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION,
        &events[0]));
    ok(urEnqueueUSMPrefetch(queue, memory, 8192, 0, 1, events.data(), &events[1]));
    ok(urEventWait(2, events.data()));
    for (auto* event : events) CHECK(is_complete(own(event, urEventRelease)));
    CHECK(download(memory, 2048) == counting(2048));
  }
}

TEST_CASE_METHOD(Fixture, "a pool zeroes, counts and limits its asynchronous allocations") {
  ur_usm_pool_limits_desc_t limits{UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC, nullptr, 1000, 0};
  ur_usm_pool_desc_t description{UR_STRUCTURE_TYPE_USM_POOL_DESC, &limits,
                                 UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK};
  ur_usm_pool_handle_t pool = nullptr;
  ok(urUSMPoolCreateExp(context, device, &description, &pool));
  const auto used = [&](ur_usm_pool_info_t property) {
    size_t amount = 1;
    ok(urUSMPoolGetInfoExp(pool, property, &amount, nullptr));
    return amount;
  };
  for (int round = 0; round < 3; ++round) {
    void* memory = nullptr;
    void* more = nullptr;
    ok(urEnqueueUSMDeviceAllocExp(queue, pool, 600, nullptr, 0, nullptr, &memory, nullptr));
    CHECK(urEnqueueUSMDeviceAllocExp(queue, pool, 600, nullptr, 0, nullptr, &more, nullptr) ==
          UR_RESULT_ERROR_OUT_OF_RESOURCES);
    CHECK(get<ur_usm_pool_handle_t>(urUSMGetMemAllocInfo, context, memory,
                                    UR_USM_ALLOC_INFO_POOL) == pool);
    CHECK(used(UR_USM_POOL_INFO_USED_CURRENT_EXP) == 600);
    launch(queue, bind(make_kernel("add"), static_cast<int*>(memory), 7), 150);
    Ints result(150);
    ok(urEnqueueUSMMemcpy(queue, false, result.data(), memory, 600, 0, nullptr, nullptr));
    ok(urEnqueueUSMFreeExp(queue, pool, memory, 0, nullptr, nullptr));
    ok(urQueueFinish(queue));
    CHECK(result == Ints(150, 7));
  }
  CHECK(used(UR_USM_POOL_INFO_USED_CURRENT_EXP) == 0);
  CHECK(used(UR_USM_POOL_INFO_USED_HIGH_EXP) == 600);
  ok(urUSMPoolDestroyExp(context, device, pool));
}

TEST_CASE_METHOD(Fixture, "writes, copies, fills and kernels reach the right part of a buffer") {
  auto* whole = make_buffer(Ints(8, 0));
  const ur_buffer_region_t region{UR_STRUCTURE_TYPE_BUFFER_REGION, nullptr, 12, 16};
  ur_mem_handle_t part = nullptr;
  ok(urMemBufferPartition(whole, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region,
                          &part));
  own(part, urMemRelease);

  const Ints two{1, 2};
  const int five = 5;
  ok(urEnqueueMemBufferWrite(queue, part, false, 4, 8, two.data(), 0, nullptr, nullptr));
  ok(urEnqueueMemBufferFill(queue, part, &five, 4, 12, 4, 0, nullptr, nullptr));
  ok(urEnqueueMemBufferCopy(queue, part, whole, 4, 0, 8, 0, nullptr, nullptr));
  auto* kernel = bind(make_kernel("add"), nullptr, 10);
  ok(urKernelSetArgMemObj(kernel, 0, nullptr, part));
  launch(queue, kernel, 4);
  CHECK(read(whole) == Ints{1, 2, 0, 10, 11, 12, 15, 0});

  CHECK(urEnqueueMemBufferWrite(queue, part, true, 12, 8, two.data(), 0, nullptr, nullptr) ==
        UR_RESULT_ERROR_INVALID_SIZE);
  CHECK(urEnqueueMemBufferWrite(queue, part, true, SIZE_MAX, 8, two.data(), 0, nullptr, nullptr) ==
        UR_RESULT_ERROR_INVALID_SIZE);
  CHECK(urMemBufferCreate(context, UR_MEM_FLAG_USE_HOST_POINTER, 8, nullptr, &part) ==
        UR_RESULT_ERROR_INVALID_HOST_PTR);
}

TEST_CASE_METHOD(Fixture, "rectangular copies follow each side's origin and pitches") {
  // A cube of 4 x 4 x 4 integers, of which each step moves 2 x 2 x 2.
  Ints cube = counting(64);
  const ur_rect_region_t region{8, 2, 2};
  auto* first = make_buffer(Ints(27, -1));
  auto* second = make_buffer(Ints(8, -1));
  ok(urEnqueueMemBufferWriteRect(queue, first, false, {4, 1, 1}, {8, 1, 2}, region, 12, 36, 16, 64,
                                 cube.data(), 0, nullptr, nullptr));
  ok(urEnqueueMemBufferCopyRect(queue, first, second, {4, 1, 1}, {}, region, 12, 36, 0, 0, 0,
                                nullptr, nullptr));
  Ints back(12, -2);
  ok(urEnqueueMemBufferReadRect(queue, second, true, {}, {4, 0, 0}, region, 0, 0, 12, 24,
                                back.data(), 0, nullptr, nullptr));
  CHECK(back == Ints{-2, 38, 39, -2, 42, 43, -2, 54, 55, -2, 58, 59});
  CHECK(std::ranges::count(read(first), -1) == 19);
  CHECK(urEnqueueMemBufferCopyRect(queue, first, second, {8, 1, 1}, {}, region, 12, 36, 0, 0, 0,
                                   nullptr, nullptr) == UR_RESULT_ERROR_INVALID_SIZE);
}

TEST_CASE_METHOD(Fixture, "a map shows a buffer's contents, and only a writable one changes them") {
  for (const bool uses_host : {false, true}) {
    Ints host = counting(4);
    const ur_buffer_properties_t from{UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, nullptr, host.data()};
    ur_mem_handle_t buffer = nullptr;
    ok(urMemBufferCreate(
        context, uses_host ? UR_MEM_FLAG_USE_HOST_POINTER : UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, 16,
        &from, &buffer));
    own(buffer, urMemRelease);
    auto* kernel = bind(make_kernel("add"), nullptr, 10);
    ok(urKernelSetArgMemObj(kernel, 0, nullptr, buffer));
    launch(queue, kernel, 4);

    const auto map = [&](ur_map_flags_t access, size_t first) {
      void* mapped = nullptr;
      ok(urEnqueueMemBufferMap(queue, buffer, true, access, first * 4, 8, 0, nullptr, nullptr,
                               &mapped));
      CHECK((mapped == &host[first]) == uses_host);
      return static_cast<int*>(mapped);
    };
    int* readable = map(UR_MAP_FLAG_READ, 0);
    int* writable = map(UR_MAP_FLAG_WRITE, 2);
    CHECK(Ints{readable[0], readable[1], writable[0], writable[1]} == Ints{10, 11, 12, 13});
    readable[0] = writable[0] = 99;
    ok(urEnqueueMemUnmap(queue, buffer, readable, 0, nullptr, nullptr));
    ok(urEnqueueMemUnmap(queue, buffer, writable, 0, nullptr, nullptr));
    CHECK(urEnqueueMemUnmap(queue, buffer, writable, 0, nullptr, nullptr) ==
          UR_RESULT_ERROR_INVALID_VALUE);
    CHECK(read(buffer) == Ints{10, 11, 99, 13});

    int* fresh = map(UR_MAP_FLAG_WRITE_INVALIDATE_REGION, 1);
    fresh[0] = fresh[1] = 7;
    ok(urEnqueueMemUnmap(queue, buffer, fresh, 0, nullptr, nullptr));
    CHECK(read(buffer) == Ints{10, 7, 7, 13});
  }
}

TEST_CASE_METHOD(Fixture,
                 "images and samplers work, or are refused without harm to other kernels") {
  auto* program = build("images");
  CHECK(run_for_int(make_kernel(program, "beside_images")) == 5);

  const ur_image_format_t format{UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32};
  const ur_image_desc_t shape{
      UR_STRUCTURE_TYPE_IMAGE_DESC, nullptr, UR_MEM_TYPE_IMAGE2D, 2, 2, 1, 1};
  std::array<ur_mem_handle_t, 2> images{};
  if (!device_has(UR_DEVICE_INFO_IMAGE_SUPPORT)) {
    CHECK(urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, &format, &shape, nullptr,
                           images.data()) == UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
    ur_kernel_handle_t kernel = nullptr;
    CHECK(urKernelCreate(program, "sample", &kernel) == UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
    CHECK(last_error().find("\"sample\"") != std::string::npos);
    return;
  }

  for (auto*& image : images) {
    ok(urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, &format, &shape, nullptr, &image));
    own(image, urMemRelease);
  }
  CHECK(get<size_t>(urMemImageGetInfo, images[0], UR_IMAGE_INFO_ROW_PITCH) == 32);
  Ints pixels = counting(16);
  Ints back(16);
  const ur_rect_region_t all{2, 2, 1};
  ok(urEnqueueMemImageWrite(queue, images[0], false, {}, all, 0, 0, pixels.data(), 0, nullptr,
                            nullptr));
  ok(urEnqueueMemImageCopy(queue, images[0], images[1], {}, {}, all, 0, nullptr, nullptr));
  ok(urEnqueueMemImageRead(queue, images[1], true, {}, all, 0, 0, back.data(), 0, nullptr,
                           nullptr));
  CHECK(back == pixels);

  const ur_sampler_desc_t clamped{UR_STRUCTURE_TYPE_SAMPLER_DESC, nullptr, false,
                                  UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE,
                                  UR_SAMPLER_FILTER_MODE_NEAREST};
  ur_sampler_handle_t sampler = nullptr;
  ok(urSamplerCreate(context, &clamped, &sampler));
  auto* kernel = make_kernel(program, "sample");
  int* out = upload({0, 0, 0});
  ok(urKernelSetArgMemObj(kernel, 0, nullptr, images[1]));
  ok(urKernelSetArgSampler(kernel, 1, nullptr, own(sampler, urSamplerRelease)));
  ok(urKernelSetArgPointer(kernel, 2, nullptr, out));
  launch(queue, kernel, 3);
  CHECK(download(out, 3) == Ints{9, 13, 13});
}

TEST_CASE_METHOD(Fixture,
                 "allocations lie at reserved addresses where the backend can choose them") {
  const auto place = find<PlaceNextAllocation>("urrPlaceNextAllocation");
  constexpr uint64_t base = 0x5a5a'1234'5000;
  const std::array<AddressRange, 3> ranges{
      {{base + (64 << 20), 4096}, {base, 8 << 20}, {reinterpret_cast<uint64_t>(this), 8}}};
  std::array<bool, 3> reserved{};
  const Result result =
      find<ReserveAddresses>("urrReserveAddresses")(ranges.data(), 3, reserved.data());
  CHECK(result == (is_cuda() ? UR_RESULT_SUCCESS : UR_RESULT_ERROR_UNSUPPORTED_FEATURE));
  CHECK(reserved == std::array{is_cuda(), is_cuda(), false});

  // Neighbours share pages, and the second round takes the addresses that the first has freed.
  for (const auto type : {UR_USM_TYPE_DEVICE, UR_USM_TYPE_HOST, UR_USM_TYPE_SHARED}) {
    INFO("type " << type);
    std::vector<void*> blocks;
    for (const AddressRange wish :
         {AddressRange{base, 256}, {base + 256, 5 << 20}, {base + (64 << 20), 4096}}) {
      void*& memory = blocks.emplace_back();
      place(wish.address);
      ok(type == UR_USM_TYPE_HOST
             ? urUSMHostAlloc(context, nullptr, nullptr, wish.size, &memory)
             : (type == UR_USM_TYPE_DEVICE ? urUSMDeviceAlloc : urUSMSharedAlloc)(
                   context, device, nullptr, nullptr, wish.size, &memory));
      CHECK((reinterpret_cast<uint64_t>(memory) == wish.address) == is_cuda());
    }
    place(base + 128);
    CHECK(reinterpret_cast<uint64_t>(allocate(type, 16)) != base + 128);
    ok(urUSMFree(context, blocks[0]));

    auto* values = static_cast<int*>(blocks[1]);
    const Ints ones((5 << 20) / 4, 1);
    ok(urEnqueueUSMMemcpy(queue, false, values, ones.data(), 5 << 20, 0, nullptr, nullptr));
    launch(queue, bind(make_kernel("add"), values, 2), ones.size());
    CHECK((download(values, ones.size()) == Ints(ones.size(), 3)));
    if (type != UR_USM_TYPE_DEVICE) CHECK(values[ones.size() - 1] == 3);
    ok(urUSMFree(context, blocks[1]));
    ok(urUSMFree(context, blocks[2]));
  }
}
