#include "analysis/json.hpp"
#include "cli/commands.hpp"
#include "trace/cursor.hpp"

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
  print("{:>7} t{} {}({}) -> {}{}", call["call"].get<std::uint64_t>(),
        call["thread"].get<std::uint64_t>(), text_of(call["function"]),
        arguments.substr(1, arguments.size() - 2),
        call["result"].is_null() ? "never returned" : text_of(call["result"]),
        call.contains("kernel") ? format("  [{}]", call["kernel"].get<std::string>()) : "");
}

struct DumpArguments {
  std::string file;
  bool json = false;
  bool notes = false;
};

int dump(const DumpArguments& arguments) {
  const auto& [file, json, notes] = arguments;
  trace::Reader reader(file);
  const fb::Process* process = reader.summary().process();
  const std::uint64_t origin = process != nullptr ? process->start() : 0;
  analysis::Identities identities;
  analysis::DeviceClock clock;
  trace::Cursor cursor(reader);
  while (cursor.next() && std::ferror(stdout) == 0) {
    const trace::Call* call = cursor.call();
    if (call == nullptr && !notes) continue;
    if (call != nullptr && notes) clock.add(*call);
    const Json line = call != nullptr
                          ? analysis::describe(*call, identities, origin)
                          : analysis::describe(*cursor.note(), identities, clock, origin);
    if (line.is_null()) continue;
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
  return cursor.damage().empty() || !reader.is_complete() ? 0 : 2;
}

}  // namespace

void declare_dump(Command& command) {
  DumpArguments& arguments = command.runs(dump);
  command.trace(arguments.file);
  command.flag("--json", arguments.json, "Print JSON Lines, one object for each call");
  command.flag("--notes", arguments.notes,
               "Also print what urr added: device times and memory contents");
  command.footer("Example: urr dump run.urr | grep urEnqueueKernelLaunch");
}

}  // namespace urr::cli
