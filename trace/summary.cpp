#include "trace/summary.hpp"

#include <numeric>

#include "trace/frames.hpp"
#include "trace/validation.hpp"

namespace urr::trace {

using schema::Field;

Summary::Summary(const fb::Index& index)
    : failed_calls(index.failed_calls()),
      open_calls(index.open_calls()),
      threads(index.threads()),
      inspects_addresses(index.inspects_addresses()),
      unaligned_pointers(index.unaligned_pointers()),
      atomics(index.atomics()) {
  const auto counts = span_of(index.function_calls());
  for (std::size_t function = 0; function < counts.size(); ++function) {
    // Functions that a later urr knows count under Function::none.
    function_calls[function < function_calls.size() ? function : 0] += counts[function];
  }
  for (const fb::KernelUse* kernel : *index.kernels()) {
    kernels.push_back({kernel->name()->str(), kernel->launches(), kernel->sub_group_size(),
                       std::string(text_of(kernel->source()))});
  }
  for (const fb::KeptNote* note : *index.notes()) {
    const Bytes buffer = std::as_bytes(span_of(note->bytes()));
    if (buffer.size() < 8 ||
        !verify_note(notes_.emplace_back(buffer).buffer().first(buffer.size()))) {
      throw Damaged("the index holds a malformed note");
    }
    validate(note_in(notes_.back().buffer()), buffer.size(), 0);
  }
}

flatbuffers::Offset<fb::Index> Summary::write(flatbuffers::FlatBufferBuilder& builder,
                                              const std::vector<fb::FrameEntry>& frames) const {
  std::vector<flatbuffers::Offset<fb::KernelUse>> uses;
  uses.reserve(kernels.size());
  for (const KernelUse& kernel : kernels) {
    const auto name = builder.CreateString(kernel.name);
    uses.push_back(fb::CreateKernelUse(builder, name, kernel.launches, kernel.sub_group_size,
                                       builder.CreateString(kernel.source)));
  }
  std::vector<flatbuffers::Offset<fb::KeptNote>> notes;
  for (const schema::OwnedRecord& note : notes_) {
    const Bytes buffer = note.buffer();
    builder.ForceVectorAlignment(buffer.size(), 1, 8);
    notes.push_back(fb::CreateKeptNote(
        builder,
        builder.CreateVector(reinterpret_cast<const std::uint8_t*>(buffer.data()), buffer.size())));
  }
  return fb::CreateIndexDirect(builder, &frames, &function_calls, failed_calls, open_calls, threads,
                               &uses, &notes, inspects_addresses, unaligned_pointers, atomics);
}

void Summary::add_call(const schema::Record& call, const Stamp& stamp) {
  ++function_calls[static_cast<int>(call.function())];
  threads = std::max(threads, stamp.thread);
  if (!stamp.result) ++open_calls;
  if (stamp.failed()) {
    ++failed_calls;
  } else {
    count_launches(call);
  }
}

void Summary::add_return(schema::Result result) {
  --open_calls;
  if (result != ur::result::success) ++failed_calls;
}

void Summary::count_launches(const schema::Record& call) {
  using schema::Role;
  const Role role = info(call.function()).role;
  if (role == Role::create_graph) {
    graph_kernels_.erase(call.get(Field::phCommandBuffer));
  } else if (role == Role::run_graph) {
    for (const std::size_t kernel : graph_kernels_[call.get(Field::hCommandBuffer)]) {
      ++kernels[kernel].launches;
    }
  } else if (role == Role::launch || (role == Role::append && call.has(Field::hKernel))) {
    const auto kernel = kernels_by_handle_.find(call.get(Field::hKernel));
    if (kernel == kernels_by_handle_.end()) return;
    if (role == Role::append) {
      graph_kernels_[call.get(Field::hCommandBuffer)].push_back(kernel->second);
    } else {
      ++kernels[kernel->second].launches;
    }
  }
}

void Summary::add_kernel(const fb::Kernel& kernel) {
  const auto [known, is_new] = kernels_by_name_.try_emplace(text_of(kernel.name()), kernels.size());
  if (is_new) kernels.push_back({known->first});
  kernels_by_handle_[kernel.handle()] = known->second;
  std::uint32_t& sub_group_size = kernels[known->second].sub_group_size;
  if (sub_group_size == 0) sub_group_size = kernel.sub_group_size();
  inspects_addresses |= kernel.inspects_addresses();
  unaligned_pointers |= kernel.unaligned_pointers();
  atomics |= kernel.atomics();
}

bool Summary::has_room_for(const fb::Note& note) {
  if (const fb::Problem* problem = note.body_as_Problem()) {
    return ++kept_counts_[-1 - static_cast<int>(problem->severity())] <= 32;
  }
  const fb::Body type = note.body_type();
  const int room = type == fb::Body::Device                             ? 1024
                   : type == fb::Body::Process || type == fb::Body::End ? 1
                                                                        : 0;
  return room != 0 && ++kept_counts_[static_cast<int>(type)] <= room;
}

void Summary::add_note(Bytes buffer) {
  const fb::Note& note = note_in(buffer);
  if (const fb::Kernel* kernel = note.body_as_Kernel()) add_kernel(*kernel);
  if (const fb::Source* source = note.body_as_Source()) {
    const auto known = kernels_by_name_.find(source->kernel()->str());
    if (known == kernels_by_name_.end()) return;
    kernels[known->second].source = source->file()->str() + ":" + std::to_string(source->line());
  }
  if (has_room_for(note)) notes_.emplace_back(buffer);
}

std::uint64_t Summary::calls() const {
  return std::accumulate(function_calls.begin(), function_calls.end(), std::uint64_t{0});
}

std::uint64_t Summary::launches() const {
  std::uint64_t total = 0;
  for (const KernelUse& kernel : kernels) total += kernel.launches;
  return total;
}

template <typename Body>
std::vector<const Body*> Summary::kept() const {
  std::vector<const Body*> bodies;
  for (const schema::OwnedRecord& note : notes_) {
    if (const Body* body = note_in(note.buffer()).body_as<Body>()) bodies.push_back(body);
  }
  return bodies;
}

const fb::Process* Summary::process() const {
  const auto found = kept<fb::Process>();
  return found.empty() ? nullptr : found.front();
}

const fb::End* Summary::end() const {
  const auto found = kept<fb::End>();
  return found.empty() ? nullptr : found.front();
}

std::vector<const fb::Device*> Summary::devices() const {
  return kept<fb::Device>();
}

std::vector<const fb::Problem*> Summary::problems() const {
  return kept<fb::Problem>();
}

const fb::Problem* Summary::obstacle() const {
  const fb::Problem* first = nullptr;
  for (const fb::Problem* problem : problems()) {
    if (problem->severity() != fb::Severity::unreplayable) continue;
    if (first == nullptr || problem->call() < first->call()) first = problem;
  }
  return first;
}

}  // namespace urr::trace
