#pragma once

#include "analysis/selection.hpp"
#include "cli/commands.hpp"

namespace urr::cli {

/// Writes `arguments.file` and the further traces into one file.
int export_perfetto(const ConvertArguments& arguments, const std::vector<std::string>& further,
                    const analysis::Filters& filters);

}  // namespace urr::cli
