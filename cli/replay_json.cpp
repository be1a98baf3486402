#include "cli/replay_report.hpp"

namespace urr::cli {
namespace {

using analysis::Json;
using namespace urr::replay;

Json json_of(CallId call) {
  return call != CallId::none ? Json(number(call)) : Json();
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(const Suspect& suspect) {
  return {{"call", json_of(suspect.call)},
          {"kernel", text_or_null(suspect.kernel)},
          {"source", text_or_null(suspect.source)}};
}

Json json_of(const Suspect& command, const std::string& memory, const Position& position) {
  Json json = json_of(command);
  json.update({{"argument", position.argument ? Json(*position.argument) : Json()},
               {"memory", memory},
               {"allocation", json_of(position.allocation)},
               {"offset", position.offset},
               {"type", name_of(position.type)},
               {"index", position.index()}});
  if (position.pitch != 0) {
    json.update(
        {{"row", position.row()}, {"column", position.column()}, {"pitch", position.pitch}});
  }
  return json;
}

Json json_of(const Difference& difference) {
  Json json = json_of(difference.command, difference.memory, difference.first);
  json.update({{"bytes", difference.bytes},
               {"elements", difference.elements},
               {"expected", difference.expected},
               {"actual", difference.actual},
               {"expected_value", difference.expected_value},
               {"actual_value", difference.actual_value}});
  return json;
}

Json json_of(const FirstNan& nan) {
  Json json = json_of(nan.command, nan.memory, nan.position);
  json.update({{"made_it", nan.made_it},
               {"expected", nan.is_expected},
               {"supplied_by", json_of(nan.supplied_by)}});
  return json;
}

Json json_of(const Variation& variation) {
  Json json = json_of(variation.command);
  json.update({{"memory", variation.memory},
               {"results", variation.results},
               {"wrong_runs", variation.wrong_runs},
               {"unstable", variation.is_unstable}});
  return json;
}

Json json_of(const Closeness& closeness) {
  return {{"type", name_of(closeness.type)},
          {"elements", closeness.elements},
          {"max_ulp", closeness.max_ulp},
          {"max_absolute", closeness.max_absolute}};
}

Json json_of(const Remark& remark) {
  return {{"call", json_of(remark.call)}, {"reason", remark.text}, {"bytes", remark.bytes}};
}

Json json_of(const DeviceTime& time) {
  return {{"name", time.name}, {"runs", time.runs}, {"device_ns", time.nanoseconds}};
}

template <typename T>
Json json_of(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(json_of(item));
  return list;
}

Json tolerance_json(const Report& report, const Options& options) {
  if (!options.tolerance && report.tolerance_because.empty()) return {};
  Json json{{"default_because", text_or_null(report.tolerance_because)}};
  for (const ElementType type : floating_types) {
    const Tolerance tolerance = options.tolerance.value_or(default_tolerance(type));
    json[std::string(name_of(type))] = {{"ulp", tolerance.ulp},
                                        {"rtol", tolerance.rtol},
                                        {"atol", tolerance.atol},
                                        {"scaled", tolerance.scaled}};
  }
  return json;
}

}  // namespace

Json json_of(const Report& report, const Options& options) {
  Json stop;
  if (report.stop) {
    stop = {{"verdict", name_of(*report.stop)},
            {"call", json_of(report.stop_reason.call)},
            {"reason", report.stop_reason.text}};
  }
  Json culprit;
  if (report.culprit) {
    culprit =
        report.differences.empty() ? json_of(*report.culprit) : json_of(report.differences.front());
  }
  Json suspects = Json::array();
  for (const Suspect& suspect : report.suspects) {
    suspects.emplace_back(json_of(suspect))["wrote_there"] = suspect.wrote_there;
  }
  return {{"verdict", name_of(report.verdict)},
          {"status", exit_status(report.verdict)},
          {"checked_bytes", report.checked_bytes},
          {"unchecked_bytes", report.unchecked_bytes},
          {"differing_bytes", report.differing_bytes},
          {"adapter", report.adapter},
          {"device", report.device},
          {"driver", report.driver},
          {"reference", text_or_null(report.reference)},
          {"culprit", culprit},
          {"suspects", suspects},
          {"more_suspects", report.has_older_suspects},
          {"stop", stop},
          {"differences", json_of(report.differences)},
          {"tolerance", tolerance_json(report, options)},
          {"close", json_of(report.closeness)},
          {"assumptions", json_of(report.assumptions)},
          {"first_nan", report.first_nan ? json_of(*report.first_nan) : Json()},
          {"runs", report.runs},
          {"varying", json_of(report.variations)},
          {"unchecked", json_of(report.unchecked)},
          {"caveats", json_of(report.caveats)},
          {"calls_replayed", report.calls_replayed},
          {"failed_calls", report.failed_calls},
          {"relocations", report.relocations},
          {"wall_ns", report.wall_nanoseconds},
          {"compile_ns", report.compile_nanoseconds},
          {"kernels", json_of(report.kernels)},
          {"transfers", json_of(report.transfers)},
          {"command_buffers", json_of(report.graphs)}};
}

}  // namespace urr::cli
