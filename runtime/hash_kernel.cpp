#include "runtime/hash_kernel.hpp"

#include "support/error.hpp"
#include "support/fast_paths.hpp"

namespace urr::runtime {
namespace {

#ifdef URR_HAS_HASH_KERNEL
constexpr unsigned char spirv_bytes[] = {
#include "chunk_hash.spv.inc"
};
constexpr unsigned char ptx_bytes[] = {
#include "chunk_hash.ptx.inc"
    0};
constexpr std::span<const unsigned char> spirv(spirv_bytes);
constexpr std::span<const unsigned char> ptx(ptx_bytes);
#else
constexpr std::span<const unsigned char> spirv;
constexpr std::span<const unsigned char> ptx;
#endif

constexpr std::size_t chunks_a_launch = (1 << 30) / chunk::size;

struct KernelArgument {
  enum class Kind : std::uint8_t { number, pointer, mem } kind;
  std::uint64_t word;
};
using Kind = KernelArgument::Kind;

bool takes_ptx(const Runtime& runtime, Handle device) {
  const NativeStruct binary(runtime.release(), Struct::device_binary,
                            {{Field::pDeviceTargetSpec, "nvptx64"}});
  std::uint32_t selected = 1;
  const Result result =
      runtime.call(Function::urDeviceSelectBinary, {{Field::hDevice, device},
                                                    {Field::pBinaries, binary.data()},
                                                    {Field::NumBinaries, 1},
                                                    {Field::pSelectedBinary, &selected}});
  return result == ur::result::success && selected == 0;
}

Result set_argument(const Runtime& runtime, Handle kernel, std::size_t index,
                    const KernelArgument& argument) {
  const Arguments place{{Field::hKernel, kernel}, {Field::argIndex, index}};
  if (argument.kind == Kind::number) {
    return runtime.call(
        Function::urKernelSetArgValue, place,
        {{Field::argSize, sizeof argument.word}, {Field::pArgValue, &argument.word}});
  }
  return runtime.call(
      argument.kind == Kind::mem ? Function::urKernelSetArgMemObj : Function::urKernelSetArgPointer,
      place, {{Field::hArgValue, argument.word}, {Field::pArgValue, argument.word}});
}

/// For a release whose launches carry their arguments.
void describe_argument(const Native& item, std::size_t index, const KernelArgument& argument) {
  namespace type = ur::exp_kernel_arg_type;
  item.set({{Field::stype, info(Struct::exp_kernel_arg_properties).stype},
            {Field::index, index},
            {Field::size, sizeof argument.word}});
  if (argument.kind == Kind::number) {
    item.set({{Field::type, type::value}, {Field::value, &argument.word}});
  } else if (argument.kind == Kind::pointer) {
    item.set({{Field::type, type::pointer}, {Field::pointer, argument.word}});
  } else {
    item.set({Field::type, type::mem_obj});
    item.child(Field::memObjTuple)
        .set({{Field::hMem, argument.word}, {Field::flags, ur::mem_flag::read_write}});
  }
}

void require_success(Function function, Result result) {
  if (result == ur::result::success) return;
  throw Error("{} failed with {}", name_of(function), result_name(result));
}

}  // namespace

HashKernel::HashKernel(const Runtime& runtime, Place place, Handle queue) : runtime_(&runtime) {
  if (spirv.empty()) throw Error("this urr was built without its hash kernel");
  fill_at_random(std::as_writable_bytes(std::span(&salt_, 1)));
  call(Function::urQueueRetain, {{Field::hQueue, queue}});
  queue_ = own(Function::urQueueRelease, Field::hQueue, queue);
  const auto type = runtime.query<std::uint32_t>(
      Function::urDeviceGetInfo,
      {{Field::hDevice, place.device}, {Field::propName, ur::device_info::type}});
  const bool by_vectors = type == ur::device_type::cpu && takes_fast_path(FastPath::vectors);
  group_size_ = by_vectors ? 1 : chunk::lanes;
  call(Function::urKernelCreate,
       {{Field::hProgram, build(place)},
        {Field::pKernelName, by_vectors ? "urr_hash_by_vectors" : "urr_hash_by_lanes"},
        {Field::phKernel, &kernel_}});
  own(Function::urKernelRelease, Field::hKernel, kernel_);
  key_ = make_buffer(place.context, sizeof(HashKey));
  write(key_, std::as_bytes(std::span(hash_key())));
  results_ = make_buffer(place.context, chunks_a_launch * sizeof(Digest));
  test(place.context);
}

void HashKernel::call(Function function, Arguments arguments) const {
  require_success(function, runtime_->call(function, arguments));
}

Handle HashKernel::own(Function release, Field field, Handle handle) {
  owners_.emplace_back(nullptr, [runtime = runtime_, release, field, handle](void*) {
    runtime->call(release, {{field, handle}});
  });
  return handle;
}

Handle HashKernel::build(Place place) {
  Handle program = 0;
  if (takes_ptx(*runtime_, place.device)) {
    const unsigned char* code = ptx.data();
    const std::size_t size = ptx.size();
    call(Function::urProgramCreateWithBinary, {{Field::hContext, place.context},
                                               {Field::numDevices, 1},
                                               {Field::phDevices, &place.device},
                                               {Field::pLengths, &size},
                                               {Field::ppBinaries, &code},
                                               {Field::phProgram, &program}});
  } else {
    call(Function::urProgramCreateWithIL, {{Field::hContext, place.context},
                                           {Field::pIL, spirv.data()},
                                           {Field::length, spirv.size()},
                                           {Field::phProgram, &program}});
  }
  own(Function::urProgramRelease, Field::hProgram, program);
  call(Function::urProgramBuild,
       {{Field::hContext, place.context}, {Field::hProgram, program}, {Field::pOptions, ""}});
  return program;
}

Handle HashKernel::make_buffer(Handle context, std::size_t size) {
  Handle mem = 0;
  call(Function::urMemBufferCreate, {{Field::hContext, context},
                                     {Field::flags, ur::mem_flag::read_write},
                                     {Field::size, size},
                                     {Field::phBuffer, &mem}});
  return own(Function::urMemRelease, Field::hMem, mem);
}

void HashKernel::write(Handle mem, Bytes bytes) const {
  call(Function::urEnqueueMemBufferWrite, {{Field::hQueue, queue_},
                                           {Field::hBuffer, mem},
                                           {Field::blockingWrite, true},
                                           {Field::size, bytes.size()},
                                           {Field::pSrc, bytes.data()}});
}

void HashKernel::launch(Handle mem, Address start, std::size_t chunks) const {
  const std::array<KernelArgument, 5> arguments{
      {mem != 0 ? KernelArgument{Kind::mem, mem} : KernelArgument{Kind::pointer, start},
       {Kind::number, mem != 0 ? start / sizeof(std::uint32_t) : 0},
       {Kind::mem, key_},
       {Kind::number, salt_},
       {Kind::mem, results_}}};
  const Release& release = runtime_->release();
  const bool has_setters = runtime_->has(Function::urKernelSetArgValue);
  const Function function =
      has_setters ? Function::urEnqueueKernelLaunch : Function::urEnqueueKernelLaunchWithArgsExp;
  if (!runtime_->has(function)) throw Error("the runtime lacks {}", name_of(function));

  const std::size_t offset = 0;
  const std::size_t items = chunks * group_size_;
  std::vector<std::uint64_t> carried(
      has_setters ? 0
                  : arguments.size() * release.layout(Struct::exp_kernel_arg_properties).size / 8);
  Frame frame{};
  const Native native(release, function, frame);
  native.set({{Field::hQueue, queue_},
              {Field::hKernel, kernel_},
              {Field::workDim, 1},
              {Field::pGlobalWorkOffset, &offset},
              {Field::pGlobalWorkSize, &items},
              {Field::pLocalWorkSize, &group_size_},
              {Field::numArgs, arguments.size()},
              {Field::pArgs, carried.data()}});
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (has_setters) {
      require_success(function, set_argument(*runtime_, kernel_, index, arguments[index]));
    } else {
      describe_argument(native.child(Field::pArgs, index), index, arguments[index]);
    }
  }
  require_success(function, runtime_->call(function, frame));
  // A kernel may keep its arguments alive, and that buffer is the program's.
  if (has_setters && mem != 0) set_argument(*runtime_, kernel_, 0, {Kind::mem, key_});
}

std::vector<Digest> HashKernel::hash(Handle mem, Address start, std::size_t chunks) {
  std::vector<Digest> digests(chunks);
  for (std::size_t first = 0; first < chunks; first += chunks_a_launch) {
    const auto part = std::span(digests).subspan(first, std::min(chunks - first, chunks_a_launch));
    ++salt_;
    launch(mem, start + first * chunk::size, part.size());
    const Result read =
        runtime_->call(Function::urEnqueueMemBufferRead, {{Field::hQueue, queue_},
                                                          {Field::hBuffer, results_},
                                                          {Field::size, part.size_bytes()},
                                                          {Field::pDst, part.data()}});
    call(Function::urQueueFinish, {{Field::hQueue, queue_}});
    require_success(Function::urEnqueueMemBufferRead, read);
    std::uint64_t place = 0;
    for (Digest& digest : part) {
      for (std::uint64_t& sum : digest) sum -= salt_ * (2 * place++ + 1);
    }
  }
  return digests;
}

/// The second round has one bit changed, which a device that reads stale memory would miss.
void HashKernel::test(Handle context) {
  constexpr std::size_t chunks = 3;
  constexpr std::size_t start = sizeof(std::uint32_t);
  std::vector<std::byte> bytes(start + chunks * chunk::size);
  fill_at_random(bytes);
  const Handle mem = make_buffer(context, bytes.size());
  for (int round = 0; round < 2; ++round) {
    bytes.back() ^= std::byte{0x80};
    write(mem, bytes);
    const std::vector<Digest> digests = hash(mem, start, chunks);
    for (std::size_t index = 0; index < chunks; ++index) {
      if (digests[index] != hash_chunk(&bytes[start + index * chunk::size])) {
        throw Error("the device gave a wrong hash in a test");
      }
    }
  }
}

}  // namespace urr::runtime
