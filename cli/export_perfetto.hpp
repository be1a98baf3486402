#pragma once

#include "analysis/selection.hpp"
#include "cli/commands.hpp"

namespace urr::cli {

int export_perfetto(const ConvertArguments& arguments, const analysis::Filters& filters);

}  // namespace urr::cli
