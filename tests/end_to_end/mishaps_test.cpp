// What goes wrong around a recording. Each fault is planted in the test's own processes, limits and
// private mounts.
#include <catch2/generators/catch_generators.hpp>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <random>
#include <thread>

#include "tests/end_to_end/background.hpp"

namespace urr::tests {
namespace {

namespace fs = std::filesystem;

const Words rounds = ur_case("rounds_of_work");
const Environment few_rounds{{"URR_TEST_ROUNDS", "20"}};

/// The program's own count of its commands and finishes that have returned.
std::uint64_t returned_calls(const Sandbox& box) {
  const std::string bytes = read_file(box.path("returned"));
  std::uint64_t count = 0;
  std::memcpy(&count, bytes.data(), std::min(bytes.size(), sizeof count));
  return count;
}

bool trace_has_launches(const Sandbox& box) {
  const Outcome outcome = box.urr({"info", "run.urr", "--json"});
  return outcome.status == 0 && outcome.json().at("launches") > 10;
}

/// Runs a script in a mount namespace of its own, with a command as its arguments.
Outcome with_mounts(const Sandbox& box, const std::string& mounts, const std::string& script,
                    const Words& command, const Environment& environment) {
  fs::create_directory(box.path("disk"));
  const Words shell{"unshare", "--user", "--map-root-user", "--mount", "sh", "-c"};
  if (const Outcome probe = box.run(shell + Words{mounts}); probe.status != 0) {
    SKIP("this machine allows no private mount: " << probe.err);
  }
  return box.run(shell + Words{mounts + " && " + script, "sh"} + command, environment);
}

/// What to put before a command so that it runs as an ordinary user, who owns the test's files.
Words without_root(const Sandbox& box) {
  if (geteuid() != 0) return {};
  Words prefix{"unshare", "--user", "--map-user=1000", "--map-group=1000"};
  if (const Outcome probe = box.run(prefix + Words{"id", "-u"}); probe.out != "1000\n") {
    SKIP("this machine allows no user namespace: " << probe.err);
  }
  return prefix;
}

TEST_CASE("a program that is killed at a random moment leaves every call that had returned") {
  const char* wanted = std::getenv("URR_RANDOM_KILLS");
  for (int seed = 0; seed < (wanted != nullptr ? std::stoi(wanted) : 4); ++seed) {
    const Sandbox box;
    const Background run(box, recording(rounds));
    std::mt19937 random(seed);
    // One in four dies while it sets up, and the others in the middle of their work.
    const bool is_early = seed % 4 == 3;
    wait_until([&] { return fs::exists(box.path()); });
    const pid_t program = child_of(run.pid());
    if (!is_early) wait_until([&] { return returned_calls(box) != 0; });
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 150'000));
    kill(program, SIGKILL);
    const Outcome outcome = run.wait();
    CAPTURE(seed, outcome.err);
    REQUIRE(outcome.status == 128 + SIGKILL);
    CHECK_FALSE(run.has_processes());

    const Json info = box.info();
    CHECK(info.at("incomplete_because") == "the program was killed by SIGKILL");
    const auto counts = [](const std::string& function) {
      return function.starts_with("urEnqueue") || function == "urQueueFinish";
    };
    std::uint64_t recorded = 0;
    for (const auto& [function, calls] : info.at("functions").items()) {
      if (counts(function)) recorded += calls.get<std::uint64_t>();
    }
    for (const Json& call : info.at("calls_in_flight"))
      recorded -= counts(call.at("function")) ? 1 : 0;
    // It may have died between a return and counting it.
    CHECK(recorded - returned_calls(box) <= 1);
    box.expect("partial");
  }
}

TEST_CASE("when the collector is killed, the program goes on and what was written opens") {
  const Sandbox box;
  const Background run(box, recording(rounds));
  wait_until([&] { return trace_has_launches(box); });
  const pid_t program = child_of(run.pid());
  kill(run.pid(), SIGKILL);
  CHECK(run.wait().status == 128 + SIGKILL);
  const std::uint64_t before = returned_calls(box);
  wait_until([&] { return returned_calls(box) > before + 1000; });
  write_file(box.path("stop"), "");
  const Outcome outcome = run.wait_for(program);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("finished"));
  CHECK_THAT(outcome.err, ContainsSubstring("\"urr record\" was killed"));
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  CHECK_FALSE(run.has_processes());
  CHECK_THAT(box.info().dump(), !ContainsSubstring("still being recorded"));
  CHECK(box.expect("partial").number("checked_bytes") > 0);
}

TEST_CASE("on a disk that fills, the program goes on and what was written opens") {
  const Sandbox box;
  const Outcome outcome =
      with_mounts(box, "mount -t tmpfs -o size=2m none disk",
                  "\"$@\"; status=$?; cp disk/run.urr .; exit $status",
                  recording(rounds, {"-o", "disk/run.urr"}), {{"URR_TEST_ROUNDS", "2000"}});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.out, ContainsSubstring("finished"));
  CHECK_THAT(outcome.err, ContainsSubstring("disk/run.urr: No space left on device"));
  CHECK(box.expect("partial").number("checked_bytes") > 0);
}

TEST_CASE("on a disk that is full already, the program runs and no useless file is left") {
  const Sandbox box;
  const Outcome outcome = with_mounts(
      box, "mount -t tmpfs -o size=4k none disk && echo >disk/filler",
      "\"$@\"; echo $?; ls -A disk", recording(rounds, {"-o", "disk/run.urr"}), few_rounds);
  CHECK(outcome.out.ends_with("finished after 0 interruptions\n125\nfiller\n"));
  CHECK_THAT(outcome.err, ContainsSubstring("No space left on device"));
}

TEST_CASE("a limit on the size of files that is below the ring's size still lets record begin") {
  const Sandbox box;
  const Outcome outcome =
      box.run(Words{"prlimit", "--fsize=300000"} + recording(rounds), few_rounds);
  CHECK(outcome.status == 0);
  box.expect("match");
}

TEST_CASE("a folder that cannot be written is refused before the program starts") {
  const Sandbox box;
  const Words command = recording(rounds, {"-o", GENERATE("disk/run.urr", "disk/run.%r.urr")});
  Outcome outcome;
  std::string cause;
  SECTION("a read-only mount") {
    outcome = with_mounts(box, "mount -t tmpfs -o ro none disk", "\"$@\"", command, few_rounds);
    cause = "Read-only file system";
  }
  SECTION("no permission") {
    mkdir(box.path("disk").c_str(), 0500);
    outcome = box.run(without_root(box) + command, few_rounds);
    cause = "Permission denied";
  }
  SECTION("no such folder") {
    outcome = box.run(command, few_rounds);
    cause = "No such file";
  }
  CHECK(outcome.status == 125);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, ContainsSubstring("cannot write disk/run.") && ContainsSubstring(cause));
}

TEST_CASE("record and replay need no room in /dev/shm, and leave nothing there") {
  const Sandbox box;
  const Outcome outcome =
      with_mounts(box, "mount -t tmpfs -o size=64k none /dev/shm",
                  "\"$@\" && \"$1\" replay run.urr && echo left: $(ls -A /dev/shm)",
                  recording(ur_case("same_noise_uploaded_again")), {});
  INFO(outcome.err);
  CHECK(outcome.out.ends_with("\nleft:\n"));
}

void forbid_userfaultfd() {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    _exit(98);
  }
}

TEST_CASE("where userfaultfd is forbidden, the same memory is recorded and checked without it") {
  const Sandbox box;
  if (box.record(rounds, {}, few_rounds).out.starts_with("page tracking off")) {
    WARN("this machine has no page tracking to begin with");
  }
  const std::uint64_t checked = box.expect("match").number("checked_bytes");

  const Outcome outcome =
      Background(box, recording(rounds, {"--force"}), few_rounds, forbid_userfaultfd).wait();
  if (outcome.status == 98) SKIP("this machine allows no seccomp filter");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("page tracking off"));
  const Words replay{built("bin/urr"), "replay", "run.urr", "--json"};
  const Json report = Background(box, replay, {}, forbid_userfaultfd).wait().json();
  CHECK(report.at("verdict") == "match");
  CHECK(report.at("checked_bytes") == checked);
  CHECK(Background(box, replay, with_fault("nudge-output:3"), forbid_userfaultfd).wait().status ==
        1);
}

TEST_CASE("a user who is not root records and replays") {
  const Sandbox box;
  const Words user = without_root(box);
  CHECK(box.run(user + recording(rounds), few_rounds).status == 0);
  CHECK(box.run(user + Words{built("bin/urr"), "replay", "run.urr", "--strict"}).status == 0);
}

TEST_CASE("Ctrl-C reaches the program once, and the trace is finished") {
  const Sandbox box;
  const bool catches = GENERATE(false, true);
  const Background run(box, recording(rounds),
                       catches ? Environment{{"URR_TEST_CATCHES_SIGINT", "1"}} : Environment());
  wait_until([&] { return returned_calls(box) > 20; });
  run.type("\x03");
  const Outcome outcome = run.wait();
  CHECK(outcome.status == (catches ? 3 : 128 + SIGINT));
  CHECK_FALSE(run.has_processes());
  if (catches) {
    CHECK_THAT(outcome.out, ContainsSubstring("finished after 1 interruptions"));
  } else {
    CHECK_THAT(outcome.err, ContainsSubstring("killed by SIGINT"));
    CHECK(box.info().at("incomplete_because") == "the program was killed by SIGINT");
  }
  box.expect(catches ? "match" : "partial");
}

TEST_CASE("a signal that is sent to record alone is passed on to the program") {
  const Sandbox box;
  const Background run(box, recording(rounds), {{"URR_TEST_CATCHES_SIGINT", "1"}});
  wait_until([&] { return returned_calls(box) > 20; });
  kill(run.pid(), SIGINT);
  CHECK(run.wait().status == 3);
}

TEST_CASE("Ctrl-C ends the wait for a process that outlives the program, and leaves it running") {
  const Sandbox box;
  const Background run(
      box, recording(Words{"sh", "-c", "setsid \"$@\" &", "sh"} + rounds, {"--linger", "100"}),
      {{"URR_TEST_ROUNDS", "1000000"}});
  wait_until([&] { return trace_has_launches(box); });
  const pid_t orphan = box.info().at("pid");
  run.type("\x03");
  CHECK(run.wait().status == 0);
  write_file(box.path("stop"), "");
  CHECK(run.wait_for(orphan).status == 0);
  CHECK(box.info().at("incomplete_because") == "\"urr record\" was interrupted");
  box.expect("partial");
}

TEST_CASE("a hung program's trace shows each thread's open call and the unfinished commands") {
  const Sandbox box;
  const Words paths{"env", GENERATE("URR_FAST_PATHS=", "URR_FAST_PATHS=off")};
  const Background run(box, paths + recording(ur_case("hang_until_stopped"), {"--wait", "0.05"}));
  std::map<std::string, int> threads;
  const auto shows_the_waits = [&] {
    const Outcome outcome = box.urr({"info", "run.urr", "--json"});
    threads.clear();
    const Json calls = outcome.status == 0 ? outcome.json().at("calls_in_flight") : Json::array();
    for (const Json& call : calls) threads[call.at("function")] = call.at("thread");
    return threads.contains("urQueueFinish") && threads.contains("urEventWait");
  };
  wait_until(shows_the_waits);
  CHECK(threads.at("urQueueFinish") == 1);
  CHECK(threads.at("urEventWait") != 1);

  const Json info = box.info();
  CHECK(info.at("incomplete_because") == "it is still being recorded");
  REQUIRE(info.at("unfinished_commands") == 2);
  CHECK(info.at("commands_in_flight").at(0).at("kernel") == "spin");
  CHECK(info.at("commands_in_flight").at(1).at("kernel") == "twice");
  CHECK_THAT(box.urr({"info", "run.urr"}).out,
             ContainsSubstring("open         thread 1: call ") &&
                 ContainsSubstring(" urQueueFinish on queue#1\n") &&
                 ContainsSubstring("unfinished   queue#1: call ") && ContainsSubstring("[spin]\n"));
  CHECK(box.calls("urQueueFinish").back().at("result").is_null());
  CHECK_THAT(box.try_record(rounds).err, ContainsSubstring("is writing run.urr"));
  // They stay in view while another thread's calls are added.
  wait_until([&] { return box.info().at("calls") > info.at("calls") && shows_the_waits(); });

  SECTION("when the hang ends, each call is there once") {
    write_file(box.path("stop"), "");
    CHECK(run.wait().status == 0);
    CHECK(box.calls("urEventWait").size() == 1);
    CHECK(box.info().at("calls_in_flight").empty());
    CHECK(box.info().at("unfinished_commands") == 0);
    // So it is for a reader that scans past the frames which showed them.
    fs::resize_file(box.path(), fs::file_size(box.path()) - 1);
    CHECK(box.calls("urEventWait").size() == 1);
    CHECK(box.info().at("open_calls") == 0);
  }
  SECTION("they outlast a kill of the whole job") {
    kill(run.pid(), SIGKILL);
    run.wait();
    CHECK(shows_the_waits());
  }
}

TEST_CASE("a trace is its owner's alone, whatever the umask and the file that it replaces") {
  const Sandbox box;
  write_file(box.path(), "old");
  chmod(box.path().c_str(), 0666);
  const Words twice{"sh", "-c", "\"$@\"; \"$@\"", "sh"};
  REQUIRE(Background(box, recording(twice + ur_case("nothing_read_back"), {"--force"}), {},
                     [] { umask(0); })
              .wait()
              .status == 0);
  REQUIRE(traces_in(box).size() == 2);
  for (const std::string& trace : traces_in(box)) {
    CHECK(fs::status(box.path(trace)).permissions() ==
          (fs::perms::owner_read | fs::perms::owner_write));
  }
}

}  // namespace
}  // namespace urr::tests
