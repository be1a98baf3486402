#include "tests/viewer/editing.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "trace/cursor.hpp"
#include "trace/writer.hpp"

namespace urr::tests {

void edit_trace(const std::string& path, const Edits& edits) {
  trace::Reader reader(path);
  unlink(path.c_str());
  trace::Writer writer(Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)));
  const schema::Extent all{0, reader.data_size()};
  writer.add_data(reader.read({&all, 1}));
  for (trace::Cursor cursor(reader); cursor.next();) {
    flatbuffers::FlatBufferBuilder builder;
    const fb::Note* note = cursor.note();
    if (note == nullptr) {
      writer.add_call(cursor.buffer(), cursor.call()->stamp);
    } else if (const fb::Kernel* kernel = note->body_as_Kernel();
               kernel && !edits.kernel_name.empty()) {
      writer.add_note(trace::finish_note(
          builder, fb::CreateKernelDirect(builder, kernel->handle(), edits.kernel_name.c_str())));
    } else if (const fb::Completed* done = note->body_as_Completed(); done && edits.change_times) {
      std::vector<trace::Completion> rows = trace::decode_completions(trace::span_of(done->rows()));
      std::ranges::for_each(rows, edits.change_times);
      const auto encoded = trace::encode_completions(rows);
      writer.add_note(trace::finish_note(builder, fb::CreateCompletedDirect(builder, &encoded)));
    } else if (note->body_as_Clock() == nullptr || !edits.drops_clock_readings) {
      writer.add_note(cursor.buffer());
    }
  }
  writer.finish();
}

}  // namespace urr::tests
