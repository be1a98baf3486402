#include "tests/fuzz/targets.hpp"

#include "schema/decoder.hpp"
#include "schema/geometry.hpp"
#include "spirv/footprint.hpp"
#include "support/text.hpp"
#include "tests/bad_files/stand_in.hpp"
#include "tests/bad_files/touch.hpp"
#include "trace/completions.hpp"
#include "trace/cursor.hpp"
#include "trace/integrity.hpp"
#include "trace/validation.hpp"

namespace urr::tests {
namespace {

using namespace schema;

void require(bool holds, std::string_view what) {
  if (holds) return;
  tell(format("broken promise: {}", what));
  std::abort();
}

void rebuild(const Record& call, const Release& release) try {
  AnyResolver resolver;
  const Invocation invocation(release, call.function(), call, resolver);
  touch_arguments(invocation, [](Handle) {});
  const FunctionInfo& about = info(call.function());
  if (about.role == Role::create_memory) initial_contents(call).ranges();
  box_of(call, about.source).ranges();
  box_of(call, about.target).ranges();
} catch (const Unsupported&) {
  return;
}

void read_record(trace::Reader& reader, const trace::Cursor& cursor) {
  if (const trace::Call* call = cursor.call()) {
    reader.read(call->arguments.array<Extent>(Field::pIL));
  } else if (const fb::Download* download = cursor.note()->body_as_Download()) {
    reader.read(trace::extents_of(*download->contents()));
  } else if (const fb::Completed* completed = cursor.note()->body_as_Completed()) {
    trace::decode_completions(trace::span_of(completed->rows()));
  }
}

void evaluate(const spirv::Module& module, const spirv::Kernel& kernel, Bytes input) {
  auto formulas = spirv::find_formulas(module, kernel);
  if (!formulas) return;
  spirv::Footprint footprint(std::move(*formulas));
  // The header's third word names the generator, which nothing reads, so it gives the launch.
  const auto number = load<std::uint32_t>(&input[8]);
  std::array<std::uint64_t, 16> words{};
  words.fill(number * (number % 2 != 0 ? 0x100000001UL : 1));
  const std::vector<Bytes> arguments(kernel.parameters.size(), std::as_bytes(std::span(words)));
  std::vector<spirv::Touch> touches;
  footprint.evaluate({arguments, {number >> 28, 0, 0}, {words[0], 4, 1}, {number % 5, 1, 1}},
                     touches);
}

}  // namespace

void fuzz_container(Bytes input) try {
  Blob bytes(input.begin(), input.end());
  reseal(bytes);
  const MemoryFile file(bytes);
  trace::Reader reader(file.path());
  trace::find_damage(reader);
  reader.summary().obstacle();
  for (const trace::KernelUse& kernel : reader.summary().kernels) printable(demangle(kernel.name));
  std::uint64_t calls = 0;
  for (trace::Cursor cursor(reader); cursor.next(); read_record(reader, cursor)) {
    if (const trace::Call* call = cursor.call())
      require(number(call->id) == ++calls, "calls count");
  }
  for (std::size_t batch = 0; batch < reader.batches().size(); ++batch) {
    trace::Cursor cursor(reader);
    cursor.seek_batch(batch);
    cursor.next();
  }
} catch (const Error&) {
  return;
}

void fuzz_record(Bytes input) try {
  const LooseRecord record{{input.begin(), input.end()}, {.result = ur::result::success}};
  if (!record.is_well_formed()) return;
  constexpr std::uint64_t data_size = 1 << 20;
  trace::Summary summary;
  if (const fb::Note* note = record.note()) {
    trace::validate(*note, input.size(), data_size);
    return summary.add_note(record.bytes);
  }
  trace::validate({CallId{1}, record.stamp, record.bytes, record.call()}, data_size);
  summary.add_call(record.call(), record.stamp);
  if (info(record.call().function()).function_class != FunctionClass::replayed) return;
  for (const Release& release : api.releases) rebuild(record.call(), release);
} catch (const trace::Damaged&) {
  return;
}

void fuzz_spirv(Bytes input) {
  std::vector<spirv::Kernel> kernels;
  try {
    kernels = spirv::read_kernels(input);
  } catch (const spirv::InvalidModule&) {
    return;
  }
  const spirv::Module module(input);
  for (const spirv::Kernel& kernel : kernels) evaluate(module, kernel, input);
}

void fuzz_replay(Bytes input) {
  const LooseTrace loose = LooseTrace::parse(input);
  const auto has = [&](int bit) { return (loose.variant >> bit & 1) != 0; };
  const MemoryFile file;
  const MemoryFile saved;
  loose.write(file.duplicate());
  trace::Reader reader(file.path());
  const replay::Options options{.serial = has(0),
                                .timing = !has(1),
                                .save = has(2) && has(3) ? saved.path() : "",
                                .keeps_commands = has(4),
                                .keeps_differences = has(5)};
  const Release& release = api.releases[(loose.variant >> 8) % api.releases.size()];
  const StandInRun run = replay_on_stand_in(reader, options, {&release, has(6)});
  require(run.harm.empty(), format("the runtime was given {}", run.harm));
}

}  // namespace urr::tests
