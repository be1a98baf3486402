// The translation itself, as urr-translate runs it.
#pragma once

#include <set>
#include <string>

#include "adapters/translate/client.hpp"

namespace urr::translate {

/// Forks, so call it from a process with one thread. Throws TranslationError.
Bundle compile(const Request& request);

/// The builtins and functions that the kernels call and that nothing defines. It compiles nothing,
/// so it is quick, and it also lists calls that optimisation would remove.
std::set<std::string> list_unresolved(const Request& request);

}  // namespace urr::translate
