// The translation itself, as urr-translate runs it.
#pragma once

#include "adapters/translate/client.hpp"

namespace urr::translate {

/// Forks, so call it from a process with one thread. Throws TranslationError.
Bundle compile(const Request& request);

}  // namespace urr::translate
