// urr retarget and urr export. ptxas judges the code here; tests/gpu/check.py runs it.
#include <catch2/generators/catch_generators.hpp>

#include <set>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

namespace fs = std::filesystem;

const Environment no_cache{{"URR_TRANSLATION_CACHE", "off"}};
const Words to_new_file{"retarget", "run.urr", "--for", "cuda:sm_90", "-o", "new.urr"};
const Words to_folder{"export", "run.urr", "--format", "kernels", "-o", "kernels"};

/// Replaces the sandbox's trace.
Outcome retarget(const Sandbox& box, const std::string& target = "cuda:sm_90") {
  return box.urr({"retarget", "run.urr", "--for", target, "-o", "run.urr", "--force"}, no_cache);
}

/// Without the harness's own files.
std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  for (const char* name : {".in", ".out", ".err"}) names.erase(name);
  return names;
}

/// The contents of the files of one kind, in the order of their calls.
Words exported(const Sandbox& box, const std::string& ending) {
  fs::remove_all(box.path("kernels"));
  REQUIRE(box.urr(to_folder).status == 0);
  Words contents;
  for (const std::string& name : names_in(box.path("kernels"))) {
    if (!name.ends_with(ending)) continue;
    contents.push_back(read_file(box.path("kernels") / name));
    if (!name.ends_with(".ptx")) continue;
    const Outcome judged = box.run({"ptxas", "-arch=sm_90", "kernels/" + name, "-o", "cubin"});
    INFO(judged.err);
    CHECK(judged.status == 0);
  }
  return contents;
}

bool is_private(const fs::path& path) {
  return (fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
         fs::perms::none;
}

TEST_CASE("a retargeted trace has the same calls, still replays, and holds PTX") {
  const Sandbox box;
  box.record({built("samples/") + GENERATE("stencil", "reduction", "pipeline", "bare_ur")});
  const std::vector<Json> calls = box.calls();
  CHECK(exported(box, ".ptx").empty());

  REQUIRE(retarget(box).status == 0);
  CHECK(box.calls() == calls);
  CHECK(box.info().at("complete") == true);
  CHECK(!exported(box, ".sm_90.ptx").empty());
  box.expect("match", {"--adapter", "builtin"});
}

TEST_CASE("each build is translated with its own specialisation constants") {
  const Sandbox box;
  box.record(ur_case("specialisation_constants"));
  REQUIRE(retarget(box).status == 0);
  const Words code = exported(box, ".ptx");
  REQUIRE(code.size() == 4);  // The session's own module comes first.
  CHECK_THAT(code[2], ContainsSubstring(", 3, 13;"));
  CHECK_THAT(code[3], ContainsSubstring(", 5, 15;"));
  CHECK(exported(box, ".spv").size() == 2);  // The session's own module, and that one once.
}

TEST_CASE("a stored translation is passed over once a pointer in its constants has moved") {
  const Sandbox box;
  const bool moves = GENERATE(true, false);
  box.record(moves ? sycl_case("address_in_a_specialisation_constant") : sycl_case("sub_groups"));
  REQUIRE(retarget(box).status == 0);
  box.expect("match", {"--adapter", "builtin"});
  // OpenCL has no use for a translation, so only the reason for a failed build shows the choice.
  const Outcome outcome =
      box.urr({"replay", "run.urr", "--adapter", "builtin"}, with_fault("no-compiler"));
  CHECK(outcome.status == 3);
  CHECK((outcome.out.find("no stored translation") != std::string::npos) == moves);
}

TEST_CASE("compiled modules are translated where they are linked") {
  const Sandbox box;
  box.record(ur_case("compile_and_link"));
  REQUIRE(retarget(box).status == 0);
  const Words code =
      exported(box, box.calls("urProgramLink").at(0).at("call").dump() + ".sm_90.ptx");
  REQUIRE(code.size() == 1);
  CHECK_THAT(code[0], ContainsSubstring(".entry") && ContainsSubstring("cubes"));
  box.expect("match");
}

TEST_CASE("the translation follows the recorded sub-group size") {
  const Sandbox box;
  std::set<Words> translations;
  for (const char* size : {"4", "8"}) {
    box.record(sycl_case("sub_groups"), {}, {{"CL_CONFIG_CPU_VECTORIZER_MODE", size}});
    REQUIRE(retarget(box).status == 0);
    translations.insert(exported(box, ".ptx"));
  }
  CHECK(translations.size() == 2);
}

TEST_CASE("a second target is added, and the same one is replaced") {
  const Sandbox box;
  box.record({built("samples/bare_ur")});
  for (const char* target : {"cuda:sm_80", "cuda:sm_90", "cuda:sm_80"}) {
    REQUIRE(retarget(box, target).status == 0);
  }
  CHECK(box.notes("translation").size() == 2);
  CHECK(exported(box, ".sm_80.ptx").size() == 1);
}

TEST_CASE("code objects for AMD GPUs are stored beside PTX, and exported") {
  const Sandbox box;
  box.record({built("samples/reduction")});
  for (const char* target : {"hip:gfx90a:sramecc+:xnack-", "cuda:sm_90", "hip:gfx1100"}) {
    REQUIRE(retarget(box, target).status == 0);
  }
  for (const std::string processor : {"gfx90a", "gfx1100"}) {
    const Words code = exported(box, "." + processor + ".hsaco");
    REQUIRE(code.size() == exported(box, ".ptx").size());
    CHECK(code.at(0).starts_with("\177ELF"));
    CHECK_THAT(code.at(0), ContainsSubstring("amdgcn-amd-amdhsa--" + processor));
  }
  box.expect("match");
}

TEST_CASE("an untranslatable kernel is named with its cause, and the others are stored") {
  const Sandbox box;
  box.record(ur_case("sampled_image_copies_its_host_memory"));
  const Outcome outcome = retarget(box);
  CHECK(outcome.status == 3);
  CHECK_THAT(outcome.err, ContainsSubstring("kernel \"shift_left\"") && ContainsSubstring("Image"));
  CHECK_THAT(exported(box, ".ptx").at(0), ContainsSubstring("twice"));
}

TEST_CASE("a native binary is exported, but cannot be retargeted") {
  const Sandbox box;
  box.record(ur_case("native_binary"));
  CHECK(exported(box, ".bin").size() == 1);
  const Outcome outcome = retarget(box);
  CHECK(outcome.status == 3);
  CHECK_THAT(outcome.err, ContainsSubstring("urProgramCreateWithBinary: a native binary"));
}

TEST_CASE("export writes the SPIR-V as the program gave it, and lists its kernels") {
  const Sandbox box;
  box.record({built("samples/bare_ur")});
  CHECK(exported(box, ".spv") == Words{read_file(built("samples/histogram.spv"))});
  CHECK_THAT(box.urr(to_folder + Words{"--force"}).out, ContainsSubstring(".spv  histogram"));
}

TEST_CASE("output is private, and replaces a file only with --force") {
  const Sandbox box;
  box.record({built("samples/bare_ur")});
  const Words command = GENERATE(to_new_file, to_folder);
  REQUIRE(box.urr(command, no_cache).status == 0);
  fs::path file = box.path(command.back());
  CHECK(is_private(file));
  if (fs::is_directory(file)) file /= *names_in(file).begin();
  CHECK(is_private(file));

  write_file(file, "mine");
  const Outcome refused = box.urr(command, no_cache);
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, ContainsSubstring("--force"));
  CHECK(read_file(file) == "mine");
  CHECK(box.urr(command + Words{"--force"}, no_cache).status == 0);
  CHECK(read_file(file) != "mine");
}

TEST_CASE("a failed retarget or export leaves nothing behind") {
  const Sandbox box;
  box.record({built("samples/stencil")});
  const Words command = GENERATE(to_new_file, to_folder);
  const auto expect = [&](int status, const Outcome& outcome, const std::string& cause) {
    CHECK(outcome.status == status);
    CHECK_THAT(outcome.err, ContainsSubstring(cause));
    CHECK(names_in(box.path(".")) == std::set<std::string>{"run.urr"});
  };
  const Words with_tiny_files{"sh", "-c", "ulimit -f 2; exec \"$@\"", "sh", built("bin/urr")};
  expect(2, box.run(with_tiny_files + command, no_cache), "File too large");

  // Every frame, since their order varies, and a trace with one good call is converted that far.
  std::string bytes = read_file(box.path());
  for (std::size_t at = 30; at < bytes.size(); at += 16) bytes[at] ^= 1;
  write_file(box.path(), bytes);
  expect(2, box.urr(command, no_cache), "damaged");
}

TEST_CASE("an interrupted retarget leaves nothing behind") {
  const Sandbox box;
  box.record({built("samples/bare_ur")});
  // A stand-in for the translator, during whose work the signal comes.
  write_file(box.path("translator"), "#!/bin/sh\nkill -TERM $PPID\n");
  fs::permissions(box.path("translator"), fs::perms::owner_all);
  const Outcome outcome =
      box.urr(to_new_file, no_cache + Environment{{"URR_TRANSLATOR", box.path("translator")}});
  CHECK(outcome.status == 128 + 15);
  CHECK(names_in(box.path(".")) == std::set<std::string>{"run.urr", "translator"});
}

TEST_CASE("a wrong target or format is exit 2, and a missing translator exit 3") {
  const Sandbox box;
  box.record({built("samples/bare_ur")});
  const std::string before = read_file(box.path());
  for (const char* target :
       {"", "sm_90", "cuda:0", "cuda:sm_", "cuda:sm_90/..", "hip:0", "hip:gfx"}) {
    CHECK(retarget(box, target).status == 2);
  }
  for (const char* target : {"cuda:sm_50", "hip:gfx803"}) CHECK(retarget(box, target).status == 3);
  CHECK(box.urr({"export", "run.urr", "--format", "xls", "-o", "arrays"}).status == 2);
  CHECK(box.urr(to_new_file, {{"URR_TRANSLATOR", "absent"}}).status == 3);
  CHECK(read_file(box.path()) == before);
  CHECK(names_in(box.path(".")) == std::set<std::string>{"run.urr"});
}

TEST_CASE("the trace of a killed program is still partial once it is retargeted") {
  const Sandbox box;
  box.try_record(ur_case("sigkill_after_500_launches"));
  const Outcome outcome = retarget(box);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, ContainsSubstring("ends early"));
  box.expect("partial");
}

}  // namespace
}  // namespace urr::tests
