// Buffers, images and samplers.
#include <algorithm>
#include <array>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

constexpr unsigned char images_spirv[] = {
#include "images.spv.inc"
};

constexpr ur_mem_flags_t use_host = UR_MEM_FLAG_READ_WRITE | UR_MEM_FLAG_USE_HOST_POINTER;
constexpr ur_mem_flags_t copy_host = UR_MEM_FLAG_READ_WRITE | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER;

/// Without `done`, the map blocks.
std::span<Word> map(const Session& session, ur_mem_handle_t buffer, ur_map_flags_t flags,
                    Word first, Word words, ur_event_handle_t* done = nullptr) {
  void* memory = nullptr;
  check(urEnqueueMemBufferMap(session.queue, buffer, done == nullptr, flags, first * sizeof(Word),
                              words * sizeof(Word), 0, nullptr, done, &memory));
  return {static_cast<Word*>(memory), words};
}

void unmap(const Session& session, ur_mem_handle_t buffer, std::span<Word> mapped) {
  check(urEnqueueMemUnmap(session.queue, buffer, mapped.data(), 0, nullptr, nullptr));
}

URR_CASE(buffer_write_fill_copy_read, match) {
  const Session session;
  const Mem first = session.make_buffer(count);
  const Mem second = session.make_buffer(count, UR_MEM_FLAG_ALLOC_HOST_POINTER);
  const Words source = counting(count);
  const std::array<Word, 2> pattern{5, 6};
  Words result(count - 4);
  const auto& queue = session.queue;
  check(urEnqueueMemBufferWrite(queue, first, false, 0, bytes, source.data(), 0, nullptr, nullptr));
  check(urEnqueueMemBufferFill(queue, second, pattern.data(), sizeof pattern, 0, bytes, 0, nullptr,
                               nullptr));
  check(urEnqueueMemBufferCopy(queue, first, second, 8, bytes / 2, bytes / 2, 0, nullptr, nullptr));
  session.run("twice", count, second);
  check(urEnqueueMemBufferRead(queue, second, false, 16, bytes - 16, result.data(), 0, nullptr,
                               nullptr));
  session.finish();
  expect_each(result,
              [](Word i) { return 2 * (i + 4 < count / 2 ? 5 + i % 2 : i + 6 - count / 2); });
}

URR_CASE(buffer_copies_its_host_memory, match) {
  const Session session;
  Words source = counting(count);
  const Mem buffer = session.make_buffer(count, copy_host, source.data());
  std::ranges::fill(source, 0xdead);
  session.run("twice", count, buffer);
  expect_each(session.read(buffer, count), [](Word i) { return 2 * i; });
}

URR_CASE(buffer_uses_its_host_memory, match) {
  const Session session;
  alignas(4096) static std::array<Word, count + 1> storage;
  // A driver shares aligned memory, and keeps a copy of the rest.
  for (const Word skip : {0, 1}) {
    const std::span<Word> host(&storage[skip], count);
    std::ranges::copy(counting(count), host.begin());
    const Mem buffer = session.make_buffer(count, use_host, host.data());
    session.run("twice", count, buffer);
    const auto mapped = map(session, buffer, UR_MAP_FLAG_READ | UR_MAP_FLAG_WRITE, 0, count);
    expect(mapped.data() == host.data());
    expect_each(host, [](Word i) { return 2 * i; });
    host[7] = 500;
    unmap(session, buffer, mapped);
    session.run("add", count, buffer, 1);
    // The buffer's own host memory is a legal target of a read.
    check(urEnqueueMemBufferRead(session.queue, buffer, true, 0, bytes, host.data(), 0, nullptr,
                                 nullptr));
    expect_each(host, [](Word i) { return i == 7 ? 501 : 2 * i + 1; });
  }
}

URR_CASE(sub_buffers, match) {
  const Session session;
  Words source = counting(4 * count);
  Mem whole = session.make_buffer(source.size(), copy_host, source.data());
  std::array<Mem, 2> parts;
  for (const Word part : {0, 1}) {
    const ur_buffer_region_t region{UR_STRUCTURE_TYPE_BUFFER_REGION, nullptr,
                                    (1 + 2 * part) * bytes, bytes};
    check(urMemBufferPartition(whole, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region,
                               parts[part].out()));
  }
  session.run("blend", count, parts[0], parts[1], 0);
  expect_each(session.read(whole, source.size()),
              [](Word i) { return i / count == 1 ? 31 * i + i + 2 * count : i; });
  whole.reset();
  session.run("twice", count, parts[1]);
  const auto mapped = map(session, parts[1], UR_MAP_FLAG_READ, 4, 8);
  expect_each(mapped, [](Word i) { return 2 * (3 * count + 4 + i); });
  unmap(session, parts[1], mapped);
  session.finish();
}

URR_CASE(map_for_writing, match) {
  const Session session;
  const Mem buffer = session.make_buffer(count);
  session.run("iota", count, buffer, 1);
  const auto kept = map(session, buffer, UR_MAP_FLAG_WRITE, 16, 16);
  const auto replaced = map(session, buffer, UR_MAP_FLAG_WRITE_INVALIDATE_REGION, 64, 64);
  kept[1] = 1000;
  std::ranges::fill(replaced, 0);
  unmap(session, buffer, replaced);
  unmap(session, buffer, kept);
  session.run("twice", count, buffer);
  expect_each(session.read(buffer, count), [](Word i) {
    return i == 17 ? 2000 : i / 64 == 1 ? 0 : 2 * (i + 1);
  });
}

URR_CASE(non_blocking_maps, match) {
  const Session session;
  const Mem buffer = session.make_buffer(count);
  session.run("iota", count, buffer, 1);
  // Two maps for reading may overlap, and may return the same pointer.
  std::array<Event, 2> done;
  const auto first = map(session, buffer, UR_MAP_FLAG_READ, 0, count, done[0].out());
  const auto second = map(session, buffer, UR_MAP_FLAG_READ, 0, 8, done[1].out());
  check(urEventWait(1, done[1].list()));
  expect_each(second, [](Word i) { return i + 1; });
  unmap(session, buffer, second);
  expect_each(first, [](Word i) { return i + 1; });
  unmap(session, buffer, first);

  // This one is unmapped before the host could have looked at it.
  session.run("twice", count, buffer);
  unmap(session, buffer,
        map(session, buffer, UR_MAP_FLAG_READ | UR_MAP_FLAG_WRITE, 0, count, done[0].out()));
  session.run("add", count, buffer, 1);
  expect_each(session.read(buffer, count), [](Word i) { return 2 * i + 3; });
}

URR_CASE(copies_through_mapped_memory, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Mem buffer = session.make_buffer(count, UR_MEM_FLAG_ALLOC_HOST_POINTER);
  session.run("iota", count, data, 1);
  auto mapped = map(session, buffer, UR_MAP_FLAG_WRITE_INVALIDATE_REGION, 0, count);
  copy(session.queue, mapped.data(), data.data(), count);
  unmap(session, buffer, mapped);
  session.run("twice", count, buffer);
  mapped = map(session, buffer, UR_MAP_FLAG_READ, 0, count);
  copy(session.queue, data.data(), mapped.data(), count);
  unmap(session, buffer, mapped);
  expect_each(session.read(data), [](Word i) { return 2 * (i + 1); });
}

URR_CASE(buffer_transfers_with_host_usm, match) {
  const Session session;
  const Usm staging = session.allocate(UR_USM_TYPE_HOST, count);
  const Mem buffer = session.make_buffer(count);
  std::ranges::fill(staging, 1);
  session.run("add", count, staging, 2);
  check(urEnqueueMemBufferWrite(session.queue, buffer, false, 0, bytes, staging.data(), 0, nullptr,
                                nullptr));
  session.run("twice", count, buffer);
  check(urEnqueueMemBufferRead(session.queue, buffer, false, 0, bytes, staging.data(), 0, nullptr,
                               nullptr));
  session.run("add", count, staging, 1);
  session.finish();
  expect_all(staging, 7);
}

URR_CASE(rectangular_copies, match) {
  const Session session;
  constexpr Box in_source{1, 1, 0, 5, 6};
  constexpr Box in_first{2, 0, 1, 8, 4};
  constexpr Box in_second{0, 3, 2, 4, 8};
  constexpr Box in_result{3, 2, 1, 7, 7};
  Words source = counting(count, 1);
  Words result(count, 99);
  Words expected(count, 3);
  const Mem first = session.make_buffer(count, copy_host, expected.data());
  const Mem second = session.make_buffer(count, copy_host, expected.data());
  check(urEnqueueMemBufferWriteRect(session.queue, first, false, in_first.origin(),
                                    in_source.origin(), Box::region, in_first.row_pitch(),
                                    in_first.slice_pitch(), in_source.row_pitch(),
                                    in_source.slice_pitch(), source.data(), 0, nullptr, nullptr));
  check(urEnqueueMemBufferCopyRect(session.queue, first, second, in_first.origin(),
                                   in_second.origin(), Box::region, in_first.row_pitch(),
                                   in_first.slice_pitch(), in_second.row_pitch(),
                                   in_second.slice_pitch(), 0, nullptr, nullptr));
  session.run("twice", count, second);
  check(urEnqueueMemBufferReadRect(session.queue, second, false, in_second.origin(),
                                   in_result.origin(), Box::region, in_second.row_pitch(),
                                   in_second.slice_pitch(), in_result.row_pitch(),
                                   in_result.slice_pitch(), result.data(), 0, nullptr, nullptr));
  // The gaps between the rows stay the host's, while the read is under way.
  const Word gap = in_result.index(0) + Box::width;
  result[gap] = 77;
  session.finish();

  copy_box(expected, in_second, source, in_source);
  for (Word& word : expected) word *= 2;
  expect_each(session.read(second, count), [&](Word i) { return expected[i]; });
  Words expected_result(count, 99);
  expected_result[gap] = 77;
  copy_box(expected_result, in_result, expected, in_second);
  expect_each(result, [&](Word i) { return expected_result[i]; });
}

URR_CASE(rectangular_copies_with_default_pitches, match) {
  const Session session;
  const Mem buffer = session.make_buffer(Box::width * Box::height * Box::depth);
  Words words = counting(Box::width * Box::height * Box::depth);
  check(urEnqueueMemBufferWriteRect(session.queue, buffer, true, {}, {}, Box::region, 0, 0, 0, 0,
                                    words.data(), 0, nullptr, nullptr));
  session.run("twice", words.size(), buffer);
  check(urEnqueueMemBufferReadRect(session.queue, buffer, true, {}, {}, Box::region, 0, 0, 0, 0,
                                   words.data(), 0, nullptr, nullptr));
  expect_each(words, [](Word i) { return 2 * i; });
}

constexpr std::size_t side = 8;
constexpr std::size_t padded_row = 10;

/// An image with one word in each texel.
Mem make_image(const Session& session, std::size_t depth, ur_mem_flags_t flags = 0,
               Word* padded_rows = nullptr) {
  require_device(session.device, UR_DEVICE_INFO_IMAGE_SUPPORT, "images");
  const ur_image_format_t format{UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8};
  const ur_image_desc_t description{
      .stype = UR_STRUCTURE_TYPE_IMAGE_DESC,
      .type = depth == 1 ? UR_MEM_TYPE_IMAGE2D : UR_MEM_TYPE_IMAGE3D,
      .width = side,
      .height = side,
      .depth = depth,
      .arraySize = 1,
      .rowPitch = padded_rows != nullptr ? padded_row * sizeof(Word) : 0};
  Mem image;
  check(urMemImageCreate(session.context, flags | UR_MEM_FLAG_READ_WRITE, &format, &description,
                         padded_rows, image.out()));
  return image;
}

void sample_image(ur_mem_flags_t flags, ur_sampler_addressing_mode_t addressing) {
  const Session session;
  Words source = counting(padded_row * side);
  const Mem in = make_image(session, 1, flags, source.data());
  const Mem out = make_image(session, 1);
  expect_value(query<std::size_t>(urMemImageGetInfo, in, UR_IMAGE_INFO_WIDTH), side);

  const ur_sampler_desc_t description{UR_STRUCTURE_TYPE_SAMPLER_DESC, nullptr, false, addressing,
                                      UR_SAMPLER_FILTER_MODE_NEAREST};
  Sampler sampler;
  check(urSamplerCreate(session.context, &description, sampler.out()));
  check(urSamplerRetain(sampler));
  check(urSamplerRelease(sampler));
  expect(query<ur_sampler_addressing_mode_t>(urSamplerGetInfo, sampler,
                                             UR_SAMPLER_INFO_ADDRESSING_MODE) == addressing);

  const Program program = session.make_program(images_spirv);
  check(urProgramBuild(session.context, program, nullptr));
  const Kernel shift = session.make_kernel("shift_left", program);
  set_arguments(shift, in, sampler, out);
  const std::array<std::size_t, 2> offset{};
  const std::array<std::size_t, 2> size{side, side};
  check(urEnqueueKernelLaunch(session.queue, shift, 2, offset.data(), size.data(), nullptr, 0,
                              nullptr, 0, nullptr, nullptr));
  Words result(side * side);
  check(urEnqueueMemImageRead(session.queue, out, true, {}, {side, side, 1}, 0, 0, result.data(), 0,
                              nullptr, nullptr));
  expect_each(result, [&](Word i) {
    const Word place = i / side * padded_row + i % side;
    const Word beyond = addressing == UR_SAMPLER_ADDRESSING_MODE_CLAMP ? 0 : place;
    return 0x01010101 + (i % side == side - 1 ? beyond : place + 1);
  });
}

URR_CASE(sampled_image_copies_its_host_memory, match) {
  sample_image(UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE);
}

URR_CASE(sampled_image_uses_its_host_memory, match) {
  sample_image(UR_MEM_FLAG_USE_HOST_POINTER, UR_SAMPLER_ADDRESSING_MODE_CLAMP);
}

URR_CASE(image_write_copy_read, match) {
  const Session session;
  const Mem first = make_image(session, 4);
  const Mem second = make_image(session, 4);
  constexpr Box in_source{0, 0, 0, 5, 6};
  constexpr Box in_result{0, 0, 0, 4, 5};
  constexpr ur_rect_region_t texels{Box::width, Box::height, Box::depth};
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  Words source(count);
  Words result(count, 99);
  session.run("iota", count, data, 1);
  copy(session.queue, source.data(), data.data(), count);
  check(urEnqueueMemImageWrite(session.queue, first, false, {1, 2, 1}, texels,
                               in_source.row_pitch(), in_source.slice_pitch(), source.data(), 0,
                               nullptr, nullptr));
  check(urEnqueueMemImageCopy(session.queue, first, second, {1, 2, 1}, {4, 0, 2}, texels, 0,
                              nullptr, nullptr));
  check(urEnqueueMemImageRead(session.queue, second, false, {4, 0, 2}, texels,
                              in_result.row_pitch(), in_result.slice_pitch(), result.data(), 0,
                              nullptr, nullptr));
  session.finish();
  Words expected(count, 99);
  copy_box(expected, in_result, counting(count, 1), in_source);
  expect_each(result, [&](Word i) { return expected[i]; });
}

}  // namespace
}  // namespace urr::programs
