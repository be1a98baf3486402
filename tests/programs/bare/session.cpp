#include "tests/programs/bare/session.hpp"

#include <numeric>
#include <string>

namespace urr::programs {
namespace {

const ur_event_handle_t* list_or_null(const WaitList& events) {
  return events.empty() ? nullptr : events.data();
}

}  // namespace

void check(ur_result_t result, std::source_location where) {
  if (result == UR_RESULT_SUCCESS) return;
  // The loader answers "uninitialized" for a function that the adapter does not have.
  if (result == UR_RESULT_ERROR_UNSUPPORTED_FEATURE || result == UR_RESULT_ERROR_UNINITIALIZED ||
      result == UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION) {
    throw Unsupported("the call at " + (where.file_name() + (':' + std::to_string(where.line()))));
  }
  fail("the call failed with UR error " + std::to_string(result), where);
}

Runtime::Runtime(ur_loader_config_handle_t config) {
  check(urLoaderInit(0, config));
  std::uint32_t count = 0;
  check(urAdapterGet(0, nullptr, &count));
  std::vector<ur_adapter_handle_t> adapters(count);
  if (count > 0) check(urAdapterGet(count, adapters.data(), nullptr));
  for (ur_adapter_handle_t each : adapters) *adapters_.emplace_back().out() = each;

  for (ur_adapter_handle_t each : adapters) {
    if (urPlatformGet(each, 0, nullptr, &count) != UR_RESULT_SUCCESS || count == 0) continue;
    std::vector<ur_platform_handle_t> platforms(count);
    check(urPlatformGet(each, count, platforms.data(), nullptr));
    for (ur_platform_handle_t candidate : platforms) {
      check(urDeviceGetSelected(candidate, UR_DEVICE_TYPE_ALL, 0, nullptr, &count));
      if (count == 0) continue;
      check(urDeviceGetSelected(candidate, UR_DEVICE_TYPE_ALL, 1, &device, nullptr));
      adapter = each;
      platform = candidate;
      return;
    }
  }
  throw std::runtime_error("no device was found; check OCL_ICD_VENDORS and ONEAPI_DEVICE_SELECTOR");
}

Runtime::~Runtime() {
  adapters_.clear();
  urLoaderTearDown();
}

Workspace::Workspace(const std::vector<ur_device_handle_t>& devices) : device(devices.at(0)) {
  check(urContextCreate(devices.size(), devices.data(), nullptr, context.out()));
  queue = make_queue();
  program = make_program(words_spirv());
  check(urProgramBuild(context, program, nullptr));
}

Queue Workspace::make_queue(ur_queue_flags_t flags) const {
  const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, nullptr, flags};
  Queue made;
  check(urQueueCreate(context, device, &properties, made.out()));
  return made;
}

Program Workspace::make_program(std::span<const unsigned char> spirv) const {
  Program made;
  check(urProgramCreateWithIL(context, spirv.data(), spirv.size(), nullptr, made.out()));
  return made;
}

Kernel Workspace::make_kernel(const char* name, ur_program_handle_t from) const {
  Kernel made;
  check(urKernelCreate(from != nullptr ? from : program, name, made.out()));
  const ur_bool_t yes = 1;
  check(urKernelSetExecInfo(made, UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, sizeof yes, nullptr,
                            &yes));
  return made;
}

Usm Workspace::allocate(ur_usm_type_t type, std::size_t words) const {
  const std::size_t size = words * sizeof(Word);
  void* memory = nullptr;
  if (type == UR_USM_TYPE_HOST) {
    check(urUSMHostAlloc(context, nullptr, nullptr, size, &memory));
  } else if (type == UR_USM_TYPE_SHARED) {
    check(urUSMSharedAlloc(context, device, nullptr, nullptr, size, &memory));
  } else {
    check(urUSMDeviceAlloc(context, device, nullptr, nullptr, size, &memory));
  }
  return {context, memory, words};
}

Mem Workspace::make_buffer(std::size_t words, ur_mem_flags_t flags, void* host) const {
  const ur_buffer_properties_t properties{UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, nullptr, host};
  Mem made;
  check(urMemBufferCreate(context, flags, words * sizeof(Word),
                          host != nullptr ? &properties : nullptr, made.out()));
  return made;
}

Words Workspace::read(std::span<const Word> memory) const {
  Words words(memory.size());
  check(urEnqueueUSMMemcpy(queue, true, words.data(), memory.data(), memory.size_bytes(), 0,
                           nullptr, nullptr));
  return words;
}

Words Workspace::read(ur_mem_handle_t buffer, std::size_t words) const {
  Words found(words);
  check(urEnqueueMemBufferRead(queue, buffer, true, 0, words * sizeof(Word), found.data(), 0,
                               nullptr, nullptr));
  return found;
}

std::span<const unsigned char> words_spirv() {
  static constexpr unsigned char bytes[] = {
#include "words.spv.inc"
  };
  return bytes;
}

void launch(ur_queue_handle_t queue, ur_kernel_handle_t kernel, std::size_t items,
            const WaitList& after, ur_event_handle_t* done) {
  const std::size_t offset = 0;
  check(urEnqueueKernelLaunch(queue, kernel, 1, &offset, &items, nullptr, 0, nullptr, after.size(),
                              list_or_null(after), done));
}

void copy(ur_queue_handle_t queue, Word* to, const Word* from, std::size_t words,
          const WaitList& after, ur_event_handle_t* done) {
  check(urEnqueueUSMMemcpy(queue, false, to, from, words * sizeof(Word), after.size(),
                           list_or_null(after), done));
}

void fill(ur_queue_handle_t queue, std::span<Word> memory, Word value, const WaitList& after,
          ur_event_handle_t* done) {
  check(urEnqueueUSMFill(queue, memory.data(), sizeof value, &value, memory.size_bytes(),
                         after.size(), list_or_null(after), done));
}

Words counting(std::size_t count, Word first) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

}  // namespace urr::programs
