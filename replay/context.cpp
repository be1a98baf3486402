#include "replay/context.hpp"

namespace urr::replay {
namespace {

/// Where the recording left new memory as it came, this marks the bytes that nothing writes.
constexpr int marking_fill = 0xa5;

int fill_of(const trace::Reader& reader) {
  const fb::Process* process = reader.summary().process();
  return process != nullptr && process->fill() >= 0 ? process->fill() & 0xff : -1;
}

/// Whether a result says that the device lacks something, rather than that it is faulty.
bool is_lack(Result result) {
  namespace error = ur::result;
  switch (result) {
    case error::error_out_of_host_memory:
    case error::error_out_of_device_memory:
    case error::error_out_of_resources:
    case error::error_invalid_buffer_size:
    case error::error_invalid_usm_size:
    case error::error_invalid_image_size:
    case error::error_invalid_work_group_size:
    case error::error_invalid_work_item_size:
    case error::error_misaligned_sub_buffer_offset:
    case error::error_invalid_binary:
    case error::error_compiler_not_available: return true;
    default:
      return is_missing(result) || result_name(result).find("UNSUPPORTED") != std::string::npos;
  }
}

}  // namespace

Context::Context(trace::Reader& trace, const Options& given, Board& results)
    : reader(trace),
      options(given),
      board(results),
      choice(choose_devices(trace.summary(), given)),
      runtime(*choice.backend.runtime),
      release(runtime.release()),
      recorded_fill(fill_of(trace)),
      fill(given.fill.value_or(recorded_fill >= 0 ? recorded_fill : marking_fill)) {
  objects.fallback_device = choice.fallback.handle;
}

void Context::check(Result result, std::string_view detail) const {
  if (result == ur::result::success) return;
  std::string why(detail);
  if (why.empty()) why = last_adapter_error(runtime, choice.fallback.adapter);
  const std::string message =
      format("it succeeded when recorded, but gives {} on {}{}{}", result_name(result),
             choice.fallback.selector(), why.empty() ? "" : ": ", why);
  if (result == ur::result::error_invalid_work_group_size) {
    throw Unsupported(
        "{}; if the program sizes its work-groups by the device, record it with "
        "--max-work-group-size",
        message);
  }
  if (is_lack(result)) throw Unsupported("{}; see \"urr devices\" for others", message);
  throw BackendFailure("{}", message);
}

void Context::repeat(const Call& call) {
  const Invocation invocation(release, call.function(), call.arguments, objects);
  remove_repeated_devices(invocation);
  check(issue(invocation));
  objects.bind_outputs(call.arguments, invocation);
}

Contents Context::contents(const fb::Contents* stored) {
  if (stored == nullptr) return {reader, stored};
  Ranges ranges = ranges_of(stored->runs());
  if (sent_data) return {std::move(ranges), std::move(*sent_data)};
  std::vector<std::byte> bytes(ranges.bytes());
  unpacker.read(trace::extents_of(*stored), bytes);
  return {std::move(ranges), std::move(bytes), trace::extents_of(*stored)};
}

std::shared_ptr<void> Context::hold(Function retain, Function give_back, Argument handle) const {
  check(runtime.call(retain, {handle}));
  return {nullptr, [this, give_back, handle](void*) { runtime.call(give_back, {handle}); }};
}

}  // namespace urr::replay
