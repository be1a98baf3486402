// USM allocations, and the copies and fills that move their contents.
#include <algorithm>
#include <array>
#include <cstring>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

constexpr std::array usm_types{UR_USM_TYPE_DEVICE, UR_USM_TYPE_HOST, UR_USM_TYPE_SHARED};

void count_in(const Workspace& workspace, std::span<Word> memory) {
  workspace.run("iota", memory.size(), memory.data(), 1);
  expect_each(workspace.read(memory), [](Word i) { return i + 1; });
}

URR_CASE(allocation_queries, match) {
  const Session session;
  for (const ur_usm_type_t type : usm_types) {
    const Usm data = session.allocate(type, 25);
    const Word* inside = &data[24];
    const auto& context = session.context;
    expect(query<ur_usm_type_t>(urUSMGetMemAllocInfo, context, inside, UR_USM_ALLOC_INFO_TYPE) ==
           type);
    expect(query<Word*>(urUSMGetMemAllocInfo, context, inside, UR_USM_ALLOC_INFO_BASE_PTR) ==
           data.data());
    expect_value(query<std::size_t>(urUSMGetMemAllocInfo, context, inside, UR_USM_ALLOC_INFO_SIZE),
                 100);
    count_in(session, data);
  }
}

URR_CASE(pnext_chains, match) {
  const Session session;
  const ur_usm_device_desc_t on_device{UR_STRUCTURE_TYPE_USM_DEVICE_DESC, nullptr,
                                       UR_USM_DEVICE_MEM_FLAG_WRITE_COMBINED};
  const ur_usm_host_desc_t on_host{UR_STRUCTURE_TYPE_USM_HOST_DESC, &on_device, 0};
  const ur_usm_desc_t description{UR_STRUCTURE_TYPE_USM_DESC, &on_host, UR_USM_ADVICE_FLAG_DEFAULT,
                                  128};
  void* memory = nullptr;
  check(urUSMSharedAlloc(session.context, session.device, &description, nullptr, bytes, &memory));
  const Usm data(session.context, memory, count);
  expect(reinterpret_cast<std::uintptr_t>(memory) % 128 == 0);

  ur_queue_index_properties_t index{UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES, nullptr, 0};
  const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, &index, 0};
  Queue queue;
  check(urQueueCreate(session.context, session.device, &properties, queue.out()));

  const ur_kernel_arg_pointer_properties_t pointer{UR_STRUCTURE_TYPE_KERNEL_ARG_POINTER_PROPERTIES};
  const ur_kernel_arg_value_properties_t value{UR_STRUCTURE_TYPE_KERNEL_ARG_VALUE_PROPERTIES};
  const Kernel iota = session.make_kernel("iota");
  const Word first = 4;
  check(urKernelSetArgPointer(iota, 0, &pointer, memory));
  check(urKernelSetArgValue(iota, 1, sizeof first, &value, &first));
  launch(queue, iota, count);
  check(urQueueFinish(queue));
  expect_each(data, [](Word i) { return i + 4; });
}

URR_CASE(copies_between_all_kinds, match) {
  const Session session;
  const Words source = counting(count);
  for (const ur_usm_type_t from_type : usm_types) {
    for (const ur_usm_type_t to_type : usm_types) {
      const Usm from = session.allocate(from_type, count);
      const Usm to = session.allocate(to_type, count);
      Words result(count);
      copy(session.queue, from.data(), source.data(), count);
      fill(session.queue, to, 5);
      copy(session.queue, &to[1], &from[2], count - 2);
      session.run("twice", count, to);
      copy(session.queue, result.data(), to.data(), count);
      session.finish();
      expect_each(result, [](Word i) { return i == 0 || i == count - 1 ? 10 : 2 * (i + 1); });
    }
  }
}

URR_CASE(blocking_upload_frees_its_source, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 4 * count);
  Words staging(count);
  for (Word part = 0; part < 4; ++part) {
    std::ranges::fill(staging, part + 1);
    check(urEnqueueUSMMemcpy(session.queue, true, &data[part * count], staging.data(), bytes, 0,
                             nullptr, nullptr));
  }
  session.run("twice", data.size(), data);
  expect_each(session.read(data), [](Word i) { return 2 * (i / count + 1); });
}

URR_CASE(upload_partly_from_unfinished_download, match) {
  const Session session;
  const Queue other = session.make_queue();
  const Usm first = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Usm second = session.allocate(UR_USM_TYPE_DEVICE, 3 * count);
  Words staging(3 * count, 7);
  Event downloaded;
  session.run("iota", count, first, 100);
  copy(session.queue, &staging[count], first.data(), count, {}, downloaded.out());
  check(urQueueFlush(session.queue));
  copy(other, second.data(), staging.data(), staging.size(), {downloaded});
  check(urQueueFinish(other));
  session.run("twice", second.size(), second);
  expect_each(session.read(second),
              [](Word i) { return i / count == 1 ? 2 * (i - count + 100) : 14; });
}

URR_CASE(blocking_upload_from_unfinished_download, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 2 * count);
  Words staging(count);
  session.run("iota", count, data, 1);
  copy(session.queue, staging.data(), data.data(), count);
  check(urEnqueueUSMMemcpy(session.queue, true, &data[count], staging.data(), bytes, 0, nullptr,
                           nullptr));
  session.run("twice", data.size(), data);
  expect_each(session.read(data), [](Word i) { return 2 * (i % count + 1); });
}

URR_CASE(download_overwrites_source_of_upload, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  Words staging = counting(count, 1);
  for (int round = 0; round < 4; ++round) {
    copy(session.queue, data.data(), staging.data(), count);
    session.run("twice", count, data);
    copy(session.queue, staging.data(), data.data(), count);
  }
  session.finish();
  expect_each(staging, [](Word i) { return 16 * (i + 1); });
}

URR_CASE(wait_for_the_first_of_two_downloads, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  Words result(count + count / 2);
  Event first;
  session.run("iota", count, data, 1);
  copy(session.queue, result.data(), data.data(), count, {}, first.out());
  session.run("twice", count, data);
  copy(session.queue, &result[count / 2], data.data(), count);
  // The second download may or may not have overwritten the upper half by now.
  check(urEventWait(1, first.list()));
  expect_each(std::span(result).first(count / 2), [](Word i) { return i + 1; });
  session.finish();
  expect_each(std::span(result).subspan(count / 2), [](Word i) { return 2 * (i + 1); });
}

URR_CASE(fill_patterns, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 3 * count);
  for (const std::size_t size : {1, 2, 4, 8, 12, 64, 128, 256}) {
    std::vector<std::uint8_t> pattern(size);
    for (std::size_t i = 0; i < size; ++i) pattern[i] = size + i;
    Words expected(data.size());
    for (std::size_t at = 0; at < data.size_bytes(); at += size) {
      std::memcpy(reinterpret_cast<char*>(expected.data()) + at, pattern.data(), size);
    }
    check(urEnqueueUSMFill(session.queue, data.data(), size, pattern.data(), data.size_bytes(), 0,
                           nullptr, nullptr));
    std::ranges::fill(pattern, 0);
    session.run("add", data.size(), data, 1);
    expect_each(session.read(data), [&](Word i) { return expected[i] + 1; });
  }
}

URR_CASE(usm_copy_2d, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 16 * 16);
  const Usm other = session.allocate(UR_USM_TYPE_DEVICE, 8 * 4);
  // The last row ends where its width does, not at its pitch.
  const Words source = counting(10 * 3 + 6);
  Words result(7 * 3 + 6, 99);
  const auto copy_2d = [&](bool blocking, Word* to, Word to_pitch, const Word* from, Word pitch) {
    check(urEnqueueUSMMemcpy2D(session.queue, blocking, to, to_pitch * sizeof(Word), from,
                               pitch * sizeof(Word), 6 * sizeof(Word), 4, 0, nullptr, nullptr));
  };
  fill(session.queue, data, 0);
  copy_2d(false, &data[17], 16, source.data(), 10);
  session.run("add", data.size(), data, 1);
  copy_2d(false, other.data(), 8, &data[17], 16);
  copy_2d(true, result.data(), 7, other.data(), 8);
  expect_each(result, [](Word i) { return i % 7 == 6 ? 99 : i / 7 * 10 + i % 7 + 1; });
}

URR_CASE(usm_fill_2d, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, 16 * 16);
  std::ranges::fill(data, 1);
  const Word pattern = 50;
  check(urEnqueueUSMFill2D(session.queue, data.data(), 16 * sizeof(Word), sizeof pattern, &pattern,
                           6 * sizeof(Word), 4, 0, nullptr, nullptr));
  session.run("twice", data.size(), data);
  session.finish();
  expect_each(data, [](Word i) { return i % 16 < 6 && i / 16 < 4 ? 100 : 2; });
}

URR_CASE(prefetch_and_advise, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, count);
  std::ranges::fill(data, 4);
  Event advised;
  check(urEnqueueUSMAdvise(session.queue, data.data(), bytes, UR_USM_ADVICE_FLAG_DEFAULT,
                           advised.out()));
  check(urEnqueueUSMPrefetch(session.queue, &data[16], bytes / 2, UR_USM_MIGRATION_FLAG_DEFAULT, 1,
                             advised.list(), nullptr));
  session.run("twice", count, data);
  session.finish();
  expect_all(data, 8);
}

URR_CASE(listed_indirect_pointers, match) {
  const Session session;
  const Usm target = session.allocate(UR_USM_TYPE_SHARED, count);
  const Usm table = session.allocate(UR_USM_TYPE_DEVICE, 2);
  std::ranges::fill(target, 1);
  const std::array<const void*, 1> listed{target.data()};
  const Kernel kernel = session.make_kernel("add_through");
  check(urKernelSetExecInfo(kernel, UR_KERNEL_EXEC_INFO_USM_PTRS, sizeof listed, nullptr,
                            listed.data()));
  // The address reaches the device only as the pattern of a fill.
  const Word* address = &target[9];
  check(urEnqueueUSMFill(session.queue, table.data(), table.size_bytes(), &address,
                         table.size_bytes(), 0, nullptr, nullptr));
  set_arguments(kernel, table, 5);
  launch(session.queue, kernel, 1);
  session.finish();
  expect_each(target, [](Word i) { return i == 9 ? 6 : 1; });
}

URR_CASE(pointer_table_in_a_buffer, match) {
  const Session session;
  const Usm target = session.allocate(UR_USM_TYPE_HOST, count);
  std::ranges::fill(target, 1);
  std::array<Word*, 2> addresses{&target.front(), &target.back()};
  const Mem table = session.make_buffer(4, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, addresses.data());
  session.run("add_through", addresses.size(), table, 5);
  session.run("add_in_struct", 1, Addition{.amount = 9, .data = &target[1]});
  session.finish();
  expect_each(target, [](Word i) { return i == 0 || i == count - 1 ? 6 : i == 1 ? 10 : 1; });
}

URR_CASE(pool, match) {
  const Session session;
  const ur_usm_pool_limits_desc_t limits{UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC, nullptr, 1 << 20,
                                         1 << 16};
  ur_usm_pool_desc_t description{UR_STRUCTURE_TYPE_USM_POOL_DESC, &limits, 0};
  Owned<ur_usm_pool_handle_t, urUSMPoolRelease> owner;
  check(urUSMPoolCreate(session.context, &description, owner.out()));
  check(urUSMPoolRetain(owner));
  check(urUSMPoolRelease(owner));
  expect(query<ur_context_handle_t>(urUSMPoolGetInfo, owner, UR_USM_POOL_INFO_CONTEXT) ==
         session.context);
  for (int round = 0; round < 3; ++round) {
    void* memory = nullptr;
    check(urUSMDeviceAlloc(session.context, session.device, nullptr, owner, bytes, &memory));
    count_in(session, Usm(session.context, memory, count));
    check(urUSMSharedAlloc(session.context, session.device, nullptr, owner, bytes, &memory));
    count_in(session, Usm(session.context, memory, count));
    check(urUSMHostAlloc(session.context, nullptr, owner, bytes, &memory));
    count_in(session, Usm(session.context, memory, count));
  }
}

void allocate_in_queue(const Session& session, decltype(urEnqueueUSMDeviceAllocExp) allocate,
                       ur_usm_pool_handle_t from) {
  Words result(3 * count);
  for (Word round = 0; round < 3; ++round) {
    void* memory = nullptr;
    check(allocate(session.queue, from, bytes, nullptr, 0, nullptr, &memory, nullptr));
    session.run("iota", count, memory, round * count + 1);
    copy(session.queue, &result[round * count], static_cast<Word*>(memory), count);
    check(urEnqueueUSMFreeExp(session.queue, from, memory, 0, nullptr, nullptr));
  }
  session.finish();
  expect_each(result, [](Word i) { return i + 1; });
}

URR_CASE(async_device_allocation, match) {
  allocate_in_queue(Session(), urEnqueueUSMDeviceAllocExp, nullptr);
}
URR_CASE(async_host_allocation, match) {
  allocate_in_queue(Session(), urEnqueueUSMHostAllocExp, nullptr);
}
URR_CASE(async_shared_allocation, match) {
  allocate_in_queue(Session(), urEnqueueUSMSharedAllocExp, nullptr);
}

URR_CASE(async_allocation_from_a_pool, match) {
  const Session session;
  ur_usm_pool_desc_t description{UR_STRUCTURE_TYPE_USM_POOL_DESC, nullptr,
                                 UR_USM_POOL_FLAG_USE_NATIVE_MEMORY_POOL_EXP};
  ur_usm_pool_handle_t handle = nullptr;
  check(urUSMPoolCreateExp(session.context, session.device, &description, &handle));
  allocate_in_queue(session, urEnqueueUSMDeviceAllocExp, handle);
  check(urUSMPoolTrimToExp(session.context, session.device, handle, 0));
  check(urUSMPoolDestroyExp(session.context, session.device, handle));
}

URR_CASE(virtual_memory, match) {
  const Session session;
  require_device(session.device, UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT, "virtual memory");
  const auto size =
      query<std::size_t>(urVirtualMemGranularityGetInfo, session.context, session.device, bytes,
                         UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM);
  Owned<ur_physical_mem_handle_t, urPhysicalMemRelease> physical;
  check(urPhysicalMemCreate(session.context, session.device, size, nullptr, physical.out()));
  void* start = nullptr;
  check(urVirtualMemReserve(session.context, nullptr, size, &start));
  check(urVirtualMemMap(session.context, start, size, physical, 0,
                        UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY));
  check(urVirtualMemSetAccess(session.context, start, size, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE));
  count_in(session, {static_cast<Word*>(start), count});
  check(urVirtualMemUnmap(session.context, start, size));
  check(urVirtualMemFree(session.context, start, size));
}

URR_CASE(copy_without_a_queue, unreplayable) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Usm source = session.allocate(UR_USM_TYPE_HOST, count);
  std::ranges::fill(source, 3);
  session.run("twice", count, source);
  session.finish();
  check(urUSMContextMemcpyExp(session.context, data.data(), source.data(), bytes));
  session.run("twice", count, data);
  expect_all(session.read(data), 12);
}

URR_CASE(imported_host_memory, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  Words staging = counting(count);
  check(urUSMImportExp(session.context, staging.data(), bytes));
  copy(session.queue, data.data(), staging.data(), count);
  session.run("twice", count, data);
  copy(session.queue, staging.data(), data.data(), count);
  session.finish();
  check(urUSMReleaseExp(session.context, staging.data()));
  expect_each(staging, [](Word i) { return 2 * i; });
}

}  // namespace
}  // namespace urr::programs
