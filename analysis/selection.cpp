#include "analysis/selection.hpp"

#include <charconv>

#include "schema/launch_forms.hpp"
#include "support/kernel_names.hpp"
#include "support/text.hpp"
#include "trace/cursor.hpp"

namespace urr::analysis {
namespace {

using namespace schema;

constexpr std::uint64_t endless = ~std::uint64_t{0};
constexpr std::size_t most_listed = 20;

bool holds(const Ranges& ranges, std::uint64_t value) {
  const auto after = std::ranges::upper_bound(ranges, value, {}, &Range::begin);
  return after != ranges.begin() && value < std::prev(after)->end;
}

Range parse_range(std::string_view option, std::string_view item) {
  const auto malformed = [&] {
    return Error("{}: \"{}\" is no range; write 10, 10-20, 10- or -20, or a list such as 7,10-20",
                 option, item);
  };
  const auto parse = [&](std::string_view digits, std::uint64_t otherwise) {
    if (digits.empty()) return otherwise;
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error != std::errc() || end != digits.end() || value == endless) throw malformed();
    return value;
  };
  if (item.empty() || item == "-") throw malformed();
  const std::size_t dash = item.find('-');
  const std::uint64_t first = parse(item.substr(0, dash), 1);
  const std::uint64_t last =
      dash == std::string_view::npos ? first : parse(item.substr(dash + 1), endless - 1);
  if (last == 0) throw Error("{}: \"{}\" holds nothing, as numbers start at 1", option, item);
  if (last < first) throw Error("{}: \"{}\" ends before it starts", option, item);
  return {std::max<std::uint64_t>(first, 1), last + 1};
}

/// Everything, if there is no list. The word "last" is allowed where there is a flag for it.
Ranges parse_ranges(std::string_view option, const std::vector<std::string>& lists,
                    bool* has_last = nullptr) {
  if (lists.empty()) return Range{1, endless};
  Ranges ranges;
  for (const std::string_view list : lists) {
    for (std::size_t start = 0; start <= list.size();) {
      const std::string_view item = list.substr(start, list.find(',', start) - start);
      start += item.size() + 1;
      if (has_last != nullptr && item == "last") {
        *has_last = true;
      } else {
        ranges = ranges | parse_range(option, item);
      }
    }
  }
  return ranges;
}

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (std::size_t index = 0; index < std::min(names.size(), most_listed); ++index) {
    text += format("{}{}", index == 0 ? "" : ", ", names[index]);
  }
  if (names.size() <= most_listed) return text;
  return format("{}, and {} more that \"urr info\" lists", text, names.size() - most_listed);
}

/// A name that fits nothing is a mistake even if another one selects something.
void check_names(const trace::Reader& reader, const Filters& filters) {
  const trace::Summary& summary = reader.summary();
  for (const std::string& part : filters.kernels) {
    if (part.empty()) throw Error("--kernel needs a part of a kernel's name");
    const auto fits = [&](const trace::KernelUse& use) { return names_kernel(use.name, part); };
    if (std::ranges::any_of(summary.kernels, fits)) continue;
    std::vector<std::string> names;
    names.reserve(summary.kernels.size());
    for (const trace::KernelUse& use : summary.kernels) {
      names.push_back(format("\"{}\"", demangle(use.name)));
    }
    throw Error("no kernel of {} has \"{}\" in its name; it has {}", reader.path(), part,
                names.empty() ? "no kernels" : listed(names));
  }
  std::vector<std::string> called;
  for (unsigned function = 1; function < function_count; ++function) {
    if (summary.function_calls[function] == 0) continue;
    called.emplace_back(name_of(static_cast<Function>(function)));
  }
  for (const std::string& part : filters.functions) {
    if (part.empty()) throw Error("--function needs a part of a function's name");
    if (std::ranges::none_of(called, [&](const auto& name) { return has_part(name, part); })) {
      throw Error("{} calls no function with \"{}\" in its name; it calls {}", reader.path(), part,
                  called.empty() ? "none" : listed(called));
    }
  }
}

/// Follows kernels into the command buffers that hold them. It must see each call in order.
class KernelFilter {
 public:
  struct Finding {
    bool passes = false;
    bool is_launch = false;
  };

  explicit KernelFilter(const std::vector<std::string>& parts) : parts_(&parts) {}

  Finding add(const trace::Call& call) {
    const Record& arguments = call.arguments;
    const Role role = info(call.function()).role;
    const bool took_effect = !call.stamp.failed();
    bool passes = parts_->empty();
    if (call.function() == Function::urKernelCreate) {
      const std::string name(arguments.text(Field::pKernelName));
      passes |= std::ranges::any_of(*parts_, [&](auto& part) { return names_kernel(name, part); });
      if (took_effect) kernels_[arguments.get(Field::phKernel)] = passes;
    } else if (role == Role::create_graph && took_effect) {
      graphs_.erase(arguments.get(Field::phCommandBuffer));
    } else if (role == Role::run_graph) {
      const auto& nodes = graphs_[arguments.get(Field::hCommandBuffer)];
      passes |= std::ranges::any_of(nodes, &Node::passes);
      return {passes, took_effect && !nodes.empty()};
    } else if (call.function() == Function::urCommandBufferUpdateKernelLaunchExp && took_effect) {
      update(arguments);
    } else if (const Handle kernel = arguments.get(Field::hKernel)) {
      passes |= kernels_[kernel];
      if (role == Role::append && took_effect) {
        graphs_[arguments.get(Field::hCommandBuffer)].push_back(
            {arguments.get(Field::phCommand), passes});
      }
    }
    return {passes, took_effect && role == Role::launch};
  }

 private:
  struct Node {
    Handle command;
    bool passes;
  };

  void update(const Record& call) {
    auto& nodes = graphs_[call.get(Field::hCommandBuffer)];
    for (const Record& change : call.children(Field::pUpdateKernelLaunch)) {
      const auto node = std::ranges::find(nodes, updated_command(call, change), &Node::command);
      const Handle kernel = change.get(Field::hNewKernel);
      if (node != nodes.end() && kernel != 0) node->passes = kernels_[kernel];
    }
  }

  const std::vector<std::string>* parts_;
  std::unordered_map<Handle, bool> kernels_;
  std::unordered_map<Handle, std::vector<Node>> graphs_;
};

}  // namespace

std::string Filters::text() const {
  std::string text;
  for (const auto& [option, values] :
       {std::pair("--calls", &calls), std::pair("--kernel", &kernels),
        std::pair("--function", &functions), std::pair("--thread", &threads),
        std::pair("--launch", &launches)}) {
    for (const std::string& value : *values) {
      text += format("{}{} {}", text.empty() ? "" : " ", option, value);
    }
  }
  return text;
}

Selection::Selection(trace::Reader& reader, const Filters& filters)
    : is_everything_(filters.empty()) {
  const Ranges calls = parse_ranges("--calls", filters.calls);
  const Ranges threads = parse_ranges("--thread", filters.threads);
  bool wants_last = false;
  const Ranges launches = parse_ranges("--launch", filters.launches, &wants_last);
  if (is_everything_) {
    calls_ = calls;
    return;
  }
  check_names(reader, filters);
  std::vector<bool> functions(function_count, filters.functions.empty());
  for (unsigned function = 1; function < function_count; ++function) {
    for (const std::string& part : filters.functions) {
      if (has_part(name_of(static_cast<Function>(function)), part)) functions[function] = true;
    }
  }

  KernelFilter kernels(filters.kernels);
  std::uint64_t passed_launches = 0;
  std::uint64_t last_launch = 0;
  trace::Cursor cursor(reader);
  while (cursor.next()) {
    const trace::Call* call = cursor.call();
    if (call == nullptr) continue;
    const std::uint64_t id = number(call->id);
    if (id >= calls.hull().end) break;
    const auto [passes, is_launch] = kernels.add(*call);
    if (!passes || !holds(calls, id) || !functions[static_cast<int>(call->function())] ||
        (!filters.threads.empty() && !holds(threads, call->stamp.thread))) {
      continue;
    }
    if (is_launch) {
      ++passed_launches;
      last_launch = id;
    }
    if (filters.launches.empty() || (is_launch && holds(launches, passed_launches))) {
      calls_.append({id, id + 1});
    }
  }
  if (wants_last && last_launch != 0) calls_.append({last_launch, last_launch + 1});
  if (!calls_.empty()) return;

  if (!cursor.damage().empty() && reader.is_complete()) {
    throw Error("{} is damaged before any call that {} selects: {}", reader.path(), filters.text(),
                cursor.damage());
  }
  const trace::Summary& summary = reader.summary();
  const std::string end =
      reader.is_complete() ? "" : format(", and ends early: {}", reader.incompleteness());
  if (!filters.launches.empty()) {
    throw Error("{} selects no call of {}, which has {} to choose from{}", filters.text(),
                reader.path(), counted(passed_launches, "launch", "launches"), end);
  }
  throw Error("{} selects no call of {}, which has {} on {}{}", filters.text(), reader.path(),
              counted(summary.calls(), "call"), counted(summary.threads, "thread"), end);
}

bool Selection::contains(CallId call) const {
  return holds(calls_, number(call));
}

}  // namespace urr::analysis
