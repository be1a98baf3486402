#pragma once

#include "analysis/json.hpp"

namespace urr::cli {

/// Asks every adapter, and returns the object that "urr devices --json" prints.
analysis::Json find_devices();

}  // namespace urr::cli
