#pragma once

#include "schema/decoder.hpp"
#include "schema/launch_forms.hpp"

namespace urr::replay {

using namespace schema;

/// The function that does a recorded launch's work in a release: the recorded one where it can.
/// A launch that was added to a command buffer gives the function that enqueues it by itself.
Function launch_function(const Release& release, const Record& launch);
/// The same for adding a launch to a command buffer.
Function append_function(const Release& release, const Record& launch);

/// What to leave out when a launch is rebuilt: its arguments and properties, which have no form
/// that all releases share.
Renames without_arguments_and_properties();

/// Gives a rebuilt launch the recorded properties, in the form that it takes.
void add_properties(Invocation& call, const LaunchProperties& properties);

}  // namespace urr::replay
