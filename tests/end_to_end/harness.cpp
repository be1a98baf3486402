#include "tests/end_to_end/harness.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "tests/retarget/builtin.hpp"

namespace urr::tests {
namespace {

constexpr int device_lacks_feature = 77;

void redirect(int descriptor, const char* name, int flags) {
  const int file = open(name, flags, 0600);
  dup2(file, descriptor);
  close(file);
}

}  // namespace

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Environment operator+(Environment left, const Environment& right) {
  left.insert(right.begin(), right.end());
  return left;
}

std::vector<Json> Outcome::json_lines() const {
  std::vector<Json> lines;
  std::istringstream text(out);
  for (std::string line; std::getline(text, line);) lines.push_back(Json::parse(line));
  return lines;
}

std::string built(const std::string& path) {
  return URR_BUILD_DIR "/" + path;
}

Words ur_case(const std::string& name) {
  return {built("tests/programs/ur_cases"), name};
}

Words sycl_case(const std::string& name) {
  return {built("tests/programs/sycl_cases"), name};
}

Environment with_fault(const std::string& faults) {
  return {{"LD_PRELOAD", built("tests/liburr_faults.so")}, {"URR_TEST_FAULT", faults}};
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void write_file(const std::filesystem::path& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

void become(const Words& command, const Environment& environment) {
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  _exit(99);
}

Sandbox::Sandbox() {
  std::string name = std::filesystem::temp_directory_path() / "urr test é XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  folder_ = name;
}

Sandbox::~Sandbox() {
  std::filesystem::remove_all(folder_);
}

Outcome Sandbox::run(const Words& command, const Environment& environment,
                     const std::string& input) const {
  write_file(path(".in"), input);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    if (chdir(folder_.c_str()) != 0 || setrlimit(RLIMIT_CORE, &no_core) != 0) _exit(99);
    redirect(STDIN_FILENO, ".in", O_RDONLY);
    redirect(STDOUT_FILENO, ".out", O_WRONLY | O_CREAT | O_TRUNC);
    redirect(STDERR_FILENO, ".err", O_WRONLY | O_CREAT | O_TRUNC);
    become(command, environment);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(path(".out")),
          read_file(path(".err"))};
}

Outcome Sandbox::urr(const Words& arguments, const Environment& environment) const {
  const Words command = Words{built("bin/urr")} + arguments;
  const char* elsewhere = std::getenv("URR_TEST_REPLAY_ON");
  if (elsewhere == nullptr || arguments.empty() || arguments.front() != "replay" ||
      std::ranges::count(arguments, "--adapter") != 0) {
    return run(command, environment);
  }
  const Words builtin = command + Words{"--adapter", "builtin"};
  if (std::string_view(elsewhere) == "level_zero")
    return run(builtin + on_level_zero, environment + level_zero_stand_in());
  return run(builtin,
             std::string_view(elsewhere) == "pocl" ? environment + on_pocl() : environment);
}

Outcome Sandbox::try_record(const Words& program, const Words& options,
                            const Environment& environment) const {
  return urr(Words{"record", "--force", "-o", "run.urr"} + options + Words{"--"} + program,
             environment);
}

Outcome Sandbox::record(const Words& program, const Words& options,
                        const Environment& environment) const {
  Outcome outcome = try_record(program, options, environment);
  if (outcome.status == device_lacks_feature) SKIP(outcome.err);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

Replayed Sandbox::replay(const Words& options, const Environment& environment) const {
  const Outcome outcome = urr(Words{"replay", "run.urr", "--json"} + options, environment);
  INFO(outcome.err);
  Replayed replayed{outcome.status, outcome.json(), outcome.err};
  const std::map<std::string, int> statuses{{"match", 0},       {"close", 0},     {"diverged", 1},
                                            {"unsupported", 3}, {"unchecked", 3}, {"partial", 3},
                                            {"crashed", 4},     {"hung", 4}};
  REQUIRE(replayed.status == statuses.at(replayed.verdict()));
  return replayed;
}

Replayed Sandbox::expect(const std::string& verdict, const Words& options,
                         const Environment& environment) const {
  Replayed replayed = replay(options, environment);
  INFO(replayed.report.dump(1) << replayed.err);
  REQUIRE(replayed.verdict() == verdict);
  return replayed;
}

Json Sandbox::info() const {
  const Outcome outcome = urr({"info", "run.urr", "--json"});
  REQUIRE(outcome.status == 0);
  return outcome.json();
}

std::vector<Json> Sandbox::calls(const std::string& function) const {
  const Outcome outcome = urr({"dump", "run.urr", "--json"});
  REQUIRE(outcome.status == 0);
  std::vector<Json> lines = outcome.json_lines();
  std::erase_if(lines, [&](const Json& call) {
    return !function.empty() && call.at("function") != function;
  });
  return lines;
}

std::vector<Json> Sandbox::notes(const std::string& kind) const {
  std::vector<Json> lines = urr({"dump", "run.urr", "--json", "--notes"}).json_lines();
  std::erase_if(lines, [&](const Json& line) { return line.value("note", "") != kind; });
  return lines;
}

}  // namespace urr::tests
