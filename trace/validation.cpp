#include "trace/validation.hpp"

#include "support/limits.hpp"
#include "support/text.hpp"

namespace urr::trace {
namespace {

using schema::Field;

std::uint64_t size_of(schema::Extents extents, std::uint64_t data_size, std::uint64_t limit) {
  std::uint64_t total = 0;
  for (const schema::Extent& extent : extents) {
    if (extent.offset > data_size || extent.size > data_size - extent.offset) {
      throw LacksData("refers to data that the trace lacks");
    }
    if (extent.size > limit - total) {
      throw Damaged("has a payload beyond the limit of {}", byte_count(limit));
    }
    total += extent.size;
  }
  return total;
}

class NoteValidator {
 public:
  NoteValidator(std::size_t record_size, std::uint64_t data_size)
      : bytes_left_(record_size), data_size_(data_size) {}

  void validate(const fb::Note& note) {
    if (const fb::Process* process = note.body_as_Process()) {
      strings(process->command());
      strings(process->environment());
    } else if (const fb::Input* input = note.body_as_Input()) {
      contents(input->contents());
      if (input->references() == nullptr) return;
      for (const fb::Reference* reference : *input->references()) runs(reference->runs());
    } else if (const fb::Change* change = note.body_as_Change()) {
      contents(change->contents());
      runs(change->examined());
    } else if (const fb::Download* download = note.body_as_Download()) {
      contents(download->contents());
    } else if (const fb::Output* output = note.body_as_Output()) {
      contents(output->contents());
    } else if (const fb::Preset* preset = note.body_as_Preset()) {
      contents(preset->contents());
    } else if (const fb::Translation* translation = note.body_as_Translation()) {
      payload(translation->bundle(), limits::code_bytes);
    }
  }

 private:
  /// Offsets that lead to one object could make a small note stand for any number of bytes.
  void take(std::uint64_t bytes) {
    if (bytes > bytes_left_) throw Damaged("uses its own bytes more than once");
    bytes_left_ -= bytes;
  }

  template <typename Strings>
  void strings(const Strings* list) {
    if (list == nullptr) return;
    for (const flatbuffers::String* text : *list) take(text->size());
  }

  std::uint64_t runs(const flatbuffers::Vector<const fb::Run*>* list) {
    if (!is_aligned(list)) throw Damaged("is malformed");
    take(span_of(list).size_bytes());
    std::uint64_t total = 0;
    Address end = 0;
    for (const fb::Run& run : span_of(list)) {
      if (run.address() < end || run.address() + run.size() <= run.address()) {
        throw Damaged("has runs of memory that are empty or out of order");
      }
      end = run.address() + run.size();
      total += run.size();
    }
    return total;
  }

  std::uint64_t payload(const flatbuffers::Vector<const fb::Extent*>* list,
                        std::uint64_t limit) const {
    if (!is_aligned(list)) throw Damaged("is malformed");
    return size_of({reinterpret_cast<const schema::Extent*>(list->Data()), list->size()},
                   data_size_, limit);
  }

  void contents(const fb::Contents* given) {
    if (given == nullptr) return;
    const std::uint64_t claimed = runs(given->runs());
    if (claimed > limits::note_bytes) {
      throw Damaged("claims {} of memory, beyond the limit of {}", byte_count(claimed),
                    byte_count(limits::note_bytes));
    }
    if (payload(given->data(), limits::note_bytes) != claimed) {
      throw Damaged("has data that does not fit its runs of memory");
    }
  }

  std::uint64_t bytes_left_;
  std::uint64_t data_size_;
};

}  // namespace

void validate(const Call& call, std::uint64_t data_size) {
  const schema::FunctionInfo& about = info(call.function());
  // A call that the runtime rejected may have had any argument.
  if (about.role == schema::Role::set_argument && call.stamp.result == ur::result::success) {
    if (const auto index = call.arguments.get(Field::argIndex); index >= limits::kernel_arguments) {
      throw Damaged("sets argument {}, beyond the limit of {}", index, limits::kernel_arguments);
    }
  }
  if (about.role != schema::Role::create_program) return;
  for (const Field field : {Field::pIL, Field::ppBinaries}) {
    size_of(call.arguments.array<schema::Extent>(field), data_size, limits::code_bytes);
  }
}

void validate(const fb::Note& note, std::size_t record_size, std::uint64_t data_size) {
  NoteValidator(record_size, data_size).validate(note);
}

}  // namespace urr::trace
