// Prints all that the public reader gives of a trace, a line of tab-separated fields a record.
#include <urr/reader.h>

#include <iostream>
#include <memory>

namespace {

const char* or_dash(const char* text) {
  return text != nullptr ? text : "-";
}

void print_call(urr_trace* trace) {
  const urr_call& call = *urr_get_call(trace);
  std::size_t size = 0;
  const auto* spirv = static_cast<const char*>(urr_get_bytes(trace, "pIL", &size));
  const bool is_spirv = spirv != nullptr && std::string(spirv, 4) == "\x03\x02\x23\x07";
  std::cout << "call\t" << call.number << '\t' << call.thread << '\t' << call.function << '\t'
            << or_dash(call.result) << '\t' << or_dash(call.kernel) << '\t' << call.entry_ns << '\t'
            << call.exit_ns << '\t' << (is_spirv ? size : 0) << '\t' << urr_get_arguments(trace)
            << '\n';
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::unique_ptr<urr_trace, void (*)(urr_trace*)> trace(urr_open(words[1]), urr_close);
  int kind = URR_FAILED;
  if (trace) {
    const urr_summary& summary = *urr_get_summary(trace.get());
    std::cout << "summary\t" << summary.calls << '\t' << summary.launches << '\t' << summary.release
              << '\t' << or_dash(summary.incomplete_because) << '\n';
    while ((kind = urr_next(trace.get())) > 0) {
      if (kind == URR_CALL) print_call(trace.get());
      if (const urr_completion* done = urr_get_completion(trace.get())) {
        std::cout << "completion\t" << done->call << '\t' << done->device_ns << '\t'
                  << done->start_ns << '\t' << done->end_ns << '\n';
      }
    }
  }
  if (kind == URR_FAILED) std::cerr << urr_last_error() << '\n';
  return kind == URR_FAILED ? 1 : 0;
}
