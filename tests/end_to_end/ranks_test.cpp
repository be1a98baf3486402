// Jobs of several ranks: under a real MPI on this machine, and under Slurm's variables.
#include <catch2/generators/catch_generators.hpp>

#include <set>

#include "tests/end_to_end/background.hpp"

namespace urr::tests {
namespace {

const Words work = ur_case("chain_on_device_memory");
const Words by_rank{"-o", "run.%r.urr"};

/// Two ranks that reach each other through shared memory, and the launcher through loopback.
Words mpirun() {
  const char* prefix = std::getenv("URR_TEST_MPICH");
  if (prefix == nullptr) SKIP("URR_TEST_MPICH is not set");
  return {std::string(prefix) + "/bin/mpirun",
          "-launcher",
          "fork",
          "-hosts",
          "127.0.0.1",
          "-localhost",
          "127.0.0.1",
          "-n",
          "2"};
}

/// By MPICH's own default, the receiver copies a large message.
const Environment receiver_copies{{"MPIR_CVAR_CH4_NETMOD", "ucx"}, {"UCX_TLS", "self,sm"}};
/// Here the sender does, with process_vm_writev.
const Environment sender_copies = receiver_copies + Environment{{"MPIR_CVAR_NOLOCAL", "1"},
                                                                {"UCX_RNDV_SCHEME", "put_zcopy"},
                                                                {"UCX_RNDV_THRESH", "8192"}};

/// A stand-in for srun: only the variables that it gives a task.
Environment slurm_task(int rank, int ranks = 4) {
  return {{"SLURM_PROCID", std::to_string(rank)}, {"SLURM_NTASKS", std::to_string(ranks)}};
}

std::multiset<int> ranks_of_traces(const Sandbox& box) {
  std::multiset<int> ranks;
  for (const std::string& trace : traces_in(box)) {
    const Json info = info_of(box, trace);
    CHECK(info.at("complete") == true);
    ranks.insert(info.at("rank").get<int>());
  }
  return ranks;
}

Outcome succeed(const Sandbox& box, const Words& command, const Environment& environment = {}) {
  Outcome outcome = box.run(command, environment);
  INFO(outcome.out << outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

TEST_CASE("what MPI receives into USM is recorded, and each rank replays alone") {
  const Sandbox box;
  const auto [urr_is_outside, is_pushed, tracking] = GENERATE(table<bool, bool, std::string>(
      {{false, false, ""}, {true, true, "off"}, {false, true, "all"}}));
  CAPTURE(urr_is_outside, is_pushed, tracking);
  const Words program = ur_case("mpi_exchange");
  const Outcome outcome = succeed(
      box,
      urr_is_outside ? recording(mpirun() + program, by_rank)
                     : mpirun() + recording(program, by_rank),
      (is_pushed ? sender_copies : receiver_copies) + Environment{{"URR_PAGE_TRACKING", tracking}});
  CHECK_THAT(outcome.out, !ContainsSubstring("page tracking on"));
  REQUIRE(traces_in(box) == Words{"run.0.urr", "run.1.urr"});
  for (const int rank : {0, 1}) {
    const std::string trace = traces_in(box).at(rank);
    CHECK(info_of(box, trace).at("rank") == rank);
    const Json report = box.urr({"replay", trace, "--json"}).json();
    INFO(report.dump());
    CHECK(report.at("verdict") == "match");
    // Only a message that arrives during a kernel cannot be told from the kernel's writes.
    if (!is_pushed) CHECK(report.at("unchecked_bytes") == 0);
  }
  CHECK_THAT(box.urr({"info", "run.1.urr"}).out, ContainsSubstring("rank         1 of 2\n"));
  if (!is_pushed) {
    CHECK(box.urr({"replay", "run.1.urr"}, with_fault("nudge-output:2")).status == 1);
  }
}

TEST_CASE("a write from outside during a rank's kernel is unchecked, and no divergence") {
  const Sandbox box;
  // A stand-in for the other rank, which makes the write come in the kernel's time for sure.
  const Environment outside_write = with_fault("nudge-output");
  box.record(ur_case("kernel_on_a_part"), {},
             outside_write + Environment{{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}});
  const Replayed replayed = box.expect("match");
  CHECK(replayed.number("unchecked_bytes") == 1);
  CHECK_THAT(replayed.report.at("unchecked").dump(), ContainsSubstring("rank"));

  box.record(ur_case("kernel_on_a_part"), {}, outside_write + slurm_task(1));
  box.expect("diverged");
}

TEST_CASE("the ranks that --ranks leaves out run unrecorded, and succeed") {
  const Sandbox box;
  const Words options = by_rank + Words{"--ranks", "1"};
  // In a batch job, mpirun and its ranks inherit the batch script's variables.
  const Outcome outcome = succeed(box,
                                  GENERATE(false, true) ? recording(mpirun() + work, options)
                                                        : mpirun() + recording(work, options),
                                  slurm_task(0, 2));
  CHECK(traces_in(box) == Words{"run.1.urr"});
  CHECK(std::ranges::count(outcome.out, '\n') == 2);
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
}

TEST_CASE("MPI ranks that are given one name do not clobber each other") {
  const Sandbox box;
  const bool urr_is_outside = GENERATE(false, true);
  const auto command = [&](const Words& options) {
    return urr_is_outside ? recording(mpirun() + work, options)
                          : mpirun() + recording(work, options);
  };
  succeed(box, command({}));
  CHECK(ranks_of_traces(box) == std::multiset{0, 1});
  const std::string first = read_file(box.path());
  std::filesystem::remove(box.path(traces_in(box).front()));
  succeed(box, command({"--force"}));
  CHECK(ranks_of_traces(box) == std::multiset{0, 1});
  CHECK(read_file(box.path()) != first);
}

TEST_CASE("tasks that run one after another under one name keep each other's traces") {
  const Sandbox box;
  write_file(box.path(), "precious");
  CHECK(box.run(recording(work), slurm_task(1)).status == 125);
  CHECK(read_file(box.path()) == "precious");
  for (const int rank : {1, 0, 2}) succeed(box, recording(work, {"--force"}), slurm_task(rank));
  CHECK(ranks_of_traces(box) == std::multiset{0, 1, 2});
  CHECK(box.info().at("rank") == 0);
  CHECK(box.run(recording(work), slurm_task(0)).status == 125);
}

TEST_CASE("under Slurm's variables, traces are named and picked by rank") {
  const Sandbox box;
  for (const int rank : {0, 1, 2, 3}) {
    succeed(box, recording(work, {"-o", "%%r-%r.urr", "--ranks", "0,2-3"}), slurm_task(rank));
  }
  CHECK(traces_in(box) == Words{"%r-0.urr", "%r-2.urr", "%r-3.urr"});
  CHECK(info_of(box, "%r-3.urr").at("ranks") == 4);

  const Outcome beyond = box.run(recording(work, by_rank + Words{"--ranks", "4-"}), slurm_task(0));
  CHECK(beyond.status == 125);
  CHECK_THAT(beyond.err, ContainsSubstring("rank in --ranks 4-"));
}

TEST_CASE("a process without a rank counts as rank 0") {
  const Sandbox box;
  succeed(box, recording(work, by_rank), {{"RANK", "5"}, {"SLURM_PROCID", "-2"}});
  CHECK(info_of(box, "run.0.urr").at("rank").is_null());
}

TEST_CASE("a rank's existing trace stops record before the program starts") {
  const Sandbox box;
  write_file(box.path("run[1].12.urr"), "precious");
  write_file(box.path("run[1].3.4567.urr"), "of no rank");
  const Words program{"touch", "started"};
  const Words name{"-o", "run[1].%r.urr"};
  for (const Environment& task : {Environment(), slurm_task(12, 16)}) {
    CHECK_THAT(box.run(recording(program, name), task).err,
               ContainsSubstring("run[1].12.urr exists"));
    CHECK_FALSE(std::filesystem::exists(box.path("started")));
  }
  box.run(recording(program, name + Words{"--ranks", "0-11"}));
  CHECK(std::filesystem::exists(box.path("started")));
  CHECK(read_file(box.path("run[1].12.urr")) == "precious");
}

TEST_CASE("a malformed list of ranks is refused") {
  const Sandbox box;
  const std::string list = GENERATE("", "a", "1,", "3-2", "1-2-3", "1 2", "99999999999");
  const Outcome outcome = box.run(recording(work, {"--ranks", list}));
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, ContainsSubstring("--ranks takes"));
}

TEST_CASE("the Perfetto export lines the ranks up") {
  const Sandbox box;
  succeed(box, mpirun() + recording(ur_case("mpi_exchange"), by_rank), receiver_copies);
  const Words to_file{"--format", "perfetto", "--force", "-o", "run.json"};
  REQUIRE(box.urr(Words{"export", "run.0.urr", "run.1.urr"} + to_file).status == 0);
  const Json events = Json::parse(read_file(box.path("run.json"))).at("traceEvents");

  std::map<int, int> rank_of_host;
  std::set<int> ids;
  std::array<std::vector<double>, 2> sends;
  std::array<std::vector<double>, 2> uses;
  for (const Json& event : events) {
    if (event.at("ph") == "M") {
      CHECK(ids.insert(event.value("tid", event.at("pid").get<int>())).second);
      for (const int rank : {0, 1}) {
        const std::string title = std::to_string(rank) + ".urr (rank " + std::to_string(rank) + ")";
        if (event["args"]["name"].get<std::string>().starts_with("run." + title + ", host"))
          rank_of_host[event.at("pid")] = rank;
      }
    } else if (event.at("ph") == "X" && rank_of_host.contains(event.at("pid")) &&
               event.at("name").get<std::string>().starts_with("urEnqueueKernelLaunch")) {
      const int rank = rank_of_host.at(event.at("pid"));
      const double begin = event.at("ts");
      if (event["args"]["kernel"] == "iota")
        sends[rank].push_back(begin + event["dur"].get<double>());
      if (event["args"]["kernel"] == "twice") uses[rank].push_back(begin);
    }
  }
  // A message is used after it was made, which leaves room for one shift only.
  for (const int rank : {0, 1}) {
    REQUIRE(uses[rank].size() == 16);
    for (std::size_t round = 0; round < 16; ++round) {
      CHECK(sends[1 - rank].at(round) < uses[rank][round]);
    }
  }
  CHECK(box.urr({"export", "run.0.urr", "run.1.urr", "--format", "kernels", "-o", "k"}).status ==
        2);
  CHECK(box.urr(Words{"export", "run.0.urr", "missing.urr"} + to_file).status == 2);
}

}  // namespace
}  // namespace urr::tests
