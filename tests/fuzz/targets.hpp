// What the fuzzers run. Each takes any bytes, and ends the process if a reader breaks a promise.
#pragma once

#include "tests/bad_files/loose_trace.hpp"

namespace urr::tests {

/// A file, whose checksums are made right first.
void fuzz_container(Bytes input);
/// One record.
void fuzz_record(Bytes input);
void fuzz_spirv(Bytes input);
/// These two take what LooseTrace::serialise() gives. The second runs the commands that need no
/// device: dump, check, diff, extract and the exports.
void fuzz_replay(Bytes input);
void fuzz_commands(Bytes input);

}  // namespace urr::tests
