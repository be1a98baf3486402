// Cases that fork, exec, pass messages, hang, or run until they are stopped.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <thread>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

using namespace std::chrono_literals;

constexpr unsigned char spinning_spirv[] = {
#include "spinning.spv.inc"
};

bool exists(const char* file) {
  return access(file, F_OK) == 0;
}

/// Prints whether the recorder has page tracking on in this process.
void print_tracking() {
  std::error_code ignored;
  bool is_on = false;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    is_on = is_on || read_symlink(entry.path(), ignored) == "anon_inode:[userfaultfd]";
  }
  std::printf("page tracking %s\n", is_on ? "on" : "off");
}

template <typename Work>
void in_a_child(const Work& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    work();
    std::exit(0);
  }
  int status = 1;
  expect(waitpid(child, &status, 0) == child);
  require_feature(WEXITSTATUS(status) != 77, "what the child needs");
  expect(status == 0);
}

/// Then becomes the shell command in URR_TEST_THEN, or without one, fails to exec and is killed.
URR_CASE(exec_after_work, special) {
  const Session session;
  do_ordinary_work(session);
  std::fflush(stdout);
  const char* command = std::getenv("URR_TEST_THEN");
  const std::array<const char*, 2> variables{"ONLY=this", nullptr};
  if (command != nullptr && std::string_view(command) == "env") {
    execle("/usr/bin/env", "env", "AND=that", nullptr, variables.data());
  }
  execlp(command != nullptr ? "sh" : "./missing", "sh", "-c", command, nullptr);
  expect(errno == ENOENT);
  std::raise(SIGKILL);
}

URR_CASE(fork_before_any_call, special) {
  for (int child = 0; child < 2; ++child) in_a_child([] { do_ordinary_work(Session()); });
  do_ordinary_work(Session());
}

URR_CASE(fork_after_finding_the_device, special) {
  const Runtime runtime;
  in_a_child([&] { do_ordinary_work(Workspace({runtime.device})); });
  do_ordinary_work(Workspace({runtime.device}));
}

/// One child only lets go of what it inherits, as destructors do, and one uses it.
URR_CASE(fork_with_a_context, special) {
  const Runtime runtime;
  Context context;
  check(urContextCreate(1, &runtime.device, nullptr, context.out()));
  in_a_child([&] { context.reset(); });
  in_a_child([&] {
    void* memory = nullptr;
    check(urUSMHostAlloc(context, nullptr, nullptr, bytes, &memory));
    check(urUSMFree(context, memory));
  });
  do_ordinary_work(Workspace({runtime.device}));
}

/// Its first call comes after the process that was started has ended.
URR_CASE(work_as_a_daemon, special) {
  expect(daemon(1, 1) == 0);
  std::this_thread::sleep_for(200ms);
  do_ordinary_work(Session());
}

volatile std::sig_atomic_t interruptions = 0;

/// Works on shared and device memory, with new noise in each round, for URR_TEST_ROUNDS rounds or
/// until the file "stop" exists. The file "returned" counts, in 8 bytes, its commands and finishes
/// that have returned. With URR_TEST_CATCHES_SIGINT, that signal ends it with status 3.
URR_CASE(rounds_of_work, special) {
  const int file = open("returned", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  std::uint64_t nowhere = 0;
  auto* returned = &nowhere;
  if (file >= 0 && ftruncate(file, sizeof nowhere) == 0) {
    returned = static_cast<std::uint64_t*>(
        mmap(nullptr, sizeof nowhere, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }
  const char* limit = std::getenv("URR_TEST_ROUNDS");
  const Session session;
  std::signal(
      SIGINT, std::getenv("URR_TEST_CATCHES_SIGINT") == nullptr ? SIG_DFL : +[](int) {
        interruptions = interruptions + 1;
      });
  const Usm shared = session.allocate(UR_USM_TYPE_SHARED, 128 << 10);
  const Usm device = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel blend = session.make_kernel("blend");
  std::mt19937 random(1);
  Words input(count);
  Words found(count);
  const auto step = [&](const auto& call) {
    call();
    ++*returned;
  };
  for (Word round = 0; limit == nullptr || round < std::stoul(limit); ++round) {
    if (interruptions != 0 || exists("stop")) break;
    const auto part = shared.subspan(round * count % shared.size(), count);
    std::ranges::generate(input, std::ref(random));
    std::ranges::fill(part, round);
    step([&] { copy(session.queue, device.data(), input.data(), count); });
    set_arguments(blend, part.data(), device, round);
    step([&] { launch(session.queue, blend, count); });
    set_arguments(blend, device, part.data(), 0);
    step([&] { launch(session.queue, blend, count); });
    step([&] { copy(session.queue, found.data(), device.data(), count); });
    step([&] { session.finish(); });
    for (Word i = 0; i < count; ++i) expect(found[i] == 32 * (input[i] + round));
  }

  // What the recorder hides stays hidden after it has stopped.
  expect(query<std::size_t>(urUSMGetMemAllocInfo, session.context, device.data(),
                            UR_USM_ALLOC_INFO_SIZE) == bytes);
  const Usm late = session.allocate(UR_USM_TYPE_HOST, count);
  expect(query<std::size_t>(urUSMGetMemAllocInfo, session.context, late.data(),
                            UR_USM_ALLOC_INFO_SIZE) == bytes);
  expect((query<ur_queue_flags_t>(urQueueGetInfo, session.queue, UR_QUEUE_INFO_FLAGS) &
          UR_QUEUE_FLAG_PROFILING_ENABLE) == 0);
  print_tracking();
  std::printf("finished after %d interruptions\n", static_cast<int>(interruptions));
  std::fflush(stdout);
  if (interruptions != 0) _exit(3);
}

/// More threads at once than the layer has slots for.
URR_CASE(crowd_of_threads, special) {
  constexpr int thread_count = 300;
  const Session session;
  std::barrier all_have_called(thread_count);
  std::vector<std::jthread> threads(thread_count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 20; ++round) {
        query<Word>(urQueueGetInfo, session.queue, UR_QUEUE_INFO_FLAGS);
        if (round == 0) all_have_called.arrive_and_wait();
      }
    });
  }
}

/// Two threads wait for a kernel that spins until the file "stop" exists. A third keeps calling.
URR_CASE(hang_until_stopped, special) {
  const Session session;
  do_ordinary_work(session);
  const Program program = session.make_program(spinning_spirv);
  check(urProgramBuild(session.context, program, nullptr));
  const Kernel spin = session.make_kernel("spin", program);
  const Usm flag = session.allocate(UR_USM_TYPE_HOST, 1);
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel twice = session.make_kernel("twice");
  flag[0] = 0;
  set_arguments(spin, flag);
  set_arguments(twice, data);
  Event done;
  launch(session.queue, spin, 1);
  launch(session.queue, twice, count, {}, done.out());

  const std::jthread waiter([&] { check(urEventWait(1, done.list())); });
  const std::jthread releaser([&] {
    for (; !exists("stop"); std::this_thread::sleep_for(20ms)) {
      query<Word>(urDeviceGetInfo, session.device, UR_DEVICE_INFO_TYPE);
    }
    std::atomic_ref<Word>{flag[0]}.store(1);
  });
  session.finish();
}

/// The MPI in URR_TEST_MPICH, through MPICH's binary interface, so that building needs none.
class Mpi {
 public:
  Mpi() {
    const char* prefix = std::getenv("URR_TEST_MPICH");
    require_feature(prefix != nullptr, "URR_TEST_MPICH");
    library_ = dlopen((prefix + std::string("/lib/libmpi.so.12")).c_str(), RTLD_NOW | RTLD_GLOBAL);
    expect(library_ != nullptr);
    call("MPI_Init", static_cast<int*>(nullptr), static_cast<char***>(nullptr));
    call("MPI_Comm_rank", world, &rank);
  }
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;
  ~Mpi() { reinterpret_cast<int (*)()>(dlsym(library_, "MPI_Finalize"))(); }

  /// Sends to the other of two ranks and receives from it, while `meanwhile` runs.
  template <typename Work>
  void exchange(std::span<Word> out, std::span<Word> in, const Work& meanwhile) const {
    std::array<int, 2> requests{};
    const int words = static_cast<int>(out.size());
    call("MPI_Isend", out.data(), words, unsigned_type, 1 - rank, 0, world, requests.data());
    // With the other's offer here already, the receive starts the transfer at once.
    call("MPI_Probe", 1 - rank, 0, world, no_status);
    call("MPI_Irecv", in.data(), words, unsigned_type, 1 - rank, 0, world, &requests[1]);
    meanwhile();
    call("MPI_Waitall", 2, requests.data(), no_status);
  }

  int rank = 0;

 private:
  static constexpr int world = 0x44000000;
  static constexpr int unsigned_type = 0x4c000406;
  static constexpr std::intptr_t no_status = 1;

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    expect(reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name))(arguments...) == 0);
  }

  void* library_ = nullptr;
};

/// Two ranks send each other their kernels' results, straight from and into USM. Every other
/// message is under way while a kernel runs on another part of the allocation that receives it.
URR_CASE(mpi_exchange, special) {
  const Mpi mpi;
  const Session session;
  for (const ur_usm_type_t type : {UR_USM_TYPE_HOST, UR_USM_TYPE_SHARED}) {
    for (const std::size_t words : {16, 256 << 10}) {
      const Usm out = session.allocate(type, words);
      const Usm both = session.allocate(type, 2 * words);
      const auto in = both.first(words);
      for (Word round = 0; round < 4; ++round) {
        session.run("iota", words, out, 1000 * round + mpi.rank);
        session.finish();
        mpi.exchange(out, in, [&] {
          if (round % 2 == 0) return;
          session.run("add", words, &both[words], 1);
          session.finish();
        });
        session.run("twice", words, both);
        session.finish();
        expect(in.front() == 2 * (1000 * round + 1 - mpi.rank) &&
               in.back() == in.front() + 2 * (words - 1));
      }
    }
  }
  print_tracking();
}

/// As an MPI's sender does it, but between kernels and with no rank, so that page tracking is on.
URR_CASE(written_by_another_process, match) {
  const Session session;
  prctl(PR_SET_PTRACER, getpid());
  for (const ur_usm_type_t type : {UR_USM_TYPE_HOST, UR_USM_TYPE_SHARED}) {
    const Usm data = session.allocate(type, 128 << 10);
    for (const std::size_t words : {16, 100 << 10}) {
      session.run("iota", data.size(), data, 0);
      session.finish();
      Words message(words, 7);
      const iovec from{message.data(), words * sizeof(Word)};
      const iovec to{&data[2000], from.iov_len};
      in_a_child([&] { _exit(process_vm_writev(getppid(), &from, 1, &to, 1, 0) < 0 ? 77 : 0); });
      session.run("twice", data.size(), data);
      session.finish();
      expect_each(data, [&](Word i) { return i - 2000 < words ? 14 : 2 * i; });
    }
  }
}

/// One kernel, on the first eight words of its allocation.
URR_CASE(kernel_on_a_part, special) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, count);
  session.run("iota", 8, data, 1);
  session.finish();
}

}  // namespace
}  // namespace urr::programs
