// The program that scripts/fuzz runs.
//
//   urr_fuzz TARGET [LIBFUZZER'S ARGUMENTS]
//   urr_fuzz seed FOLDER TRACE...      writes inputs for each target in FOLDER/TARGET
//   urr_fuzz keep FOLDER TRACE...      copies traces without what names the machine
#include <fcntl.h>

#include <filesystem>
#include <set>

#include "tests/bad_files/stand_in.hpp"
#include "tests/fuzz/mutator.hpp"
#include "tests/fuzz/targets.hpp"
#include "trace/hash.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" std::size_t LLVMFuzzerMutate(std::byte* data, std::size_t size, std::size_t room);
// NOLINTEND(readability-identifier-naming)

namespace urr::tests {
namespace {

namespace fs = std::filesystem;

struct Target {
  std::string_view name;
  void (*run)(Bytes);
  /// What the mutator changes at once; zero for a LooseTrace.
  std::size_t word_size;
};

constexpr std::array targets{
    Target{"container", fuzz_container, 4}, Target{"record", fuzz_record, 4},
    Target{"spirv", fuzz_spirv, 4},         Target{"replay", fuzz_replay, 0},
#ifdef URR_FUZZ_COMMANDS
    Target{"commands", fuzz_commands, 0},
#endif
};
const Target* chosen = nullptr;

Descriptor create(const fs::path& path) {
  fs::create_directories(path.parent_path());
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) throw Error("cannot write {}: {}", path.string(), last_error());
  return file;
}

void add_seed(const fs::path& folder, Bytes bytes) {
  constexpr std::size_t largest = 128 << 10;
  if (bytes.size() > largest) return;
  const std::uint64_t name = trace::hash(bytes.data(), bytes.size()).low;
  write_all(create(folder / format("{:016x}", name)).get(), bytes);
}

/// The stand-in runs no kernel, and explaining the differences would take most of each run.
LooseTrace with_results_of_stand_in(const LooseTrace& loose) {
  const MemoryFile file;
  const MemoryFile saved;
  loose.write(file.duplicate());
  trace::Reader reader(file.path());
  replay_on_stand_in(reader, {.save = saved.path()});
  return LooseTrace::read(saved.path());
}

void seed(const fs::path& folder, const fs::path& path) {
  add_seed(folder / "container", contents_of(path));
  add_seed(folder / "container", without_compression(path));
  trace::Reader reader(path);
  LooseTrace loose = LooseTrace::read(path);
  LooseTrace without_code = loose;
  std::set<std::pair<unsigned, std::size_t>> kinds;
  for (const LooseRecord& record : loose.records) {
    if (kinds.emplace(schema::peek_function(record.bytes), record.bytes.size()).second) {
      add_seed(folder / "record", record.bytes);
    }
    const auto extents = record.call().array<schema::Extent>(schema::Field::pIL);
    if (extents.empty()) continue;
    add_seed(folder / "spirv", reader.read(extents));
    // Reading it would take most of the time of each run.
    without_code.data.at(extents.front().offset) = {};
  }
  LooseTrace agreeing = with_results_of_stand_in(without_code);
  for (const std::uint32_t variant : {0x300, 0x07f}) {
    agreeing.variant = variant;
    add_seed(folder / "replay", agreeing.serialise());
  }
  for (without_code.variant = 0; without_code.variant < 7; ++without_code.variant) {
    add_seed(folder / "commands", without_code.serialise());
  }
}

void keep(const fs::path& folder, const fs::path& path) {
  LooseTrace loose = LooseTrace::read(path);
  const fb::Process& process = *loose.records.front().note()->body_as_Process();
  flatbuffers::FlatBufferBuilder builder;
  const auto release = builder.CreateString(process.release());
  const Bytes note = trace::finish_note(
      builder,
      fb::CreateProcess(builder, 0, 0, 0, 0, release, 0, process.start(), 0, process.fill(),
                        process.all_outputs(), process.overlap(), process.timing()));
  loose.records.front().bytes.assign(note.begin(), note.end());
  loose.write(create(folder / path.filename()));
}

void start(std::span<char*> words) {
  const std::string_view name = words.empty() ? "" : words[0];
  if ((name == "seed" || name == "keep") && words.size() > 2) {
    for (const char* path : words.subspan(2)) (name == "seed" ? seed : keep)(words[1], path);
    std::exit(0);
  }
  chosen = std::ranges::find(targets, name, &Target::name);
  if (chosen == targets.end())
    throw Error("\"{}\" is no target of this build; see scripts/fuzz", name);
}

std::size_t mutate_input(std::span<std::byte> room, std::size_t size, unsigned seed) {
  std::minstd_rand random(seed);
  const std::span input = room.first(size);
  if (chosen->word_size != 0) {
    // Most changes of size only break what follows them.
    if (random() % 4 == 0) return LLVMFuzzerMutate(room.data(), size, room.size());
    mutate_word(input, random() % 4 != 0 ? chosen->word_size : 2 << random() % 3, input, random);
    return size;
  }
  LooseTrace loose = LooseTrace::parse(input);
  mutate(loose, random);
  const Blob changed = loose.serialise();
  return changed.size() > room.size() ? size
                                      : std::ranges::copy(changed, room.begin()).out - room.begin();
}

}  // namespace
}  // namespace urr::tests

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {
#pragma GCC visibility push(default)

int LLVMFuzzerInitialize(int* count, char*** words) try {
  urr::tests::start({*words + 1, *words + *count});
  (*words)[1] = (*words)[0];
  ++*words;
  --*count;
  return 0;
} catch (const std::exception& error) {
  urr::tell(error.what());
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  urr::tests::chosen->run({data, size});
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::byte* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  return urr::tests::mutate_input({data, room}, size, seed);
}

#pragma GCC visibility pop
}
// NOLINTEND(readability-identifier-naming)
