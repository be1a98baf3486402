// The urr program on damaged and forged traces, with the real runtime.
#include <fcntl.h>
#include <unistd.h>

#include "support/limits.hpp"
#include "support/red_zone.hpp"
#include "tests/bad_files/forgery.hpp"
#include "tests/end_to_end/harness.hpp"
#include "trace/cursor.hpp"

namespace urr::tests {
namespace {

namespace fs = std::filesystem;
using trace::FrameHeader;
using trace::FrameKind;

const Words dump{"dump", "run.urr", "--notes"};
const Words check{"check", "run.urr"};
const Words diff{"diff", "run.urr", "run.urr"};
const Words extract{"extract", "run.urr", "--function", "ContextCreate", "-f", "-o", "part.urr"};

Words export_as(const std::string& kind) {
  return {"export", "run.urr", "--format", kind, "-f", "-o", kind};
}

Descriptor create(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
}

void put(const Sandbox& box, const LooseTrace& loose) {
  loose.write(create(box.path()));
}

/// Runs urr with 1 GiB of address space and 10 s of processor time.
Outcome capped(const Sandbox& box, const Words& arguments, bool caps_addresses = true) {
  // AddressSanitizer needs terabytes of addresses, and more time.
  std::string caps = has_red_zones ? "ulimit -t 200; " : "ulimit -t 10; ";
  if (caps_addresses && !has_red_zones) caps += "ulimit -v 1048576; ";
  return box.run(Words{"sh", "-c", caps + "exec \"$@\"", "sh", built("bin/urr")} + arguments);
}

void check_says(const Outcome& outcome, const std::string& text) {
  CHECK(outcome.status <= 3);
  CHECK_THAT(outcome.out + outcome.err, ContainsSubstring(text));
}

void check_readers_say(const Sandbox& box, const std::string& text) {
  for (const Words& command : {dump, check, diff, export_as("cpp"), export_as("npy"),
                               export_as("kernels"), export_as("perfetto")}) {
    INFO(command.front() << " " << command.back());
    check_says(capped(box, command), text);
  }
}

TEST_CASE("every command keeps what precedes damaged data, and says where that is") {
  const Sandbox box;
  put(box, kept_trace("buffer_write_fill_copy_read"));
  const std::size_t whole = box.calls().size();
  std::string bytes = read_file(box.path());
  bytes[100] ^= 1;
  write_file(box.path(), bytes);

  const std::string where = "the frame at byte 24 fails its checksum";
  CHECK(box.info().at("verified") == false);
  const Outcome verified = box.urr({"info", "run.urr", "--verify", "--json"});
  CHECK(verified.status == 2);
  const Json info = verified.json();
  CHECK((info.at("incomplete_because") == where && info.at("verified") == false));
  CHECK((info.at("calls") > 0 && info.at("calls") < whole));
  const Outcome dumped = box.urr({"dump", "run.urr", "--json"});
  CHECK(dumped.status == 2);
  CHECK(dumped.json_lines().size() == info.at("calls"));
  check_readers_say(box, where);
  check_says(box.urr(extract), where);
  check_says(box.urr({"retarget", "run.urr", "--for", "cuda:sm_90", "-o", "gpu.urr"}), where);
  check_says(box.urr({"bench", "run.urr"}), where);
  for (const char* made : {"cpp/main.cpp", "npy/index.json", "perfetto", "part.urr", "gpu.urr"}) {
    CHECK(fs::exists(box.path(made)));
  }
  CHECK(box.urr(check).status == 3);
  CHECK(box.urr(diff).status == 3);
  CHECK_THAT(box.expect("partial").report.at("stop").at("reason"), ContainsSubstring(where));
  CHECK(box.urr({"replay", "gpu.urr"}).status == 3);
}

TEST_CASE("damage that a verdict has no use for is no agreement, however large the trace") {
  const Sandbox box;
  put(box, kept_trace("buffer_write_fill_copy_read"));
  const Descriptor file(open(box.path().c_str(), O_RDWR | O_CLOEXEC));
  const trace::Reader reader(box.path());
  trace::FrameFile frames(file.get(), reader.file_size());
  std::vector<fb::FrameEntry> entries;
  std::uint64_t end = sizeof(trace::FileHeader);
  for (FrameHeader at; (at = frames.header(end)).kind != FrameKind::index;) {
    entries.emplace_back(end, at.first, at.raw_size, static_cast<std::uint8_t>(at.kind));
    end += sizeof at + at.stored_size;
  }
  // Data frames of zeros take the index's place, as holes in the file.
  const auto add = [&](Bytes bytes, std::uint64_t hole) {
    REQUIRE(pwrite(file.get(), bytes.data(), bytes.size(), end) > 0);
    end += bytes.size() + hole;
  };
  REQUIRE(ftruncate(file.get(), end) == 0);
  const Blob zeros(limits::data_frame_bytes);
  FrameHeader header{.kind = FrameKind::data, .first = reader.data_size()};
  header.stored_size = header.raw_size = zeros.size();
  for (; end <= limits::checked_on_opening; header.first += zeros.size()) {
    header.checksum = header.right_checksum(zeros);
    entries.emplace_back(end, header.first, header.raw_size,
                         static_cast<std::uint8_t>(header.kind));
    add(trace::bytes_of(header), zeros.size());
  }
  const trace::Trailer trailer{end};
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(reader.summary().write(builder, entries));
  trace::FramePacker packer;
  Bytes stored;
  header =
      packer.pack(FrameKind::index, 0,
                  std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize())), stored);
  for (const Bytes part : {trace::bytes_of(header), stored, trace::bytes_of(trailer)}) add(part, 0);

  box.expect("match");
  CHECK(box.urr({"info", "run.urr", "--verify", "--json"}).json().at("verified") == true);
  REQUIRE(pwrite(file.get(), "x", 1, 1 << 20) == 1);
  CHECK(box.urr({"info", "run.urr", "--verify"}).status == 2);
  CHECK(box.urr(check).status == 3);
  CHECK(box.urr(diff).status == 3);
  CHECK_THAT(box.expect("partial").report.at("stop").at("reason"), ContainsSubstring("checksum"));
}

TEST_CASE("claims beyond the limits are refused at once, in little memory") {
  const Sandbox box;
  const LooseTrace whole = kept_trace("buffer_write_fill_copy_read");
  const auto check_refused = [&](const std::string& text, const auto& edit) {
    LooseTrace forged = whole;
    edit(forged);
    put(box, forged);
    check_readers_say(box, text);
  };
  check_refused("beyond the limit of 2.0 GiB", [](LooseTrace& forged) {
    forged.data.resize(1 << 20);
    const std::vector<fb::Extent> repeats(1 << 16, {0, forged.data.size()});
    note_of(forged, fb::Body::Kernel) = make_note([&](auto& builder) {
      return fb::CreateTranslationDirect(builder, "cuda:sm_90", &repeats);
    });
  });
  check_refused("claims 1.0 TiB of memory, beyond the limit", [](LooseTrace& forged) {
    const fb::Download& note = *note_of(forged, fb::Body::Download).note()->body_as_Download();
    overwrite(note.contents()->runs()->Data(), fb::Run(4096, 1ULL << 40));
  });
  check_refused("argument 4000000000, beyond the limit", [](LooseTrace& forged) {
    forge(call_to(forged, Function::urKernelSetArgMemObj), {Field::argIndex}, 4'000'000'000);
  });
  check_refused("thread 4000000000, beyond the limit", [](LooseTrace& forged) {
    call_to(forged, Function::urQueueFinish).stamp.thread = 4'000'000'000;
  });
  CHECK_THAT(box.expect("partial").report.at("stop").at("reason"), ContainsSubstring("limit"));

  for (const auto& [size, text] : {std::pair(~0U, "claims 4.0 GiB, beyond the limit of 16.0 MiB"),
                                   std::pair(16U << 20, "does not unpack")}) {
    put(box, whole);
    Blob bytes = contents_of(box.path());
    store(&bytes[sizeof(trace::FileHeader) + offsetof(FrameHeader, raw_size)], size);
    reseal(bytes);
    write_all(create(box.path()).get(), bytes);
    check_says(capped(box, export_as("kernels")), text);
  }
}

TEST_CASE("sizes and numbers that a trace merely claims cost nothing") {
  const Sandbox box;
  LooseTrace forged = kept_trace("blend_on_shared_memory");
  call_to(forged, Function::urQueueFinish).stamp.thread = limits::threads;
  LooseRecord& allocation = call_to(forged, Function::urUSMSharedAlloc);
  forge(allocation, {Field::size}, 1ULL << 45);
  put(box, forged);
  for (const Words& command :
       {dump, check, diff, extract, export_as("cpp"), export_as("npy"), export_as("perfetto")}) {
    INFO(command.front() << " " << command.back());
    const Outcome outcome = capped(box, command);
    CHECK(outcome.status <= 3);
    CHECK_THAT(outcome.err, !ContainsSubstring("bad_alloc"));
    // Without that cap, mapping so much succeeds, and reading it would take days.
    CHECK(capped(box, command, false).status <= 3);
  }
  CHECK_THAT(box.expect("unsupported").report.at("stop").at("reason"),
             ContainsSubstring("takes 32.0 TiB, but this machine has only"));
}

TEST_CASE("a result in memory that was allocated after its command does not upset extract") {
  const Sandbox box;
  LooseTrace forged = kept_trace("blend_on_shared_memory");
  insert_after(forged, call_to(forged, Function::urEnqueueKernelLaunch),
               call_to(forged, Function::urUSMSharedAlloc));
  put(box, forged);
  const Outcome outcome = capped(box, {"extract", "run.urr", "--launch", "1", "-o", "part.urr"});
  CHECK(outcome.status <= 3);
  CHECK_THAT(outcome.err, !ContainsSubstring("range_check"));
}

LooseTrace with_kernel_name(const std::string& name) {
  LooseTrace forged = kept_trace("buffer_write_fill_copy_read");
  forge_text(call_to(forged, Function::urKernelCreate), {Field::pKernelName}, name);
  LooseRecord& note = note_of(forged, fb::Body::Kernel);
  const Handle kernel = note.note()->body_as_Kernel()->handle();
  note = make_note(
      [&](auto& builder) { return fb::CreateKernelDirect(builder, kernel, name.c_str()); });
  return forged;
}

TEST_CASE("a name that would demangle to terabytes stays as it is") {
  // Each template argument is a pair of the one before.
  std::string name = "_Z1f1a1pIS_S_E";
  for (const char index : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    name += format("S0_IS{0}_S{0}_E", index);
  }
  const Sandbox box;
  put(box, with_kernel_name(name));
  check_says(capped(box, {"info", "run.urr"}), name);
  put(box, with_kernel_name(name.substr(0, name.find("S0_IS2"))));
  check_says(capped(box, {"info", "run.urr"}), "f(a, p<a, a>, p<p<a, a>, p<a, a> >)");
}

TEST_CASE("a trace's text steers no terminal and names no file") {
  const Sandbox box;
  const std::string name = "../../evil\x1b[2J\xc2\x9b\x07\r\"\n";
  LooseTrace forged = with_kernel_name(name);
  insert_after(forged, note_of(forged, fb::Body::Kernel), make_note([&](auto& builder) {
                 return fb::CreateProblemDirect(builder, fb::Severity::unchecked, 1, name.c_str());
               }));
  put(box, forged);
  const auto is_text = [](const std::string& text) {
    return text.find_first_of("\x1b\x9b\x07\r") == std::string::npos;
  };
  for (const Words& command : {Words{"info", "run.urr"}, dump, Words{"replay", "run.urr"}}) {
    for (const Words& form : {Words{}, Words{"--json"}}) {
      const Outcome outcome = box.urr(command + form);
      CHECK_THAT(outcome.out, ContainsSubstring("evil"));
      CHECK(is_text(outcome.out + outcome.err));
    }
  }
  CHECK(box.info().at("kernels").at(0).at("name") == name);

  fs::create_directories(box.path("a/b/c"));
  for (const std::string kind : {"cpp", "npy", "kernels", "perfetto"}) {
    const Outcome outcome = box.urr({"export", "run.urr", "--format", kind, "-o", "a/b/c/" + kind});
    CHECK(outcome.status == 0);
    CHECK(is_text(outcome.out + outcome.err));
  }
  for (const fs::path& path : fs::recursive_directory_iterator(box.path("a"))) {
    CHECK_THAT(path.string(), !ContainsSubstring("evil"));
  }
  for (const char* file : {"cpp/main.cpp", "perfetto"}) {
    const std::string text = read_file(box.path("a/b/c") / file);
    CHECK((is_text(text) && text.find("evil") != std::string::npos));
  }
}

TEST_CASE("a trace sets no variable, loads no library, and passes on no unknown build option") {
  const Sandbox box;
  LooseTrace forged = kept_trace("program_metadata_and_options");
  forged.records.front() = make_note([&](auto& builder) {
    const std::vector variables{builder.CreateString("UR_ADAPTERS_FORCE_LOAD=./absent.so"),
                                builder.CreateString("UR_LOG_LOADER=level:debug;output:file,log")};
    return fb::CreateProcessDirect(builder, nullptr, &variables, 0, "", "2025.3", "./absent.so");
  });
  forge_text(call_to(forged, Function::urProgramBuild, 1), {Field::pOptions},
             "-dump-opt-asm=out.s");
  put(box, forged);
  const auto files = [&] { return std::ranges::distance(fs::directory_iterator(box.path("."))); };
  box.info();
  const auto before = files();
  CHECK_THAT(box.expect("match").report.at("caveats").dump(), ContainsSubstring("-dump-opt-asm"));
  CHECK(files() == before);
  CHECK(box.replay({}, {{"URR_BUILD_OPTIONS", "all"}}).report.at("caveats").empty());

  REQUIRE(box.urr(export_as("cpp")).status == 0);
  CHECK_THAT(read_file(box.path("cpp/main.cpp")), !ContainsSubstring("\"-dump-opt-asm"));
}

}  // namespace
}  // namespace urr::tests
