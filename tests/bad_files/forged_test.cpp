// Traces with right checksums and impossible calls, replayed on a stand-in that trusts its caller.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <filesystem>

#include "replay/backlog.hpp"
#include "replay/build_options.hpp"
#include "tests/bad_files/forgery.hpp"
#include "tests/bad_files/stand_in.hpp"
#include "tests/bad_files/touch.hpp"
#include "trace/completions.hpp"

namespace urr::tests {
namespace {

using Catch::Matchers::ContainsSubstring;
using enum Field;
using enum fb::Body;
using F = Function;
using Edit = std::function<void(LooseTrace&)>;

constexpr std::uint64_t huge = 1ULL << 45;

StandInRun replay(const LooseTrace& loose, StandInOptions options = {&release_named("2025.3")}) {
  const MemoryFile file;
  loose.write(file.duplicate());
  trace::Reader reader(file.path());
  return replay_on_stand_in(reader, {}, options);
}

void check_refused(const std::string& name, const std::string& reason, const Edit& edit) {
  INFO(name);
  LooseTrace loose = kept_trace(name);
  edit(loose);
  const StandInRun run = replay(loose);
  CHECK(run.harm.empty());
  CHECK(run.report.stop);
  CHECK_THAT(run.report.stop_reason.text, ContainsSubstring(reason));
}

void check_refused(const std::string& name, const std::string& reason, Function function, Path path,
                   std::uint64_t value) {
  INFO(name_of(function) << " " << name_of(*std::prev(path.end())));
  check_refused(name, reason,
                [&](LooseTrace& loose) { forge(call_to(loose, function), path, value); });
}

/// Swaps two calls, which leaves the numbers of all others as they are.
Edit swap_calls(Function first, Function second) {
  return [=](LooseTrace& loose) { std::swap(call_to(loose, first), call_to(loose, second)); };
}

TEST_CASE("the kept traces replay to their ends on the stand-in") {
  for (const auto& entry : std::filesystem::directory_iterator(URR_KEPT_TRACES)) {
    for (const bool is_plain : {false, true}) {
      INFO(entry.path());
      const StandInRun run = replay(LooseTrace::read(entry.path()), {.is_plain = is_plain});
      CHECK(run.harm.empty());
      CHECK(run.report.stop_reason.text.empty());
      CHECK(run.report.checked_bytes != 0);
    }
  }
}

TEST_CASE("an event is kept while the program holds it, and for a while after") {
  const auto stop_after = [](Handle others, bool is_held, Handle again_after = 0) {
    LooseTrace loose = kept_trace("buffer_write_fill_copy_read");
    const LooseRecord& created = call_to(loose, F::urQueueCreate);
    const Handle queue = created.call().get(phQueue);
    loose.records.resize(&created - loose.records.data() + 1);
    const auto add = [&](Function function, schema::Arguments arguments) {
      loose.records.push_back(make_call(function, arguments));
    };
    constexpr Handle first = 16;
    for (Handle event = first; event <= first + others; ++event) {
      add(F::urEnqueueEventsWait, {{hQueue, queue}, {phEvent, &event}});
      if (event == first && is_held) add(F::urEventRetain, {{hEvent, event}});
      add(F::urEventRelease, {{hEvent, event}});
      if (again_after == 0 || event != first + again_after) continue;
      add(F::urEventRetain, {{hEvent, first}});
      add(F::urEventRelease, {{hEvent, first}});
    }
    add(F::urEnqueueEventsWait,
        {{hQueue, queue}, {numEventsInWaitList, 1}, {phEventWaitList, &first}});
    loose.records.push_back(
        make_note([](auto& builder) { return fb::CreateEnd(builder, 0, true); }));
    const StandInRun run = replay(loose);
    CHECK(run.harm.empty());
    return run.report.stop_reason.text;
  };
  CHECK(stop_after(4000, false).empty());
  CHECK(stop_after(5000, true).empty());
  CHECK_THAT(stop_after(5000, false), ContainsSubstring("released before"));
  // The same pair of handles is let go again, as with pooled events, and the while starts anew.
  CHECK(stop_after(5000, false, 4000).empty());
  CHECK_THAT(stop_after(5000, false, 500), ContainsSubstring("released before"));
}

TEST_CASE("a backlog has the times of the commands that were still in flight") {
  LooseTrace loose;
  const auto add_call = [&] { loose.records.push_back(make_call(F::urQueueFlush, {})); };
  const auto complete = [&](std::uint64_t call, std::uint64_t seconds) {
    const trace::Completion row{CallId{call}, true, 5, 5 + seconds * 1'000'000'000};
    loose.records.push_back(make_note([&](auto& builder) {
      return fb::CreateCompleted(builder,
                                 builder.CreateVector(trace::encode_completions({&row, 1})));
    }));
  };
  add_call();
  complete(1, 1);
  for (int call = 2; call <= 5; ++call) add_call();
  for (const std::uint64_t call : {2, 3, 5}) complete(call, 1 << call);
  const MemoryFile file;
  loose.write(file.duplicate());
  trace::Reader reader(file.path());
  CHECK(urr::replay::backlog_seconds(reader, CallId{4}, CallId::none, CallId{4}) == 4 + 8);
  CHECK(urr::replay::backlog_seconds(reader, CallId{4}, CallId{3}, CallId{3}) == 8);
}

TEST_CASE("the stand-in notices what a driver would suffer") {
  const auto harm_of = [](std::uint64_t length, bool is_released) {
    return with_stand_in([&](const runtime::Runtime& runtime) {
      Handle owner = 0;
      Handle mem = 0;
      runtime.call(F::urContextCreate, {{phContext, &owner}});
      runtime.call(F::urMemBufferCreate, {{hContext, owner}, {size, 8}, {phBuffer, &mem}});
      if (is_released) runtime.call(F::urMemRelease, {{hMem, mem}});
      runtime.call(F::urEnqueueMemBufferFill,
                   {{hBuffer, mem}, {pPattern, "x"}, {patternSize, 1}, {size, length}});
    });
  };
  CHECK(harm_of(8, false).empty());
  CHECK_THAT(harm_of(9, false), ContainsSubstring("outside"));
  CHECK_THAT(harm_of(8, true), ContainsSubstring("released"));
}

TEST_CASE("copies, fills, maps and sub-buffers stay inside their buffers") {
  const std::string plain = "buffer_write_fill_copy_read";
  check_refused(plain, "past the end", F::urEnqueueMemBufferWrite, {offset}, 1);
  check_refused(plain, "past the end", F::urEnqueueMemBufferRead, {offset}, -8);
  check_refused(plain, "past the end", F::urEnqueueMemBufferCopy, {srcOffset}, huge);
  check_refused(plain, "past the end", F::urEnqueueMemBufferCopy, {dstOffset}, huge);
  check_refused(plain, "past the end", F::urEnqueueMemBufferFill, {size}, huge);
  check_refused(plain, "cannot fill", F::urEnqueueMemBufferFill, {size}, 12);
  check_refused(plain, "cannot fill", F::urEnqueueMemBufferFill, {patternSize}, 0);
  check_refused(plain, "less of pPattern", F::urEnqueueMemBufferFill, {patternSize}, 64);
  check_refused(plain, "pPattern is null", [](LooseTrace& loose) {
    LooseRecord& fill = call_to(loose, F::urEnqueueMemBufferFill);
    const schema::Record old = fill.call();
    fill = make_call(
        F::urEnqueueMemBufferFill,
        {{hQueue, old.get(hQueue)}, {hBuffer, old.get(hBuffer)}, {patternSize, 4}, {size, 4}});
  });
  check_refused("sub_buffers", "past the end", F::urMemBufferPartition, {pRegion, origin}, huge);
  check_refused("sub_buffers", "past the end", F::urMemBufferPartition, {pRegion, size}, -1);
  check_refused("sub_buffers", "past the end", F::urEnqueueMemBufferMap, {size}, 1 << 20);
  check_refused("command_buffer_write_and_read", "past the end",
                F::urCommandBufferAppendMemBufferWriteExp, {offset}, 4);
}

TEST_CASE("rectangles and images stay inside their memory") {
  const std::string boxes = "rectangular_copies";
  check_refused(boxes, "past the end", F::urEnqueueMemBufferWriteRect, {bufferOrigin, z}, 1000);
  check_refused(boxes, "past the end", F::urEnqueueMemBufferCopyRect, {dstSlicePitch}, huge);
  check_refused(boxes, "overflow", F::urEnqueueMemBufferReadRect, {hostOrigin, z}, 1ULL << 62);
  check_refused(boxes, "pDst is null", F::urEnqueueMemBufferReadRect, {pDst}, 0);
  check_refused(boxes, "depth of 0", F::urEnqueueMemBufferReadRect, {region, depth}, 0);
  check_refused(boxes, "lacks the host memory", F::urEnqueueMemBufferWriteRect, {hostRowPitch}, 24);
  check_refused("usm_copy_2d", "past the end", F::urEnqueueUSMMemcpy2D, {dstPitch}, 4096);
  check_refused("usm_copy_2d", "limit of", F::urEnqueueUSMMemcpy2D, {height}, huge);

  const std::string images = "image_write_copy_read";
  check_refused(images, "past the edge", F::urEnqueueMemImageWrite, {origin, x}, 1000);
  check_refused(images, "past the edge", F::urEnqueueMemImageCopy, {dstOrigin, z}, 1000);
  check_refused(images, "pitches", F::urEnqueueMemImageRead, {rowPitch}, 1);
  check_refused(images, "any device's", F::urMemImageCreate, {pImageDesc, width}, 1ULL << 62);
  check_refused(images, "differ in size", [](LooseTrace& loose) {
    forge(call_to(loose, F::urMemImageCreate, 1), {pImageFormat, channelType},
          ur::image_channel_type::float_);
  });
  check_refused("sampled_image_uses_its_host_memory", "of this kind", F::urMemImageCreate,
                {pImageDesc, numMipLevel}, 9);
}

TEST_CASE("no number from a trace becomes a pointer") {
  const std::string metadata = "program_metadata_and_options";
  check_refused(metadata, "another member", [](LooseTrace& loose) {
    forge(call_to(loose, F::urProgramCreateWithIL, 1), {pProperties, pMetadatas, type},
          ur::program_metadata_type::string);
  });
  check_refused(metadata, "malformed", [](LooseTrace& loose) {
    forge_text(call_to(loose, F::urProgramCreateWithIL, 1), {pProperties, pMetadatas, pName},
               "iota@global_id_mapping");
  });

  LooseTrace loose = kept_trace("pnext_chains");
  LooseRecord& call = call_to(loose, F::urUSMSharedAlloc);
  forge(call, {pUSMDesc, pNext, stype}, info(schema::Struct::usm_pool_buffer_desc).stype);
  AnyResolver resolver;
  const schema::Invocation rebuilt(release_named("2025.3"), F::urUSMSharedAlloc, call.call(),
                                   resolver);
  CHECK(load<std::uint32_t>(pointer_to(rebuilt.child(pUSMDesc).get(pNext))) ==
        info(schema::Struct::usm_host_desc).stype);
}

TEST_CASE("a list is as long as its count says") {
  check_refused("pnext_chains", "dimensions", F::urEnqueueKernelLaunch, {workDim}, 4);
  check_refused("pnext_chains", "less of pGlobalWork", F::urEnqueueKernelLaunch, {workDim}, 3);
  check_refused("pnext_chains", "less of phEventWaitList", F::urEnqueueKernelLaunch,
                {numEventsInWaitList}, 2);
  check_refused("pnext_chains", "less of pIL", F::urProgramCreateWithIL, {length}, huge);
  check_refused("command_buffer_update_arguments", "limit of",
                F::urCommandBufferUpdateKernelLaunchExp,
                {pUpdateKernelLaunch, pNewValueArgList, argIndex}, 1 << 30);
  check_refused("command_buffer_update_arguments", "dimensions",
                F::urCommandBufferUpdateKernelLaunchExp, {pUpdateKernelLaunch, newWorkDim}, 9);
}

TEST_CASE("an empty list has a blank element for a release that lacks its count") {
  LooseTrace loose = kept_trace("command_buffer_update_arguments");
  LooseRecord& call = call_to(loose, F::urCommandBufferUpdateKernelLaunchExp);
  forge(call, {numKernelUpdates}, 0);
  forge(call, {hCommandBuffer}, 0);
  const schema::Release& oldest = release_named("2025.1");
  AnyResolver resolver;
  schema::Invocation rebuilt(oldest, F::urCommandBufferUpdateKernelLaunchExp, call.call(),
                             resolver);
  const Bytes element(
      pointer_to(rebuilt.get(pUpdateKernelLaunch)),
      oldest.layout(schema::Struct::exp_command_buffer_update_kernel_launch_desc).size);
  // What is allocated next must lie elsewhere.
  std::memset(rebuilt.allocate(element.size()), 1, element.size());
  CHECK(std::ranges::all_of(element, [](std::byte byte) { return byte == std::byte{0}; }));
}

TEST_CASE("no object or memory is used after it has gone") {
  const std::string plain = "buffer_write_fill_copy_read";
  check_refused(plain, "had released", swap_calls(F::urEnqueueMemBufferFill, F::urMemRelease));
  check_refused(plain, "had released", swap_calls(F::urKernelSetArgMemObj, F::urKernelRelease));
  check_refused(plain, "had released", [](LooseTrace& loose) {
    insert_after(loose, call_to(loose, F::urKernelSetArgMemObj), call_to(loose, F::urMemRelease));
  });
  check_refused("sub_buffers", "does not use", [](LooseTrace& loose) {
    insert_after(loose, call_to(loose, F::urEnqueueMemUnmap), note_of(loose, Download, 1));
  });

  const std::string graph = "command_buffer_usm_commands";
  check_refused(graph, "has been freed", [](LooseTrace& loose) {
    insert_after(loose, call_to(loose, F::urCommandBufferFinalizeExp),
                 call_to(loose, F::urUSMFree));
  });
  check_refused(graph, "is closed", [](LooseTrace& loose) {
    insert_after(loose, call_to(loose, F::urCommandBufferFinalizeExp),
                 call_to(loose, F::urCommandBufferAppendUSMMemcpyExp));
  });
  check_refused(graph, "is still open", [](LooseTrace& loose) {
    call_to(loose, F::urCommandBufferFinalizeExp).stamp.result = ur::result::error_invalid_value;
  });
}

TEST_CASE("build options reach the driver only if they are known to be harmless") {
  for (const std::string known :
       {"", "-cl-std=CL2.0  -cl-fast-relaxed-math -D N=4 -DM -O2 -g", "-x spir -spir-std=1.2",
        "-ze-opt-level=2 -igc_opts 'PartitionUnit=1,SubroutineThreshold=50000' -vc-codegen"}) {
    CHECK(replay::vet_build_options(known).kept == known);
    CHECK(replay::vet_build_options(known).warning.empty());
  }
  for (const std::string unknown :
       {"-dump-opt-llvm=out.ll", "-Xclang -load -Xclang x.so", "-I /etc", "@more", "-o out",
        "-igc_opts 'ShaderDumpEnable=1'", "-DA=\"x -save-temps\"", "-cl-intel-gtpin-rera", "-D"}) {
    CHECK(replay::vet_build_options("-g\t" + unknown + "\n-w").kept == "-g -w");
  }

  LooseTrace loose = kept_trace("program_metadata_and_options");
  forge_text(call_to(loose, F::urProgramBuild, 1), {pOptions}, "-g -dump-opt-asm=out.s");
  const StandInRun run = replay(loose);
  CHECK(run.build_options.back() == "-g");
  CHECK_THAT(run.report.caveats.at(0).text, ContainsSubstring("-dump-opt-asm=out.s"));
}

}  // namespace
}  // namespace urr::tests
