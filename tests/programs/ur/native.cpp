// What reaches past UR into the driver or the process, and so cannot be replayed.
#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

/// A session that has done some work which a replay can check.
struct Started : Session {
  Started() { do_ordinary_work(*this); }
};

template <typename Memory>
void count_in(ur_queue_handle_t queue, ur_kernel_handle_t iota, const Memory& memory) {
  set_arguments(iota, memory, 1);
  launch(queue, iota, count);
  check(urQueueFinish(queue));
}

void count_with(const Session& session, ur_queue_handle_t queue, ur_kernel_handle_t iota) {
  const Mem buffer = session.make_buffer(count);
  count_in(queue, iota, buffer);
  expect_each(session.read(buffer, count), [](Word i) { return i + 1; });
}

URR_CASE(native_kernel, unreplayable) {
  const Started session;
  const Kernel original = session.make_kernel("iota");
  ur_native_handle_t native = 0;
  check(urKernelGetNativeHandle(original, &native));
  Kernel kernel;
  check(urKernelCreateWithNativeHandle(native, session.context, session.program, nullptr,
                                       kernel.out()));
  count_with(session, session.queue, kernel);
}

URR_CASE(native_program, unreplayable) {
  const Started session;
  ur_native_handle_t native = 0;
  check(urProgramGetNativeHandle(session.program, &native));
  Program program;
  check(urProgramCreateWithNativeHandle(native, session.context, nullptr, program.out()));
  count_with(session, session.queue, session.make_kernel("iota", program));
}

URR_CASE(native_buffer, unreplayable) {
  const Started session;
  const Mem original = session.make_buffer(count);
  ur_native_handle_t native = 0;
  check(urMemGetNativeHandle(original, session.device, &native));
  Mem buffer;
  check(urMemBufferCreateWithNativeHandle(native, session.context, nullptr, buffer.out()));
  count_in(session.queue, session.make_kernel("iota"), buffer);
  expect_each(session.read(original, count), [](Word i) { return i + 1; });
}

URR_CASE(native_queue_and_event, unreplayable) {
  const Started session;
  ur_native_handle_t native = 0;
  check(urQueueGetNativeHandle(session.queue, nullptr, &native));
  Queue queue;
  check(
      urQueueCreateWithNativeHandle(native, session.context, session.device, nullptr, queue.out()));
  Event original;
  check(urEnqueueEventsWait(queue, 0, nullptr, original.out()));
  check(urEventGetNativeHandle(original, &native));
  Event event;
  check(urEventCreateWithNativeHandle(native, session.context, nullptr, event.out()));
  check(urEventWait(1, event.list()));
  count_with(session, queue, session.make_kernel("iota"));
}

URR_CASE(native_platform_device_and_context, unreplayable) {
  const Started session;
  ur_native_handle_t native = 0;
  check(urPlatformGetNativeHandle(session.platform, &native));
  ur_platform_handle_t platform = nullptr;
  check(urPlatformCreateWithNativeHandle(native, session.adapter, nullptr, &platform));
  check(urDeviceGetNativeHandle(session.device, &native));
  Device device;
  check(urDeviceCreateWithNativeHandle(native, session.adapter, nullptr, device.out()));
  check(urContextGetNativeHandle(session.context, &native));
  Context context;
  check(urContextCreateWithNativeHandle(native, session.adapter, 1, device.list(), nullptr,
                                        context.out()));
  Queue queue;
  check(urQueueCreate(context, device, nullptr, queue.out()));
  count_with(session, queue, session.make_kernel("iota"));
}

URR_CASE(native_image_and_sampler, unreplayable) {
  const Started session;
  require_device(session.device, UR_DEVICE_INFO_IMAGE_SUPPORT, "images");
  const ur_image_format_t format{UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8};
  const ur_image_desc_t shape{UR_STRUCTURE_TYPE_IMAGE_DESC, nullptr, UR_MEM_TYPE_IMAGE2D, 8, 4, 1};
  Mem image;
  check(urMemImageCreate(session.context, UR_MEM_FLAG_READ_WRITE, &format, &shape, nullptr,
                         image.out()));
  ur_native_handle_t native = 0;
  check(urMemGetNativeHandle(image, session.device, &native));
  Mem same_image;
  check(urMemImageCreateWithNativeHandle(native, session.context, &format, &shape, nullptr,
                                         same_image.out()));
  expect_value(query<std::size_t>(urMemImageGetInfo, same_image, UR_IMAGE_INFO_HEIGHT), 4);

  const ur_sampler_desc_t description{UR_STRUCTURE_TYPE_SAMPLER_DESC};
  Sampler sampler;
  check(urSamplerCreate(session.context, &description, sampler.out()));
  check(urSamplerGetNativeHandle(sampler, &native));
  Sampler same_sampler;
  check(urSamplerCreateWithNativeHandle(native, session.context, nullptr, same_sampler.out()));
}

URR_CASE(native_command, unreplayable) {
  const Started session;
  bool called = false;
  const auto command = [](ur_queue_handle_t, void* flag) { *static_cast<bool*>(flag) = true; };
  check(urEnqueueNativeCommandExp(session.queue, command, &called, 0, nullptr, nullptr, 0, nullptr,
                                  nullptr));
  session.finish();
  expect(called);
}

URR_CASE(external_memory, unreplayable) {
  const Started session;
  require_device(session.device, UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP,
                 "external memory");
  require_device(session.device, UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP,
                 "exportable memory");
  constexpr auto type = UR_EXP_EXTERNAL_MEM_TYPE_OPAQUE_FD;
  void* exported = nullptr;
  check(urMemoryExportAllocExportableMemoryExp(session.context, session.device, 0, bytes, type,
                                               &exported));
  ur_exp_file_descriptor_t file{UR_STRUCTURE_TYPE_EXP_FILE_DESCRIPTOR};
  check(urMemoryExportExportMemoryHandleExp(session.context, session.device, type, exported,
                                            &file.fd));
  ur_exp_external_mem_desc_t description{UR_STRUCTURE_TYPE_EXP_EXTERNAL_MEM_DESC, &file};
  ur_exp_external_mem_handle_t external = nullptr;
  check(urBindlessImagesImportExternalMemoryExp(session.context, session.device, bytes, type,
                                                &description, &external));
  void* imported = nullptr;
  check(urBindlessImagesMapExternalLinearMemoryExp(session.context, session.device, 0, bytes,
                                                   external, &imported));
  count_in(session.queue, session.make_kernel("iota"), imported);
  expect_each(session.read({static_cast<Word*>(exported), count}), [](Word i) { return i + 1; });
  check(urBindlessImagesFreeMappedLinearMemoryExp(session.context, session.device, imported));
  check(urBindlessImagesReleaseExternalMemoryExp(session.context, session.device, external));
  check(urMemoryExportFreeExportableMemoryExp(session.context, session.device, exported));
}

}  // namespace
}  // namespace urr::programs
