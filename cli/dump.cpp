#include "analysis/json.hpp"
#include "cli/commands.hpp"
#include "cli/filters.hpp"
#include "trace/cursor.hpp"
#include "trace/integrity.hpp"

namespace urr::cli {
namespace {

using analysis::Json;

constexpr std::size_t longest_shown_text = 200;

/// Like JSON, but with name=value, and with quotes only where text has more than one word.
std::string text_of(const Json& value) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (text.size() > longest_shown_text) {
      return text_of(format("{}...", std::string_view(text).substr(0, longest_shown_text - 3)));
    }
    if (!text.empty() && text.find_first_of(" ,\"(){}[]") == std::string::npos) return text;
  }
  if (!value.is_structured()) return analysis::to_text(value);
  std::string items;
  for (const auto& item : value.items()) {
    items += format("{}{}{}", items.empty() ? "" : ", ", value.is_object() ? item.key() + "=" : "",
                    text_of(item.value()));
  }
  return value.is_object() ? format("{{{}}}", items) : format("[{}]", items);
}

void print_call(const Json& call) {
  const std::string arguments = text_of(call["args"]);
  print("{:>7} t{} {}({}) -> {}{}{}", call["call"].get<std::uint64_t>(),
        call["thread"].get<std::uint64_t>(), text_of(call["function"]),
        arguments.substr(1, arguments.size() - 2),
        call["result"].is_null() ? "never returned" : text_of(call["result"]),
        call.contains("kernel") ? format("  [{}]", call["kernel"].get<std::string>()) : "",
        call.value("original_call", Json()).is_null()
            ? ""
            : format("  (was call {})", text_of(call["original_call"])));
}

/// Keeps what a note says of selected calls, and returns whether that is anything. A note that
/// names no command belongs to the call after it, but a kernel's to the call that made it.
bool narrow(Json& note, const analysis::Selection& selection, CallId previous) {
  if (selection.is_everything()) return true;
  const auto is_selected = [&](const Json& call) {
    return selection.contains(CallId{call.get<std::uint64_t>()});
  };
  if (note.contains("commands")) {
    Json kept = Json::array();
    for (const Json& command : note["commands"]) {
      if (is_selected(command["call"])) kept.push_back(command);
    }
    return !(note["commands"] = kept).empty();
  }
  if (const Json command = note.value("command", Json()); command.is_number() && command != 0) {
    return is_selected(command);
  }
  return selection.contains(CallId{number(previous) + (note["note"] == "kernel" ? 0 : 1)});
}

/// Objects keep the names that they have in a whole dump.
void pass_over(const trace::Call& call, analysis::Identities& identities) {
  // Devices and the like are named where a query first shows them.
  if (info(call.function()).function_class == schema::FunctionClass::query || call.stamp.failed()) {
    analysis::describe(call, identities, 0);
  } else {
    identities.add_outputs(call);
    identities.add_frees(call);
  }
}

struct DumpArguments {
  std::string file;
  bool json = false;
  bool notes = false;
  analysis::Filters filters;
};

int dump(const DumpArguments& arguments) {
  const auto& [file, json, notes, filters] = arguments;
  trace::Reader reader(file);
  const analysis::Selection selection(reader, filters);
  const fb::Process* process = reader.summary().process();
  const std::uint64_t origin = process != nullptr ? process->start() : 0;
  analysis::Identities identities;
  analysis::DeviceClock clock;
  analysis::Origins origins;
  CallId previous{};
  trace::Cursor cursor(reader);
  while (cursor.next() && std::ferror(stdout) == 0) {
    const trace::Call* call = cursor.call();
    Json line;
    if (call == nullptr) {
      origins.add(*cursor.note());
      if (notes) line = analysis::describe(*cursor.note(), identities, clock, origin);
      if (line.is_null() || !narrow(line, selection, previous)) continue;
    } else {
      // A selected command's notes may come much later.
      if (call->id > selection.last() && !notes) break;
      if (notes) clock.add(*call);
      previous = call->id;
      const CallId original = origins.take();
      if (!selection.contains(call->id)) {
        pass_over(*call, identities);
        continue;
      }
      line = analysis::describe(*call, identities, origin);
      if (origins.is_extract()) {
        line["original_call"] = original != CallId::none ? Json(number(original)) : Json();
      }
    }
    if (json) {
      std::puts(analysis::to_text(line).c_str());
    } else if (call != nullptr) {
      print_call(line);
    } else {
      print("{:>10} {}", "", text_of(line));
    }
  }
  std::fflush(stdout);
  const std::string cut = cursor.damage().empty() ? reader.incompleteness() : cursor.damage();
  if (!cut.empty()) tell(format("{} ends early: {}", file, cut));
  // A cut trace opens as what it is. One whose index promises more than can be read does not.
  const std::string damage = reader.is_complete() ? cursor.damage() : trace::find_damage(reader);
  return damage.empty() ? 0 : 2;
}

}  // namespace

void declare_dump(Command& command) {
  DumpArguments& arguments = command.runs(dump);
  command.trace(arguments.file);
  command.flag("--json", arguments.json, "Print JSON Lines, one object for each call");
  command.flag("--notes", arguments.notes,
               "Also print what urr added: device times and memory contents");
  declare_filters(command, arguments.filters);
  command.footer("Example: urr dump run.urr --kernel blur --launch 1-3");
}

}  // namespace urr::cli
