#include "analysis/changes.hpp"

#include <cstring>

#include "support/shadow.hpp"
#include "trace/cursor.hpp"

namespace urr::analysis {
namespace {

/// Larger memory is not copied, and so gives no answer.
constexpr std::uint64_t largest_copy = std::uint64_t{4} << 30;

struct Copy {
  SparseBytes bytes;
  /// Where the contents are known.
  Ranges known;
};

class Follower {
 public:
  Follower(trace::Reader& reader, Changes& changes)
      : reader_(&reader), changes_(&changes), accesses_(reader) {
    for (const auto& [key, bytes] : changes) wanted_.insert(key.second);
    if (const fb::Process* process = reader.summary().process()) fill_ = process->fill();
  }

  void add(const trace::Call& call) {
    accesses_.add(call);
    const Memory& memory = accesses_.memories().back();
    if (memory.created != call.id || !wanted_.contains(call.id) || memory.size > largest_copy)
      return;
    Copy& copy = copies_.emplace(&memory, Copy{SparseBytes(memory.size)}).first->second;
    if (fill_ > 0) std::memset(copy.bytes.data(), fill_, memory.size);
    const bool is_host_visible = memory.is_usm() && memory.kind != Memory::Kind::device_usm;
    const bool is_filled = fill_ >= 0 && schema::initial_contents(call.arguments).start == 0;
    if (is_host_visible || is_filled) copy.known = Range{0, memory.size};
  }

  void add(const fb::Note& note) {
    if (const fb::Change* change = note.body_as_Change()) {
      const bool is_sure = change->writer() == fb::Writer::device;
      apply(0, change->allocation(), change->contents(), CallId{is_sure ? change->call() : 0});
    } else if (const fb::Output* output = note.body_as_Output()) {
      apply(output->mem(), 0, output->contents(), CallId{output->call()});
    } else if (const fb::Preset* preset = note.body_as_Preset()) {
      apply(preset->mem(), 0, preset->contents(), CallId::none);
    }
  }

 private:
  void apply(Handle mem, Address allocation, const fb::Contents* contents, CallId command) {
    if (contents == nullptr) return;
    const auto runs = trace::span_of(contents->runs());
    if (allocation == 0 && !runs.empty()) allocation = runs.front().address();
    const auto [buffer, part] = accesses_.find_mem(mem);
    const Memory* memory = mem != 0 ? buffer : accesses_.find(allocation);
    const auto found = copies_.find(memory);
    if (found == copies_.end()) return;
    Copy& copy = found->second;
    const auto entry = changes_->find({command, memory->created});
    if (entry != changes_->end() && !entry->second) entry->second.emplace();

    const std::vector<std::byte> data = reader_->read(trace::extents_of(*contents));
    Bytes rest = data;
    for (const fb::Run& run : runs) {
      const std::uint64_t start = run.address() + part.begin - memory->address;
      if (run.size() > rest.size() || start > memory->size || run.size() > memory->size - start) {
        throw trace::Damaged("recorded contents lie outside {}", memory->name());
      }
      const Range range{start, start + run.size()};
      std::byte* before = copy.bytes.data() + start;
      const bool is_known = (Ranges(range) - copy.known).empty();
      for (std::uint64_t at = 0; is_known && entry != changes_->end() && at < run.size(); ++at) {
        if (before[at] != rest[at]) entry->second->add(start + at);
      }
      std::memcpy(before, rest.data(), run.size());
      rest = rest.subspan(run.size());
      if (!is_known) copy.known = copy.known | range;
    }
  }

  trace::Reader* reader_;
  Changes* changes_;
  Accesses accesses_;
  int fill_ = -1;
  std::set<CallId> wanted_;
  std::unordered_map<const Memory*, Copy> copies_;
};

}  // namespace

void ChangedBytes::add(std::uint64_t offset) {
  hull_ = {hull_.empty() ? offset : std::min(hull_.begin, offset), std::max(hull_.end, offset + 1)};
  blocks_.try_emplace(blocks_.end(), offset / block_size)->second.set(offset % block_size);
}

std::optional<std::uint64_t> ChangedBytes::first_in(const ChangedBytes& other) const {
  for (const auto& [block, bits] : blocks_) {
    const auto found = other.blocks_.find(block);
    if (found == other.blocks_.end() || (bits & found->second).none()) continue;
    for (std::uint64_t at = 0;; ++at) {
      if (bits[at] && found->second[at]) return block * block_size + at;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ChangedBytes::first_in(const Region& region) const {
  for (const auto& [block, bits] : blocks_) {
    const std::uint64_t end = std::min((block + 1) * block_size, region.end);
    for (std::uint64_t at = block * block_size; (at = region.next_byte(at)) < end; ++at) {
      if (bits[at % block_size]) return at;
    }
  }
  return std::nullopt;
}

void find_changes(trace::Reader& reader, Changes& changes) {
  Follower follower(reader, changes);
  for (trace::Cursor cursor(reader); cursor.next();) {
    if (const trace::Call* call = cursor.call()) {
      follower.add(*call);
    } else {
      follower.add(*cursor.note());
    }
  }
}

}  // namespace urr::analysis
