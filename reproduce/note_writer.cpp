#include "reproduce/note_writer.hpp"

#include "replay/device_code.hpp"

namespace urr::reproduce {

void NoteWriter::add_problem(fb::Severity severity, CallId call, const std::string& reason,
                             std::uint64_t bytes) {
  add(fb::CreateProblem(builder, severity, number(call), builder.CreateString(reason), bytes));
}

void NoteWriter::add_process(const fb::Process& process) {
  const auto text = [&](const flatbuffers::String* given) { return builder.CreateString(given); };
  const auto texts = [&](const auto* given) {
    std::vector<flatbuffers::Offset<flatbuffers::String>> all;
    for (std::size_t index = 0; given != nullptr && index < given->size(); ++index) {
      all.push_back(text(given->Get(index)));
    }
    return builder.CreateVector(all);
  };
  flatbuffers::Offset<fb::Device> results_from;
  if (const fb::Device* device = process.results_from()) {
    results_from =
        fb::CreateDevice(builder, device->handle(), device->parent(), device->backend(),
                         text(device->name()), text(device->platform()), text(device->driver()));
  }
  add(fb::CreateProcess(builder, texts(process.command()), texts(process.environment()),
                        process.pid(), text(process.urr_version()), text(process.release()),
                        text(process.loader()), process.start(), process.start_date(),
                        process.fill(), true, process.overlap(), process.timing(), results_from,
                        text(process.entry()), process.rank(), process.ranks(),
                        process.start_nanoseconds(), process.boot()));
}

void NoteWriter::add_translation(const fb::Translation& translation) {
  const std::vector<schema::Extent> bundle = copy(replay::extents_of(translation));
  add(fb::CreateTranslation(
      builder, builder.CreateString(translation.target()),
      builder.CreateVectorOfStructs(reinterpret_cast<const fb::Extent*>(bundle.data()),
                                    bundle.size())));
}

flatbuffers::Offset<flatbuffers::Vector<const fb::Run*>> NoteWriter::runs(const Ranges& ranges) {
  std::vector<fb::Run> all;
  for (const Range range : ranges) all.emplace_back(range.begin, range.size());
  return builder.CreateVectorOfStructs(all);
}

flatbuffers::Offset<fb::Contents> NoteWriter::contents(const Pieces& pieces, const Ranges& ranges,
                                                       std::uint64_t shift) {
  std::vector<schema::Extent> extents;
  for (const Range range : ranges) payloads_.store(pieces.read(*reader_, range, {}), extents);
  return fb::CreateContents(
      builder, runs(ranges.shifted(shift)),
      builder.CreateVectorOfStructs(reinterpret_cast<const fb::Extent*>(extents.data()),
                                    extents.size()));
}

flatbuffers::Offset<fb::Contents> NoteWriter::copy(const fb::Contents& original) {
  Pieces pieces;
  const Ranges ranges = pieces.put(original);
  return contents(pieces, ranges);
}

std::vector<schema::Extent> NoteWriter::copy(schema::Extents payload) {
  std::vector<schema::Extent> extents;
  payloads_.store(reader_->read(payload), extents);
  return extents;
}

}  // namespace urr::reproduce
