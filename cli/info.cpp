#include <algorithm>
#include <ctime>

#include "analysis/in_flight.hpp"
#include "cli/commands.hpp"
#include "trace/integrity.hpp"

namespace urr::cli {
namespace {

using analysis::Json;
using trace::text_of;

template <typename Strings>
std::vector<std::string> strings_of(const Strings* strings) {
  std::vector<std::string> list;
  if (strings == nullptr) return list;
  for (const flatbuffers::String* text : *strings) list.push_back(text->str());
  return list;
}

std::string date_of(std::uint64_t seconds) {
  const auto time = static_cast<std::time_t>(seconds);
  std::tm parts{};
  std::array<char, 64> text{};
  if (gmtime_r(&time, &parts) != nullptr) std::strftime(text.data(), text.size(), "%FT%TZ", &parts);
  return text.data();
}

Json window_of(const fb::Process& process) {
  const auto end = [](const flatbuffers::String* text) {
    return text ? Json(text->str()) : Json();
  };
  if (process.window_from() == nullptr && process.window_to() == nullptr) return {};
  return {{"from", end(process.window_from())}, {"to", end(process.window_to())}};
}

void add_process(Json& json, const fb::Process& process, const fb::End* end) {
  json.update({{"command", strings_of(process.command())},
               {"environment", strings_of(process.environment())},
               {"pid", process.pid()},
               {"rank", process.rank() >= 0 ? Json(process.rank()) : Json()},
               {"ranks", process.ranks() != 0 ? Json(process.ranks()) : Json()},
               {"date", date_of(process.start_date())},
               {"duration_ns", end != nullptr ? Json(end->time() - process.start()) : Json()},
               {"release", text_of(process.release())},
               {"loader", text_of(process.loader())},
               {"entry", process.entry() != nullptr ? process.entry()->str() : "preload"},
               {"urr_version", text_of(process.urr_version())},
               {"outputs", process.all_outputs() ? "all" : "observed"},
               {"overlap", process.overlap()},
               {"timing", process.timing()},
               {"no_data", process.no_data()},
               {"window", window_of(process)},
               {"fill", process.fill() >= 0 ? Json(process.fill()) : Json()}});
}

Json summarise(const trace::Reader& reader) {
  const trace::Summary& summary = reader.summary();
  Json json{{"calls", summary.calls()},
            {"launches", summary.launches()},
            {"complete", reader.is_complete()},
            {"replayable", summary.obstacle() == nullptr},
            {"incomplete_because", reader.is_complete() ? Json() : Json(reader.incompleteness())},
            {"failed_calls", summary.failed_calls},
            {"open_calls", summary.open_calls},
            {"threads", summary.threads},
            {"format_version", reader.version()},
            {"file_bytes", reader.file_size()},
            {"data_bytes", reader.data_size()}};
  if (const fb::Process* process = summary.process()) add_process(json, *process, summary.end());

  for (const char* list : {"problems", "devices", "kernels"}) json[list] = Json::array();
  for (const fb::Problem* problem : summary.problems()) {
    json["problems"].push_back({{"severity", EnumNameSeverity(problem->severity())},
                                {"call", problem->call()},
                                {"reason", problem->reason()->str()}});
  }
  for (const fb::Device* device : summary.devices()) {
    json["devices"].push_back({{"backend", schema::backend_name(device->backend())},
                               {"name", text_of(device->name())},
                               {"platform", text_of(device->platform())},
                               {"driver", text_of(device->driver())},
                               {"sub_device", device->parent() != 0}});
  }
  std::vector<trace::KernelUse> kernels = summary.kernels;
  std::ranges::stable_sort(kernels, std::greater(), &trace::KernelUse::launches);
  for (const trace::KernelUse& kernel : kernels) {
    json["kernels"].push_back({{"name", demangle(kernel.name)},
                               {"symbol", kernel.name},
                               {"launches", kernel.launches},
                               {"source", kernel.source.empty() ? Json() : Json(kernel.source)}});
  }
  json["functions"] = Json::object();
  for (unsigned index = 1; index < schema::function_count; ++index) {
    if (const std::uint64_t calls = summary.function_calls[index]) {
      json["functions"][schema::api.functions[index].table.name] = calls;
    }
  }
  return json;
}

bool may_have_calls_in_flight(const trace::Reader& reader) {
  return !reader.is_complete() || reader.summary().open_calls != 0;
}

void add_in_flight(Json& json, trace::Reader& reader) {
  const auto found =
      may_have_calls_in_flight(reader) ? analysis::find_in_flight(reader) : analysis::InFlight();
  json.update({{"calls_in_flight", found.calls},
               {"unfinished_commands", found.command_count},
               {"commands_in_flight", found.commands}});
}

void print_in_flight(const Json& json) {
  const auto name = [](const Json& call) {
    const Json kernel = call.value("kernel", Json());
    return format("call {} {}{}", call["call"].dump(), call["function"].get<std::string>(),
                  kernel.is_null() ? "" : format(" [{}]", kernel.get<std::string>()));
  };
  for (const Json& call : json["calls_in_flight"]) {
    const Json queue = call["args"].value("hQueue", Json());
    print("{:<12} thread {}: {}{}", "open", call["thread"].dump(), name(call),
          queue.is_string() ? " on " + queue.get<std::string>() : "");
  }
  constexpr std::size_t at_each_end = 8;
  const Json& commands = json["commands_in_flight"];
  for (std::size_t place = 0; place < commands.size(); ++place) {
    if (std::min(place, commands.size() - 1 - place) < at_each_end) {
      print("{:<12} {}: {}", "unfinished", commands[place]["queue"].get<std::string>(),
            name(commands[place]));
    } else if (place == at_each_end) {
      print("{:<12} ... {} more ...", "unfinished",
            json["unfinished_commands"].get<std::uint64_t>() - 2 * at_each_end);
    }
  }
}

std::string joined(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + word;
  return line;
}

void print_summary(const trace::Reader& reader, const Json& json) {
  const trace::Summary& summary = reader.summary();
  const auto field = [](std::string_view label, const std::string& text) {
    print("{:<12} {}", label, text);
  };
  const auto text = [](const Json& object, const char* key) {
    return object[key].get<std::string>();
  };
  if (const fb::Process* process = summary.process()) {
    field("program", joined(strings_of(process->command())));
    if (process->rank() >= 0) {
      field("rank", format("{}{}", process->rank(),
                           process->ranks() != 0 ? format(" of {}", process->ranks()) : ""));
    }
    field("recorded",
          format("{}, with oneAPI {}, --outputs {}{}{}", text(json, "date"), text(json, "release"),
                 text(json, "outputs"), process->overlap() ? " --overlap" : "",
                 process->timing() ? "" : " --no-timing"));
    if (!json["window"].is_null()) {
      const auto end = [](const auto* given, const char* open) {
        return given ? given->str() : open;
      };
      field("window", format("from {} to {}", end(process->window_from(), "the start"),
                             end(process->window_to(), "the end")));
    }
    for (const std::string& variable : strings_of(process->environment()))
      field("environment", variable);
  }
  for (const Json& device : json["devices"]) {
    field(device["sub_device"] ? "sub-device" : "device",
          format("{}: {} [{} {}]", text(device, "backend"), text(device, "name"),
                 text(device, "platform"), text(device, "driver")));
  }
  field("calls",
        format("{} on {}; {} failed, {} never returned", summary.calls(),
               counted(summary.threads, "thread"), summary.failed_calls, summary.open_calls));
  field("launches", format("{}", summary.launches()));
  field("size", format("{}, holding {} of memory and binaries", byte_count(reader.file_size()),
                       byte_count(reader.data_size())));
  field("complete", !reader.is_complete() ? "no: " + reader.incompleteness()
                    : json["verified"]    ? "yes, and every frame is intact"
                                          : "yes, going by the index; --verify checks every frame");
  const fb::Problem* obstacle = summary.obstacle();
  field("replayable", obstacle == nullptr ? "yes"
                                          : format("no, from call {} on: {}", obstacle->call(),
                                                   obstacle->reason()->str()));
  for (const fb::Problem* problem : summary.problems()) {
    if (problem->severity() != fb::Severity::unchecked) continue;
    field("unchecked", format("call {}: {}", problem->call(), problem->reason()->str()));
  }
  print_in_flight(json);
  if (json["kernels"].empty()) return;
  print("");
  print("{:>10}  kernel", "launches");
  for (const Json& kernel : json["kernels"]) {
    print("{:>10}  {}", kernel["launches"].get<std::uint64_t>(), text(kernel, "name"));
  }
}

struct InfoArguments {
  std::string file;
  bool json = false;
  bool verify = false;
};

int info(const InfoArguments& arguments) {
  using trace::Checking;
  std::optional<trace::Reader> opened(std::in_place, arguments.file,
                                      arguments.verify ? Checking::all : Checking::index);
  // Calls in flight are found in the records, so all must be known to be intact.
  if (!arguments.verify && opened->trusts_index() && may_have_calls_in_flight(*opened)) {
    opened.emplace(arguments.file, Checking::all);
  }
  trace::Reader& reader = *opened;
  Json summary = summarise(reader);
  summary["verified"] = arguments.verify && reader.is_complete();
  add_in_flight(summary, reader);
  if (arguments.json) {
    std::puts(analysis::to_text(summary, 2).c_str());
  } else {
    print_summary(reader, summary);
  }
  if (!arguments.verify || reader.is_complete()) return 0;
  return trace::find_damage(reader).empty() ? 3 : 2;
}

}  // namespace

void declare_info(Command& command) {
  InfoArguments& arguments = command.runs(info);
  command.trace(arguments.file);
  command.flag("--json", arguments.json, "Print the summary as JSON");
  command.flag("--verify", arguments.verify, "Check every frame, not only the index");
  command.footer(
      "Example: urr info run.urr\n\n"
      "Exit status with --verify: 0 whole and intact; 2 damaged since it was closed; 3 it ends "
      "early.");
}

}  // namespace urr::cli
