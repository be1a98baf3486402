#include "cli/commands.hpp"
#include "support/standard_streams.hpp"
#include "support/system.hpp"

int main(int argc, char** argv) try {
  using namespace urr::cli;
  urr::reserve_standard_streams();
  const int status = run_command(all_commands(), argc, argv);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw urr::Error("cannot write the results: {}", urr::last_error());
  }
  return status;
} catch (const urr::Unsupported& error) {
  urr::tell_error(error.what());
  return urr::cli::no_verdict;
} catch (const std::exception& error) {
  urr::tell_error(error.what());
  return urr::cli::usage_error;
}
