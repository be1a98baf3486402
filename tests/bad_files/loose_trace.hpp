// A trace taken apart, so that a test or a fuzzer can change anything in it and still get a file
// whose checksums are right.
#pragma once

#include <sys/mman.h>

#include "trace/reader.hpp"

namespace urr::tests {

using Blob = std::vector<std::byte>;

class MemoryFile {
 public:
  MemoryFile() = default;
  explicit MemoryFile(Bytes contents) { write_all(file_.get(), contents); }

  std::string path() const { return format("/proc/self/fd/{}", file_.get()); }
  Descriptor duplicate() const;

 private:
  Descriptor file_{memfd_create("trace", 0)};
};

Blob contents_of(const std::string& path);

struct LooseRecord {
  Blob bytes;
  trace::Stamp stamp;

  bool is_well_formed() const;
  /// Null for a note, or for a call.
  schema::Record call() const;
  const fb::Note* note() const;
};

struct LooseTrace {
  static LooseTrace read(const std::string& path);
  /// Leaves out the records that are not well-formed.
  void write(Descriptor file) const;

  /// The form that a fuzzer keeps. Any bytes give some trace.
  static LooseTrace parse(Bytes bytes);
  Blob serialise() const;

  std::vector<LooseRecord> records;
  Blob data;
  /// Free for a fuzzer to choose options by.
  std::uint32_t variant = 0;
};

/// Makes the checksums of a file's header and frames right, as far as their sizes lead.
void reseal(std::span<std::byte> file);
/// The same trace, with every frame stored as it is.
Blob without_compression(const std::string& path);

}  // namespace urr::tests
