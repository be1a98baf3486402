#include "analysis/check.hpp"
#include "analysis/diff.hpp"
#include "analysis/json.hpp"
#include "analysis/timeline/perfetto.hpp"
#include "reproduce/cpp.hpp"
#include "reproduce/cut.hpp"
#include "reproduce/npy.hpp"
#include "tests/fuzz/targets.hpp"

namespace urr::tests {
namespace {

struct Discard final : reproduce::Folder {
  void write(const std::string& /*name*/, Bytes /*bytes*/) override {}
  void link(const std::string& /*name*/, const std::string& /*written*/) override {}
};

void no_step() {}

void dump(trace::Reader& reader) {
  analysis::Identities identities;
  analysis::DeviceClock clock;
  for (trace::Cursor cursor(reader); cursor.next();) {
    const trace::Call* call = cursor.call();
    if (call != nullptr) clock.add(*call);
    analysis::to_text(call != nullptr ? analysis::describe(*call, identities, 0)
                                      : analysis::describe(*cursor.note(), identities, clock, 0));
  }
}

void extract(trace::Reader& reader, std::uint64_t first) {
  const analysis::Selection selection(reader, {.calls = {format("{}-", first)}});
  const reproduce::Source source{&reader, {0, ~std::uint64_t{0}}};
  const MemoryFile file;
  trace::Writer writer(file.duplicate());
  write_cut(source, selection, make_plan(source, selection, true, no_step), {}, writer, no_step);
}

}  // namespace

void fuzz_commands(Bytes input) try {
  const LooseTrace loose = LooseTrace::parse(input);
  const MemoryFile file;
  loose.write(file.duplicate());
  trace::Reader reader(file.path());
  Discard folder;
  switch (loose.variant % 7) {
    case 0: return dump(reader);
    case 1: analysis::check(reader); return;
    case 2: {
      trace::Reader other(file.path());
      analysis::diff(reader, other);
      return;
    }
    case 3: {
      const timeline::ExportedTrace whole{timeline::load_timeline(file.path()),
                                          [](CallId) { return true; }};
      timeline::write_perfetto({&whole, 1}, [](std::string_view) {});
      return;
    }
    case 4: export_cpp(reader, {&schema::api.releases.front()}, folder, no_step); return;
    case 5:
      export_npy(reproduce::Source::of(reader), analysis::Selection(reader, {}), nullptr, {},
                 folder, no_step);
      return;
    default: return extract(reader, 1 + loose.variant / 7 % 64);
  }
} catch (const Error&) {
  return;
}

}  // namespace urr::tests
