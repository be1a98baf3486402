#include "analysis/in_flight.hpp"

#include <map>

#include "trace/completions.hpp"
#include "trace/cursor.hpp"

namespace urr::analysis {
namespace {

using namespace schema;

constexpr std::size_t most_calls = 1024;
/// The newest half of these too, since urr learns late that the older ones have finished.
constexpr std::size_t most_commands = 512;

struct Command {
  std::uint32_t thread;
  Function function;
  std::string queue;
  std::string kernel;
};

Json to_json(CallId call, const Command& command) {
  return {{"call", number(call)},
          {"thread", command.thread},
          {"function", name_of(command.function)},
          {"queue", command.queue},
          {"kernel", command.kernel.empty() ? Json() : Json(command.kernel)}};
}

}  // namespace

InFlight find_in_flight(trace::Reader& reader) {
  InFlight found;
  const fb::Process* process = reader.summary().process();
  Identities identities;
  std::map<CallId, Command> commands;
  const auto add_call = [&](const trace::Call& call) {
    if (info(call.function()).is_command() && !call.stamp.failed()) {
      commands[call.id] = {call.stamp.thread, call.function(),
                           identities.handle(HandleType::queue, call.arguments.get(Field::hQueue)),
                           identities.kernel_name(call.arguments.get(Field::hKernel))};
    }
    if (!call.stamp.result && found.calls.size() < most_calls) {
      found.calls.push_back(describe(call, identities, process != nullptr ? process->start() : 0));
    } else {
      identities.add_outputs(call);
      identities.add_frees(call);
    }
  };
  try {
    for (trace::Cursor cursor(reader); cursor.next();) {
      if (const trace::Call* call = cursor.call()) {
        add_call(*call);
      } else if (const fb::Completed* note = cursor.note()->body_as_Completed()) {
        for (const trace::Completion& row : trace::decode_completions(trace::span_of(note->rows())))
          commands.erase(row.call);
      }
    }
  } catch (const trace::Damaged&) {  // NOLINT(bugprone-empty-catch): what precedes it holds.
  }

  found.command_count = commands.size();
  for (std::size_t place = 0; const auto& [call, command] : commands) {
    const std::size_t from_an_end = std::min(place, commands.size() - 1 - place);
    if (from_an_end < most_commands / 2) found.commands.push_back(to_json(call, command));
    ++place;
  }
  return found;
}

}  // namespace urr::analysis
