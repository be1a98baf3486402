#include "capture/collector/trace_files.hpp"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "trace/lock.hpp"
#include "trace/reader.hpp"

namespace urr::capture {
namespace {

namespace fs = std::filesystem;

std::string with_rank(std::string_view pattern, std::string_view rank) {
  std::string name;
  while (!pattern.empty()) {
    const bool is_rank = pattern.starts_with("%r");
    name += is_rank ? rank : pattern.substr(0, 1);
    pattern.remove_prefix(is_rank || pattern.starts_with("%%") ? 2 : 1);
  }
  return name;
}

std::string with_rank(std::string_view pattern, std::uint32_t rank) {
  return with_rank(pattern, std::to_string(rank));
}

bool names_ranks(std::string_view pattern) {
  return with_rank(pattern, 0) != with_rank(pattern, 1);
}

/// The ranks whose name is an existing file's.
std::set<std::uint32_t> ranks_with_files(const std::string& pattern) {
  std::string escaped;
  for (const char letter : pattern) {
    if (std::string_view("\\*?[").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  glob_t found{};
  glob(with_rank(escaped, "[0-9]*").c_str(), GLOB_NOSORT, nullptr, &found);
  const std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);

  constexpr std::size_t most_digits = 9;
  const std::size_t place = with_rank(pattern, std::string_view("\0", 1)).find('\0');
  std::set<std::uint32_t> ranks;
  for (const std::string& path : paths) {
    for (std::size_t digits = 1; digits <= most_digits && place < path.size(); ++digits) {
      const auto rank = std::strtoul(path.substr(place, digits).c_str(), nullptr, 10);
      if (with_rank(pattern, rank) == path) ranks.insert(rank);
    }
  }
  return ranks;
}

[[noreturn]] void cannot_write(const std::string& path) {
  throw Error("cannot write {}: {}; choose another place with -o", path, last_error());
}

/// Only an attempt tells, since root passes access() where the file system refuses everyone.
void check_folder_of(const std::string& path) {
  std::string probe = fs::path(path).replace_filename(".urr-XXXXXX");
  if (!Descriptor(mkstemp(probe.data()))) cannot_write(path);
  unlink(probe.c_str());
}

/// A plain open of a pipe would wait for its reader for ever, while signals go to the program.
Descriptor open_existing(const std::string& path) {
  for (int round = 0; round < 500; ++round) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK));
    if (file) fcntl(file.get(), F_SETFL, 0);
    if (file || errno != ENXIO) return file;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw Error("cannot write {}: no process reads from it; choose another place with -o", path);
}

/// Returns no descriptor if the file exists and must stay.
Descriptor claim(const std::string& path, bool replaces) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == EEXIST) {
    if (!replaces) return {};
    file = open_existing(path);
  }
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) cannot_write(path);
  if (!S_ISREG(status.st_mode)) return file;
  if (!trace::lock_for_writing(file)) return {};
  if (fchmod(file.get(), 0600) != 0 && (status.st_mode & 077) != 0) {
    tell(format("warning: other users can read {}, whose mode cannot be changed: {}", path,
                last_error()));
  }
  if (status.st_size != 0 && ftruncate(file.get(), 0) != 0) cannot_write(path);
  return file;
}

}  // namespace

TraceFiles::TraceFiles(const RecordRequest& request, Rank own) : request_(&request), own_(own) {
  for (const std::string& path : names_to_come()) check(path);
}

std::vector<std::string> TraceFiles::names_to_come() const {
  const std::string& pattern = request_->output;
  const RankChoice& chosen = request_->ranks;
  // The other ranks see to their own names, and may have written them by now.
  if (own_.is_one_of_several()) {
    if (!chosen.has(own_.number)) return {};
    return {with_rank(pattern, own_.number)};
  }
  std::vector<std::string> names{with_rank(pattern, chosen.lowest())};
  if (!names_ranks(pattern)) return names;
  for (const std::uint32_t rank : ranks_with_files(pattern)) {
    if (chosen.has(rank)) names.push_back(with_rank(pattern, rank));
  }
  return names;
}

void TraceFiles::check(const std::string& path) const {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) cannot_write(path);
    return check_folder_of(path);
  }
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    throw Error("{} is a folder; -o must name a file, such as run.urr", path);
  }
  if (holder_of(path, own_) == Holder::other_rank) return check_folder_of(path);
  if (!request_->overwrite) {
    throw Error("{} exists; choose another name with -o, or pass --force", path);
  }
  if (access(path.c_str(), W_OK) != 0) cannot_write(path);
  if (!own_.is_one_of_several() && trace::is_being_written(path)) {
    throw Error("another \"urr record\" is writing {}; choose another name with -o", path);
  }
}

TraceFiles::Holder TraceFiles::holder_of(const std::string& path, Rank rank) const {
  if (!own_.is_one_of_several() || names_ranks(request_->output)) return Holder::this_rank;
  // A rank that has just made the file is about to lock it and to write its header.
  std::error_code ignored;
  for (int round = 0; round < 100 && fs::file_size(path, ignored) == 0; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (trace::is_being_written(path)) return Holder::other_rank;
  try {
    const trace::Reader reader(path);
    const fb::Process* process = reader.summary().process();
    if (process == nullptr) return Holder::other_rank;
    if (process->rank() == rank.number) return Holder::this_rank;
    const bool is_in_job = process->rank() >= 0 && process->ranks() == rank.count &&
                           request_->ranks.has(process->rank());
    return is_in_job ? Holder::other_rank : Holder::no_rank;
  } catch (const Error&) {
    return Holder::no_rank;
  }
}

TraceFile TraceFiles::create(pid_t pid, Rank rank) {
  std::string name = with_rank(request_->output, rank.or_zero());
  // All may write to /dev/null.
  if (std::error_code ignored; !taken_.contains(name) || fs::is_character_file(name, ignored)) {
    // No two ranks may replace one file, and locks do not reach across every cluster.
    const auto is_heir = [&] {
      const Holder holder = holder_of(name, rank);
      return holder == Holder::this_rank ||
             (holder == Holder::no_rank && rank.or_zero() == request_->ranks.lowest());
    };
    Descriptor file = claim(name, false);
    if (!file && request_->overwrite && is_heir()) file = claim(name, true);
    if (file) return {*taken_.insert(name).first, std::move(file)};
  }
  if (name.ends_with(".urr")) name.resize(name.size() - 4);
  // A process keeps its id through exec, and ranks on several machines may have the same.
  for (int visit = 1;; ++visit) {
    const std::string path =
        format("{}.{}{}.urr", name, pid, visit > 1 ? format("-{}", visit) : "");
    if (!taken_.insert(path).second) continue;
    if (Descriptor file = claim(path, request_->overwrite && !own_.is_one_of_several())) {
      return {path, std::move(file)};
    }
  }
}

}  // namespace urr::capture
