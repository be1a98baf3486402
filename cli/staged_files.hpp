#pragma once

#include <filesystem>
#include <vector>

#include "support/system.hpp"

namespace urr::cli {

/// New files in one folder or its subfolders, which only their owner can read. They get their names
/// in commit(), all or none, and are removed if it is not reached. Meanwhile a signal to end the
/// program is held back until that is done, so only one may exist at a time. Failures are thrown as
/// Error.
class StagedFiles {
 public:
  struct Options {
    bool overwrite = false;
    bool make_folder = false;
  };

  StagedFiles(std::filesystem::path folder, Options options);
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  Descriptor create(const std::string& name);
  void write(const std::string& name, Bytes bytes);
  /// Gives a file that has been written a second name, or else copies it.
  void link(const std::string& name, const std::string& written);
  void commit();

  /// Throws if such a signal has come.
  static void stop_if_signalled();

 private:
  void check_is_free(const std::filesystem::path& path) const;
  Descriptor open_new(const std::string& name);
  bool move_into_place(const std::string& name) const;
  void take_back(const std::string& name) const;
  void clean_up();

  std::filesystem::path folder_;
  std::string staging_;
  bool overwrite_;
  bool owns_folder_ = false;
  std::vector<std::string> names_;
  /// The files from create(), to learn of a write that fails only on its way to the disk.
  std::vector<std::pair<std::string, Descriptor>> streams_;
};

/// Throws if an option's output is one file with an input or another output. Either may be empty.
void require_apart(std::string_view option, const std::filesystem::path& output,
                   const std::filesystem::path& other);

}  // namespace urr::cli
