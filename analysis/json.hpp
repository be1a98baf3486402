// Calls and notes as JSON, for people and for scripts.
#pragma once

#include <nlohmann/json.hpp>

#include "analysis/device_clock.hpp"
#include "analysis/identities.hpp"

namespace urr::analysis {

using Json = nlohmann::ordered_json;

/// Text from a trace need not be UTF-8; broken sequences become U+FFFD.
std::string to_text(const Json& json, int indent = -1);

/// One argument of a call.
Json describe(const schema::Record& record, const schema::FieldInfo& field, Names& names);

/// The call with all its arguments. Times count from `origin`. It also updates the identities.
Json describe(const trace::Call& call, Identities& identities, std::uint64_t origin);

/// Null for a note that has nothing to show.
Json describe(const fb::Note& note, Identities& identities, DeviceClock& clock,
              std::uint64_t origin);

}  // namespace urr::analysis
