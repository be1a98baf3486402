#include "reproduce/cpp_memory.hpp"

#include "replay/contents.hpp"
#include "support/text.hpp"

namespace urr::reproduce {

using namespace schema;

namespace {

const Memory& existing(const Memory* memory) {
  if (memory == nullptr) throw trace::Damaged("a note names memory that is not allocated");
  return *memory;
}

struct GraphSpans {
  void visit(const fb::Note&, Bytes) {}
  bool visit(const trace::Call& call) try {
    accesses.add(call);
    if (call.stamp.failed()) return true;
    if (call.function() == Function::urCommandBufferCreateExp) {
      made_by[call.arguments.get(Field::phCommandBuffer)] = call.id;
    } else if (info(call.function()).role == Role::append) {
      Ranges& all = spans[made_by[call.arguments.get(Field::hCommandBuffer)]];
      all = all | CppMemory::spans_of(accesses.attempted(call), call.arguments);
    }
    return true;
  } catch (const Unsupported&) {
    return false;  // The export itself says why, with the call.
  }

  analysis::Accesses accesses;
  std::unordered_map<Handle, CallId> made_by;
  std::unordered_map<CallId, Ranges> spans;
};

}  // namespace

std::unordered_map<CallId, Ranges> find_graph_spans(trace::Reader& reader,
                                                    const std::function<void()>& step) {
  GraphSpans graphs{analysis::Accesses(reader)};
  for_each_record({&reader}, step, graphs);
  return std::move(graphs.spans);
}

std::string CppMemory::value(Bytes bytes,
                             const std::function<bool(std::size_t)>& is_pointer) const {
  std::set<const Memory*> pointed_to;
  state_->find_pointers(bytes, 1, pointed_to);
  if (pointed_to.empty() && (bytes.size() == 4 || bytes.size() == 8)) {
    const std::uint64_t word = load_scalar(bytes.data(), bytes.size());
    return format("pointer(uint{}_t{{{}}})", 8 * bytes.size(),
                  word < 1 << 20 ? format("{}", word) : format("{:#x}", word));
  }
  std::string places;
  for (std::size_t place = 0; !pointed_to.empty() && place + 8 <= bytes.size(); ++place) {
    if (state_->accesses().find(load<Address>(&bytes[place])) != nullptr && is_pointer(place)) {
      places += format("{}{}", places.empty() ? "" : ", ", place);
    }
  }
  return format("value(\"{}\"{})", hex(bytes), places.empty() ? "" : format(", {{{}}}", places));
}

std::string CppMemory::name_of(const Memory& memory) const {
  const auto found = usm_calls_.find(&memory);
  if (found == usm_calls_.end()) throw trace::Damaged("a note names memory that is no USM");
  return format("usm[{}]", found->second);
}

std::optional<std::uint64_t> CppMemory::Block::shift_of(Range range) const {
  for (const auto& [span, offset] : spans) {
    if (span.contains(range)) return offset - span.begin;
  }
  return std::nullopt;
}

std::optional<std::string> CppMemory::address(Address recorded) const {
  const Memory* memory = state_->accesses().find(recorded);
  const bool is_usm = memory != nullptr && memory->is_live() && usm_calls_.contains(memory);
  const auto shift =
      staged_ != nullptr ? staged_->shift_of({recorded, recorded + 1}) : std::nullopt;
  if (shift) return format("host[{}] + {}", staged_->call, recorded + *shift);
  if (is_usm) return format("{} + {}", name_of(*memory), recorded - memory->address);
  return std::nullopt;
}

Ranges CppMemory::spans_of(const analysis::Operation& operation, const Record& call) {
  Ranges spans;
  const FunctionInfo& about = info(operation.function);
  for (const analysis::Access& access : operation.accesses) {
    if (!access.is_known()) continue;
    if (access.is_out_of_range) {
      throw Unsupported("it reaches past the end of {}", access.memory->name());
    }
    const Address pointer = call.get((access.writes ? about.target : about.source).pointer);
    if (access.memory->kind != Memory::Kind::ordinary || pointer == 0) continue;
    spans = spans | Range{pointer, std::max(access.hull().end, pointer + 1)};
  }
  return spans;
}

CppMemory::Block CppMemory::allocate(std::uint64_t call, const Ranges& spans) {
  Block block{call};
  if (spans.empty()) return block;
  // Drivers choose how to copy by alignment, so it stays as it was.
  const std::uint64_t alignment = spans.bytes() < page_size ? 128 : page_size;
  const Address first = spans.hull().begin;
  std::uint64_t size = 0;
  for (const Range span : spans) {
    size += (span.begin - first - size) % alignment;
    block.spans.emplace_back(span, size);
    size += span.size();
  }
  files_->line("host[{}].allocate({}, {});", call, size, first % alignment);
  return block;
}

void CppMemory::deliver(std::uint64_t call, const Block& block,
                        const std::function<const Block*(CallId)>& find) {
  const Pieces given = state_->input_contents();
  for (const auto& [span, offset] : block.spans) {
    const Ranges held = given.held(span);
    if (held.empty()) continue;
    files_->line("host[{}].write({});", block.call,
                 files_->data(format("{}-input", call), given, held, offset - span.begin));
  }
  for (const OwnedRecord& note : state_->inputs()) {
    const auto* references = trace::note_in(note.buffer()).body_as_Input()->references();
    for (std::size_t index = 0; references != nullptr && index < references->size(); ++index) {
      const Block* download = find(CallId{references->Get(index)->call()});
      for (const Range run : replay::ranges_of(references->Get(index)->runs())) {
        const auto to = block.shift_of(run);
        const Block* target = std::exchange(staged_, download);
        const auto from = address(run.begin);
        staged_ = target;
        if (!to || !from) throw trace::Damaged("an input refers to no download in flight");
        files_->line("std::memmove(host[{}] + {}, {}, {});", block.call, run.begin + *to, *from,
                     run.size());
      }
    }
  }
}

std::string CppMemory::type_of(const Memory& memory, std::uint64_t offset) const {
  const urr::Layout& layout = shapes_.at(memory.index).layout;
  const ElementType type = layout.uniform_type();
  if (type != ElementType::f32 && type != ElementType::f64) return {};
  // A tolerance must not cover bytes of another type.
  for (std::uint32_t at = 0; at < layout.period(); at += size_of(type)) {
    const urr::Layout::Element element = layout.at(offset + at);
    if (element.type != type || element.before != 0) return {};
  }
  return format(", Type::{}", urr::name_of(type));
}

void CppMemory::preset(std::uint64_t next_call, const fb::Preset& note, const Memory* memory,
                       const std::string& mem) {
  const Memory& target = existing(memory);
  files_->line("{}.write({});", mem.empty() ? name_of(target) : mem,
               files_->data(format("{}-before", next_call), note.contents(),
                            mem.empty() ? -target.address : 0));
}

void CppMemory::check_output(std::uint64_t call, const fb::Output& note, const Memory* memory,
                             const std::string& mem) {
  if (note.contents()->runs()->empty()) return;
  const Memory& target = existing(memory);
  files_->line(
      "{}.expect({}, {}{});", mem.empty() ? name_of(target) : mem, call,
      files_->data(format("{}-expected", call), note.contents(), mem.empty() ? -target.address : 0),
      type_of(target));
}

void CppMemory::check_download(std::uint64_t call, const fb::Download& note, const Block& block) {
  Pieces pieces;
  const Ranges all = pieces.put(*note.contents());
  Ranges checked;
  for (const auto& [span, offset] : block.spans) {
    const Ranges held = all & span;
    if (held.empty()) continue;
    checked = checked | held;
    files_->line("host[{}].expect({}, {}{});", block.call, call,
                 files_->data(format("{}-expected", call), pieces, held, offset - span.begin),
                 block.type);
  }
  if (checked != all)
    throw trace::Damaged("a note names host memory that its command does not use");
}

void CppMemory::change(std::uint64_t call, const fb::Change& note, const Memory* memory) {
  const Memory& target = existing(memory);
  const Ranges examined = replay::ranges_of(note.examined()).shifted(-target.address);
  if (!is_host_visible(target) || !target.is_live() || examined.hull().end > target.size) {
    throw trace::Damaged("a note names host-visible memory that is not allocated");
  }
  if (note.writer() == fb::Writer::host) {
    return files_->line("{}.write({});", name_of(target),
                        files_->data(format("{}-before", call), note.contents(), -target.address));
  }
  if (note.writer() != fb::Writer::device && note.writer() != fb::Writer::device_or_thread) {
    throw Unsupported(
        "the program ran on beside this kernel, and a plain program cannot tell its writes to host "
        "or shared USM from the host's; record without --overlap, or select other calls");
  }
  std::string parts;
  for (const Range run : examined) {
    parts += format("{}{{{}, {}}}", parts.empty() ? "" : ", ", run.begin, run.size());
  }
  std::string rest = type_of(target);
  if (note.writer() == fb::Writer::device_or_thread) {
    rest = (rest.empty() ? ", Type::bytes" : rest) + ", Writer::device_or_thread";
  }
  files_->line("{}.expect_changes({}, {{{}}}, {}{});", name_of(target), call, parts,
               files_->data(format("{}-expected", call), note.contents(), -target.address), rest);
}

}  // namespace urr::reproduce
