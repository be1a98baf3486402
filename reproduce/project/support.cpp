#include "support.hpp"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>

#ifndef DATA_FOLDER
#define DATA_FOLDER "data"
#endif

namespace reproducer {

Table<ur_device_handle_t> device;
Table<std::vector<ur_device_handle_t>> sub_devices;
Table<ur_context_handle_t> context;
Table<ur_queue_handle_t> queue;
Table<ur_event_handle_t> event;
Table<ur_program_handle_t> program;
Table<ur_kernel_handle_t> kernel;
Table<ur_sampler_handle_t> sampler;
Table<ur_usm_pool_handle_t> usm_pool;
Table<ur_exp_command_buffer_handle_t> command_buffer;
Table<ur_exp_command_buffer_command_handle_t> command_buffer_command;
Table<ur_exp_command_buffer_sync_point_t> sync_point;
Memories usm("usm");
Memories mem("mem");
Memories host("host");

namespace {

enum Status { agreed = 0, differed = 1, wrong_usage = 2, no_verdict = 3, failed = 4 };

constexpr size_t page_size = 4096;
/// Marks host memory that a copy has yet to write, and new memory where the recording had no fill.
constexpr uint8_t unwritten = 0xa5;
constexpr int most_reported = 16;

Settings settings;
double relative_tolerance = 0;
double absolute_tolerance = 0;
uint64_t last_call = 0;
std::map<Place, ur_queue_handle_t> side_queues;
std::vector<ur_device_handle_t> all_devices;

struct {
  uint64_t checked = 0;
  uint64_t unchecked = 0;
  uint64_t differing = 0;
  int reports = 0;
  bool is_close = false;
  bool is_incomplete = false;
} tally;

/// A difference that was found earlier stays the verdict.
[[noreturn]] void stop(Status status) {
  std::fflush(nullptr);
  std::_Exit(tally.differing != 0 ? differed : status);
}

template <typename T>
T load(const uint8_t* bytes) {
  T item;
  std::memcpy(&item, bytes, sizeof item);
  return item;
}

/// Where an allocation lay when recording, and how far it has moved.
struct Move {
  uint64_t begin;
  uint64_t end;
  uint64_t distance;

  bool covers(uint64_t address) const { return begin <= address && address <= end; }
};
std::map<uint64_t, Move> live_moves;
/// Freed allocations too, since dangling pointers stay in memory.
std::vector<Move> all_moves;
uint64_t live_bytes = 0;

const Move* find_move(uint64_t address) {
  const auto after = live_moves.upper_bound(address);
  if (after == live_moves.begin() || !std::prev(after)->second.covers(address)) return nullptr;
  return &std::prev(after)->second;
}

/// Calls visit(offset, relocated) for each word that points into a live allocation.
void for_each_pointer(const uint8_t* bytes, size_t size, size_t first,
                      const std::function<void(size_t, uint64_t)>& visit) {
  if (settings.pointers == Pointers::none) return;
  const size_t step = settings.pointers == Pointers::aligned ? 8 : 1;
  std::vector<size_t> hits;
  double misses = 0;
  for (size_t offset = first % step; offset + 8 <= size; offset += step) {
    const auto word = load<uint64_t>(bytes + offset);
    if (find_move(word) != nullptr) {
      hits.push_back(offset);
      offset += 8 - step;
    } else if (word >> 40 != 0 && word >> 47 == 0 && uint32_t(word + (32U << 20)) >= 64U << 20) {
      ++misses;
    }
  }
  // Enough numbers of an address's size hit some allocation. Where the hits are about as few as
  // the misses predict, only those at an end of an allocation are taken for pointers.
  const double by_chance = misses * static_cast<double>(live_bytes) / 0x1p47;
  const bool is_chance =
      by_chance >= 0.005 && static_cast<double>(hits.size()) <= 8 + 10 * by_chance;
  for (const size_t offset : hits) {
    const auto word = load<uint64_t>(bytes + offset);
    const Move& move = *find_move(word);
    if (!is_chance || word == move.begin || word == move.end) visit(offset, word + move.distance);
  }
}

void relocate(uint8_t* bytes, size_t size, size_t first = 0) {
  for_each_pointer(bytes, size, first,
                   [&](size_t offset, uint64_t moved) { std::memcpy(bytes + offset, &moved, 8); });
}

/// A kernel may also overwrite half of a pointer, and leave the other half as it was.
bool is_same_pointer(uint64_t expected, uint64_t actual) {
  if (const Move* move = find_move(expected); move && expected + move->distance == actual) {
    return true;
  }
  return std::any_of(all_moves.rbegin(), all_moves.rend(), [&](const Move& move) {
    if (move.covers(expected) && expected + move.distance == actual) return true;
    if (settings.pointers == Pointers::none) return false;
    if (uint32_t(expected) == uint32_t(actual)) {
      return expected >> 32 == move.begin >> 32 &&
             actual >> 32 == (move.begin + move.distance) >> 32;
    }
    return expected >> 32 == actual >> 32 &&
           uint32_t(actual - expected) == uint32_t(move.distance) &&
           uint32_t(expected - move.begin) <= move.end - move.begin;
  });
}

/// Expected and actual bytes side by side, from `origin` in the named memory.
struct Comparison {
  const std::string& name;
  size_t origin;
  const uint8_t* expected;
  const uint8_t* actual;
  size_t size;
  Type type;

  size_t width() const { return type == Type::f64 ? 8 : 4; }
  /// Where the number that holds this byte starts, or `size` if it is not all here.
  size_t element_of(size_t offset) const {
    const size_t before = (origin + offset) % width();
    return before <= offset && offset - before + width() <= size ? offset - before : size;
  }
  double number(const uint8_t* bytes) const {
    return type == Type::f64 ? load<double>(bytes) : load<float>(bytes);
  }

  bool is_close(size_t offset) const {
    const size_t start = element_of(offset);
    if (type == Type::bytes || start == size || relative_tolerance + absolute_tolerance == 0) {
      return false;
    }
    const double wanted = number(expected + start);
    const double found = number(actual + start);
    if (!std::isfinite(wanted)) return std::isnan(wanted) && std::isnan(found);
    return std::abs(found - wanted) <= absolute_tolerance + relative_tolerance * std::abs(wanted);
  }

  /// The offsets of the bytes that differ, other than as parts of the same pointer.
  std::vector<size_t> differences() const {
    std::vector<size_t> offsets;
    if (std::memcmp(expected, actual, size) == 0) return offsets;
    for (size_t offset = 0; offset < size; ++offset) {
      if (expected[offset] == actual[offset]) continue;
      size_t start = offset - std::min<size_t>(offset, 7);
      while (start <= offset && start + 8 <= size &&
             !is_same_pointer(load<uint64_t>(expected + start), load<uint64_t>(actual + start))) {
        ++start;
      }
      if (start <= offset && start + 8 <= size) {
        offset = start + 7;
      } else {
        offsets.push_back(offset);
      }
    }
    return offsets;
  }

  void judge(uint64_t call, std::vector<size_t> wrong) const {
    const size_t unfilled = std::erase_if(
        wrong, [&](size_t offset) { return settings.fill < 0 && actual[offset] == unwritten; });
    tally.unchecked += unfilled;
    tally.checked += size - unfilled;
    tally.is_close |= std::erase_if(wrong, [&](size_t offset) { return is_close(offset); }) != 0;
    tally.differing += wrong.size();
    if (wrong.empty() || ++tally.reports > most_reported) return;

    std::printf("call %" PRIu64 ": %zu bytes of %s differ; ", call, wrong.size(), name.c_str());
    const size_t start = element_of(wrong[0]);
    if (start == size) {
      std::printf("byte %zu is 0x%02x, not 0x%02x\n", origin + wrong[0], actual[wrong[0]],
                  expected[wrong[0]]);
    } else if (type == Type::bytes) {
      std::printf("the word at byte %zu is 0x%08x, not 0x%08x\n", origin + start,
                  load<uint32_t>(actual + start), load<uint32_t>(expected + start));
    } else {
      const int digits = type == Type::f64 ? 17 : 9;
      std::printf("element %zu is %.*g, not %.*g\n", (origin + start) / width(), digits,
                  number(actual + start), digits, number(expected + start));
    }
  }
};

/// Device memory is reached through queues that the recorded calls do not use.
ur_queue_handle_t side_queue(Place place) {
  ur_queue_handle_t& side = side_queues[place];
  if (side == nullptr) CALL(last_call, urQueueCreate(place.context, place.device, nullptr, &side));
  return side;
}

void list_devices() {
  uint32_t count = 0;
  CALL(0, urAdapterGet(0, nullptr, &count));
  std::vector<ur_adapter_handle_t> adapters(count);
  if (count != 0) CALL(0, urAdapterGet(count, adapters.data(), nullptr));
  for (ur_adapter_handle_t adapter : adapters) {
    if (urPlatformGet(adapter, 0, nullptr, &count) != UR_RESULT_SUCCESS || count == 0) continue;
    std::vector<ur_platform_handle_t> platforms(count);
    CALL(0, urPlatformGet(adapter, count, platforms.data(), nullptr));
    for (ur_platform_handle_t platform : platforms) {
      count = 0;
      urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, nullptr, &count);
      if (count == 0) continue;
      all_devices.resize(all_devices.size() + count);
      CALL(0, urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, count,
                                  &all_devices[all_devices.size() - count], nullptr));
    }
  }
}

/// Empty if the file cannot be read.
std::vector<uint8_t> read_file(const std::string& path) {
  std::vector<uint8_t> bytes;
  std::FILE* stream = std::fopen(path.c_str(), "rb");
  if (stream == nullptr) return bytes;
  uint8_t part[1 << 16];
  while (const size_t size = std::fread(part, 1, sizeof part, stream)) {
    bytes.insert(bytes.end(), part, part + size);
  }
  std::fclose(stream);
  return bytes;
}

std::string device_text(ur_device_handle_t handle, ur_device_info_t property) {
  char text[1024] = {};
  urDeviceGetInfo(handle, property, sizeof text - 1, text, nullptr);
  return text;
}

}  // namespace

void start(int argc, char** argv, Settings recorded) {
  settings = recorded;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (int index = 1; index < argc; index += 2) {
    const std::string option = argv[index];
    const char* digits = index + 1 < argc ? argv[index + 1] : "";
    char* end = nullptr;
    const double number = std::strtod(digits, &end);
    if ((option != "--rtol" && option != "--atol") || end == digits || *end != 0 ||
        !(number >= 0)) {
      std::fprintf(stderr, "usage: %s [--rtol NUMBER] [--atol NUMBER]\n", argv[0]);
      stop(wrong_usage);
    }
    (option == "--rtol" ? relative_tolerance : absolute_tolerance) = number;
  }
  if (urLoaderInit(0, nullptr) == UR_RESULT_SUCCESS) list_devices();
  if (all_devices.empty()) {
    std::fprintf(stderr, "no device; check ONEAPI_DEVICE_SELECTOR and the drivers' environment\n");
    stop(no_verdict);
  }
}

ur_device_handle_t find_device(const char* recorded_name) {
  const auto uses = [&](ur_device_handle_t handle) {
    if (device_text(handle, UR_DEVICE_INFO_NAME) != recorded_name) return device.size() + 1;
    return size_t(
        std::ranges::count(device, handle, &Table<ur_device_handle_t>::value_type::second));
  };
  ur_device_handle_t chosen = *std::ranges::min_element(all_devices, {}, uses);
  std::printf("device: %s, driver %s\n", device_text(chosen, UR_DEVICE_INFO_NAME).c_str(),
              device_text(chosen, UR_DEVICE_INFO_DRIVER_VERSION).c_str());
  return chosen;
}

int finish() {
  for (const auto& [call, handle] : event) {
    if (handle != nullptr) wait_for({call});
  }
  const bool is_whole = tally.checked != 0 && !tally.is_incomplete;
  const char* agreement = tally.is_close ? "close" : "match";
  std::printf("%s: %" PRIu64 " bytes checked, %" PRIu64 " differ, %" PRIu64 " unchecked\n",
              tally.differing != 0 ? "diverged"
              : is_whole           ? agreement
                                   : "no verdict",
              tally.checked, tally.differing, tally.unchecked);
  if (tally.differing != 0 && relative_tolerance == 0 && absolute_tolerance == 0) {
    std::fprintf(stderr,
                 "this comparison is exact; --rtol and --atol let floats differ a little\n");
  }
  if (tally.differing != 0) return differed;
  return is_whole ? agreed : no_verdict;
}

void check(uint64_t call, const char* text, ur_result_t result) {
  last_call = call;
  if (result == UR_RESULT_SUCCESS) return;
  const bool is_lacking =
      result == UR_RESULT_ERROR_UNSUPPORTED_FEATURE || result == UR_RESULT_ERROR_UNINITIALIZED;
  std::printf("call %" PRIu64 ": %.*s %s (ur_result_t %d)\n", call,
              static_cast<int>(std::strcspn(text, "(")), text,
              is_lacking ? "is not supported here" : "failed", static_cast<int>(result));
  stop(is_lacking ? no_verdict : failed);
}

void wait_for(std::initializer_list<uint64_t> calls) {
  for (const uint64_t call : calls) CALL(call, urEventWait(1, &event[call]));
}

void note_unchecked(uint64_t call, const char* reason) {
  std::printf("call %" PRIu64 " is not fully checked: %s\n", call, reason);
}

void note_incomplete(const char* reason) {
  std::printf("the recording ends early: %s\n", reason);
  tally.is_incomplete = true;
}

Data data(const char* file, size_t offset) {
  const std::string path = std::string(DATA_FOLDER "/") + file;
  Data contents{read_file(path), {}};
  std::vector<uint8_t> runs = read_file(path + ".runs");
  size_t total = runs.empty() ? contents.bytes.size() : 0;
  if (runs.empty()) contents.runs.push_back({offset, total});
  runs.push_back(0);
  for (char* next = reinterpret_cast<char*>(runs.data());;) {
    const size_t start = std::strtoull(next, &next, 10);
    const size_t size = std::strtoull(next, &next, 10);
    if (size == 0) break;
    contents.runs.push_back({offset + start, size});
    total += size;
  }
  if (total == 0 || total != contents.bytes.size()) {
    std::fprintf(stderr, "%s is missing or cut\n", path.c_str());
    stop(wrong_usage);
  }
  return contents;
}

Data value(const char* hex, std::initializer_list<size_t> pointers) {
  Data recorded;
  for (; *hex != 0; hex += 2) {
    recorded.bytes.push_back(std::stoi(std::string(hex, 2), nullptr, 16));
  }
  Data moved = recorded;
  relocate(moved.bytes.data(), moved.bytes.size());
  for (const size_t offset : pointers) {
    auto word = load<uint64_t>(&recorded.bytes[offset]);
    if (const Move* move = find_move(word)) word += move->distance;
    std::memcpy(&moved.bytes[offset], &word, 8);
  }
  return moved;
}

Memory& Memories::operator[](uint64_t call) {
  return items_.try_emplace(call, name_ + ("[" + std::to_string(call) + "]")).first->second;
}

void Memory::adopt_usm(size_t size, uint64_t recorded, size_t spare) {
  size_ = size;
  recorded_ = recorded;
  if (spare != 0) shift_ = (recorded - reinterpret_cast<uint64_t>(block)) % spare;
  const Move move{recorded, recorded + size, reinterpret_cast<uint64_t>(*this + 0) - recorded};
  const bool takes_over =
      settings.pointers != Pointers::none && std::ranges::any_of(all_moves, [&](const Move& old) {
        return old.begin <= move.end && move.begin <= old.end;
      });
  all_moves.push_back(live_moves[recorded] = move);
  live_bytes += size;
  if (!takes_over) return;
  // Pointers to a freed allocation pointed, unchanged, to the one that got its addresses.
  for (auto& item : usm) {
    Memory& holder = item.second;
    for_each_pointer(holder.shadow_.data(), holder.shadow_.size(), -holder.recorded_,
                     [&](size_t offset, uint64_t moved) {
                       if (!move.covers(load<uint64_t>(&holder.shadow_[offset]))) return;
                       std::memcpy(holder + offset, &moved, 8);
                     });
  }
}

void Memory::adopt_device_usm(Place place, size_t size, uint64_t recorded, size_t spare) {
  adopt_usm(size, recorded, spare);
  place_ = place;
}

void Memory::adopt_host_usm(size_t size, uint64_t recorded, size_t spare) {
  adopt_usm(size, recorded, spare);
  shadow_.assign(size, std::max(settings.fill, 0));
  publish({0, size});
}

void Memory::adopt_buffer(Place place, size_t size) {
  place_ = place;
  size_ = size;
}

void Memory::adopt_image(Place place, size_t size, ur_rect_region_t pixels) {
  adopt_buffer(place, size);
  pixels_ = pixels;
}

void Memory::allocate(size_t size, size_t misalignment) {
  storage_ = std::make_unique<uint8_t[]>(size + page_size);
  block = storage_.get();
  shift_ = (misalignment - reinterpret_cast<uint64_t>(block)) % page_size;
  std::memset(*this + 0, unwritten, size);
}

void Memory::clear() {
  std::vector<uint8_t> bytes(size_, settings.fill >= 0 ? settings.fill : unwritten);
  transfer(true, {0, size_}, bytes.data());
}

void* Memory::give_up() {
  live_moves.erase(recorded_);
  live_bytes -= size_;
  shadow_ = std::vector<uint8_t>();
  return block;
}

void Memory::transfer(bool writes, Run run, uint8_t* bytes) {
  uint8_t* to = writes ? *this + run.offset : bytes;
  const uint8_t* from = writes ? bytes : *this + run.offset;
  if (place_.context == nullptr) {
    std::memcpy(to, from, run.size);
    return;
  }
  ur_queue_handle_t side = side_queue(place_);
  const uint64_t call = last_call;
  if (handle == nullptr) {
    CALL(call, urEnqueueUSMMemcpy(side, true, to, from, run.size, 0, nullptr, nullptr));
  } else if (pixels_.width != 0) {
    std::vector<uint8_t> all(size_);
    CALL(call, urEnqueueMemImageRead(side, handle, true, {}, pixels_, 0, 0, all.data(), 0, nullptr,
                                     nullptr));
    std::memcpy(writes ? &all[run.offset] : bytes, writes ? bytes : &all[run.offset], run.size);
    if (!writes) return;
    CALL(call, urEnqueueMemImageWrite(side, handle, true, {}, pixels_, 0, 0, all.data(), 0, nullptr,
                                      nullptr));
  } else if (writes) {
    CALL(call, urEnqueueMemBufferWrite(side, handle, true, run.offset, run.size, bytes, 0, nullptr,
                                       nullptr));
  } else {
    CALL(call, urEnqueueMemBufferRead(side, handle, true, run.offset, run.size, bytes, 0, nullptr,
                                      nullptr));
  }
  CALL(call, urQueueFinish(side));
}

/// Copies from the shadow. A pointer that reaches into the run is relocated whole.
void Memory::publish(Run run) {
  std::memcpy(*this + run.offset, &shadow_[run.offset], run.size);
  const size_t begin = run.offset - std::min<size_t>(run.offset, 7);
  const size_t end = std::min(run.offset + run.size + 7, size_);
  for_each_pointer(
      &shadow_[begin], end - begin, -(recorded_ + begin),
      [&](size_t offset, uint64_t moved) { std::memcpy(*this + (begin + offset), &moved, 8); });
}

void Memory::write(Data contents) {
  uint8_t* bytes = contents.bytes.data();
  for (const Run run : contents.runs) {
    if (!shadow_.empty()) {
      std::memcpy(&shadow_[run.offset], bytes, run.size);
      publish(run);
    } else {
      relocate(bytes, run.size);
      // Bytes at an odd address may be aligned either where they were or where they go.
      const size_t skew = -(handle != nullptr ? run.offset : uint64_t(*this + run.offset)) % 8;
      if (skew != 0 && settings.pointers == Pointers::aligned) relocate(bytes, run.size, skew);
      transfer(true, run, bytes);
    }
    bytes += run.size;
  }
}

void Memory::expect(uint64_t call, const Data& expected, Type type) {
  const uint8_t* bytes = expected.bytes.data();
  bool is_exact = true;
  for (const Run run : expected.runs) {
    std::vector<uint8_t> actual(run.size);
    transfer(false, run, actual.data());
    const Comparison comparison{name_, run.offset, bytes, actual.data(), run.size, type};
    const std::vector<size_t> wrong = comparison.differences();
    comparison.judge(call, wrong);
    is_exact = is_exact && wrong.empty();
    bytes += run.size;
  }
  if (!is_exact && place_.context != nullptr) write(expected);
}

void Memory::expect_changes(uint64_t call, std::initializer_list<Run> parts, const Data& changes,
                            Type type, Writer writer) {
  const auto compare = [&](Run part) {
    return Comparison{name_,     part.offset, &shadow_[part.offset], *this + part.offset,
                      part.size, type};
  };
  std::vector<bool> was_written(writer == Writer::device ? 0 : size_);
  for (const Run part : parts) {
    if (writer == Writer::device) break;
    for (const size_t offset : compare(part).differences())
      was_written[part.offset + offset] = true;
  }
  const uint8_t* bytes = changes.bytes.data();
  for (const Run run : changes.runs) {
    std::memcpy(&shadow_[run.offset], bytes, run.size);
    bytes += run.size;
  }
  size_t doubtful = 0;
  for (const Run part : parts) {
    std::vector<size_t> wrong = compare(part).differences();
    const bool is_exact = wrong.empty();
    doubtful += std::erase_if(wrong, [&](size_t offset) {
      return writer != Writer::device && !was_written[part.offset + offset];
    });
    compare(part).judge(call, wrong);
    if (!is_exact) publish(part);
  }
  if (doubtful == 0) return;
  tally.checked -= std::min<uint64_t>(tally.checked, doubtful);
  tally.unchecked += doubtful;
  note_unchecked(call, "bytes that it did not write had changed, maybe by another thread");
  // All of it may have been that thread's work, but a kernel that did nothing looks the same.
  tally.is_incomplete |= std::ranges::count(was_written, true) == 0;
}

}  // namespace reproducer
