#include "analysis/json.hpp"

namespace urr::analysis {
namespace {

std::uint64_t size_of(const flatbuffers::Vector<const fb::Run*>* runs) {
  std::uint64_t size = 0;
  for (const fb::Run& run : trace::span_of(runs)) size += run.size();
  return size;
}

std::uint64_t size_of(const fb::Contents* contents) {
  return contents != nullptr ? size_of(contents->runs()) : 0;
}

Json completed(const fb::Completed& note, DeviceClock& clock, std::uint64_t origin) {
  Json commands = Json::array();
  for (const trace::Completion& row : trace::decode_completions(trace::span_of(note.rows()))) {
    Json& command = commands.emplace_back(Json{{"call", number(row.call)}});
    if (row.timed) command["device_ns"] = row.end - row.start;
    if (const auto times = clock.take_times(row)) {
      command["start_ns"] = static_cast<std::int64_t>(times->begin - origin);
      command["end_ns"] = static_cast<std::int64_t>(times->end - origin);
    }
  }
  return {{"note", "completed"}, {"awaited_by_urr", note.awaited()}, {"commands", commands}};
}

}  // namespace

Json describe(const fb::Note& note, Identities& identities, DeviceClock& clock,
              std::uint64_t origin) {
  if (const fb::Clock* sample = note.body_as_Clock()) clock.add(*sample);
  if (const fb::Completed* commands = note.body_as_Completed())
    return completed(*commands, clock, origin);
  if (const fb::Kernel* kernel = note.body_as_Kernel()) {
    return {{"note", "kernel"},
            {"kernel", identities.handle(schema::HandleType::kernel, kernel->handle())},
            {"sub_group_size", kernel->sub_group_size()},
            {"inspects_addresses", kernel->inspects_addresses()}};
  }
  if (const fb::Input* input = note.body_as_Input()) {
    Json awaited = Json::array();
    for (std::size_t index = 0; input->references() && index < input->references()->size();
         ++index) {
      awaited.push_back(input->references()->Get(index)->call());
    }
    return {{"note", "input"},
            {"thread", input->thread()},
            {"bytes", size_of(input->contents())},
            {"unfinished_downloads", awaited}};
  }
  if (const fb::Change* change = note.body_as_Change()) {
    return {{"note", "change"},
            {"memory", identities.address(change->allocation())},
            {"writer", EnumNameWriter(change->writer())},
            {"command", change->call() != 0 ? Json(change->call()) : Json()},
            {"bytes", size_of(change->contents())},
            {"examined_bytes", size_of(change->examined())}};
  }
  if (const fb::Download* download = note.body_as_Download()) {
    return {{"note", "download"},
            {"command", download->call()},
            {"bytes", size_of(download->contents())}};
  }
  if (const fb::Output* output = note.body_as_Output()) {
    return {
        {"note", "output"}, {"command", output->call()}, {"bytes", size_of(output->contents())}};
  }
  if (const fb::Preset* preset = note.body_as_Preset()) {
    const auto runs = trace::span_of(preset->contents()->runs());
    return {
        {"note", "preset"},
        {"memory", preset->mem() != 0 ? identities.handle(schema::HandleType::mem, preset->mem())
                                      : identities.address(runs.empty() ? 0 : runs[0].address())},
        {"bytes", size_of(preset->contents())}};
  }
  if (const fb::Problem* problem = note.body_as_Problem()) {
    return {{"note", "problem"},
            {"severity", EnumNameSeverity(problem->severity())},
            {"command", problem->call()},
            {"reason", problem->reason()->str()}};
  }
  if (const fb::Translation* translation = note.body_as_Translation()) {
    return {{"note", "translation"}, {"target", translation->target()->str()}};
  }
  if (const fb::Source* source = note.body_as_Source()) {
    return {{"note", "source"},
            {"kernel", source->kernel()->str()},
            {"file", source->file()->str()},
            {"line", source->line()}};
  }
  return nullptr;
}

}  // namespace urr::analysis
