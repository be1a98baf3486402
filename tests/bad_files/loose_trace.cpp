#include "tests/bad_files/loose_trace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "trace/cursor.hpp"
#include "trace/writer.hpp"

namespace urr::tests {
namespace {

using namespace trace;

/// Precedes each record in a fuzzer's input, and the data after them.
struct Prefix {
  std::uint32_t size;
  std::uint16_t thread;
  /// The result plus one, or zero if the call never returned.
  std::uint16_t result;
};

void append(Blob& blob, Bytes bytes) {
  blob.insert(blob.end(), bytes.begin(), bytes.end());
}

}  // namespace

Descriptor MemoryFile::duplicate() const {
  return Descriptor(dup(file_.get()));
}

Blob contents_of(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Error("cannot open {}: {}", path, last_error());
  Blob bytes(lseek(file.get(), 0, SEEK_END));
  FrameFile(file.get(), bytes.size()).read(0, bytes);
  return bytes;
}

bool LooseRecord::is_well_formed() const {
  if (bytes.empty() || bytes.size() % 8 != 0) return false;
  if (load<std::uint32_t>(bytes.data()) != bytes.size() - 4) return false;
  const unsigned function = schema::peek_function(bytes);
  if (function == 0) return verify_note(bytes);
  return function < schema::function_count &&
         schema::verify_call(bytes, static_cast<schema::Function>(function));
}

schema::Record LooseRecord::call() const {
  return note() == nullptr ? schema::Record::from_buffer(bytes) : schema::Record();
}

const fb::Note* LooseRecord::note() const {
  return schema::peek_function(bytes) == 0 ? &note_in(bytes) : nullptr;
}

LooseTrace LooseTrace::read(const std::string& path) {
  Reader reader(path);
  const schema::Extent all{0, reader.data_size()};
  LooseTrace loose{.data = reader.read({&all, 1})};
  for (Cursor cursor(reader); cursor.next();) {
    loose.records.push_back({{cursor.buffer().begin(), cursor.buffer().end()},
                             cursor.call() != nullptr ? cursor.call()->stamp : Stamp()});
  }
  return loose;
}

void LooseTrace::write(Descriptor file) const {
  Writer writer(std::move(file));
  writer.add_data(data);
  for (const LooseRecord& record : records) {
    if (!record.is_well_formed()) continue;
    if (record.note() != nullptr) {
      writer.add_note(record.bytes);
    } else {
      writer.add_call(record.bytes, record.stamp);
    }
  }
  writer.finish();
}

LooseTrace LooseTrace::parse(Bytes bytes) {
  LooseTrace loose;
  while (bytes.size() >= sizeof(Prefix)) {
    const auto prefix = load<Prefix>(bytes.data());
    bytes = bytes.subspan(sizeof prefix);
    if (prefix.size == 0 || prefix.size > bytes.size()) {
      loose.variant = prefix.thread;
      break;
    }
    const std::uint64_t time = 1000 * loose.records.size();
    Stamp stamp{prefix.thread, time, time + 500};
    if (prefix.result != 0) stamp.result = prefix.result - 1;
    loose.records.push_back({{bytes.data(), bytes.data() + prefix.size}, stamp});
    bytes = bytes.subspan(prefix.size);
  }
  append(loose.data, bytes);
  return loose;
}

Blob LooseTrace::serialise() const {
  Blob blob;
  for (const auto& [bytes, stamp] : records) {
    append(blob, bytes_of(Prefix{static_cast<std::uint32_t>(bytes.size()),
                                 static_cast<std::uint16_t>(stamp.thread),
                                 static_cast<std::uint16_t>(stamp.result.value_or(-1) + 1)}));
    append(blob, bytes);
  }
  append(blob, bytes_of(Prefix{.thread = static_cast<std::uint16_t>(variant)}));
  append(blob, data);
  return blob;
}

void reseal(std::span<std::byte> file) {
  if (file.size() < sizeof(FileHeader)) return;
  store(&file[offsetof(FileHeader, checksum)], load<FileHeader>(file.data()).right_checksum());
  for (file = file.subspan(sizeof(FileHeader)); file.size() >= sizeof(FrameHeader);) {
    const auto header = load<FrameHeader>(file.data());
    const std::span rest = file.subspan(sizeof header);
    if (header.stored_size > rest.size()) return;
    store(&file[offsetof(FrameHeader, checksum)],
          header.right_checksum(rest.first(header.stored_size)));
    file = rest.subspan(header.stored_size);
  }
}

Blob without_compression(const std::string& path) {
  Blob blob = contents_of(path);
  const MemoryFile copy(blob);
  const Descriptor descriptor = copy.duplicate();
  FrameFile file(descriptor.get(), blob.size());
  blob.resize(sizeof(FileHeader));
  std::vector<std::uint64_t> positions;
  for (std::uint64_t position = blob.size(); position + sizeof(Trailer) < file.size();) {
    Blob raw;
    FrameHeader header = file.unpack(position, file.header(position).kind, raw);
    position += sizeof header + std::exchange(header.stored_size, header.raw_size);
    header.codec = Codec::none;
    if (header.kind == FrameKind::index) {
      const auto entries = span_of(verified_root<fb::Index>(raw, 0).frames());
      for (std::size_t at = 0; at < entries.size(); ++at) {
        store(pointer_to(address_of(&entries[at])), positions[at]);
      }
    }
    positions.push_back(blob.size());
    append(blob, bytes_of(header));
    append(blob, raw);
  }
  append(blob, bytes_of(Trailer{positions.back()}));
  reseal(blob);
  return blob;
}

}  // namespace urr::tests
