// What the recorded calls need around them. Nothing here depends on the recording.
#pragma once

#include <ur_api.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

/// Makes a UR call, and ends the program unless it succeeds.
#define CALL(number, call) ::reproducer::check(number, #call, call)

namespace reproducer {

using std::size_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

/// Where data may hold pointers, which must then be moved along with the memory they point to.
enum class Pointers { none, aligned, anywhere };

struct Settings {
  Pointers pointers = Pointers::none;
  /// The byte that new memory held when recording, or -1 if it was left as it came.
  int fill = 0;
};

void start(int argc, char** argv, Settings recorded);
/// Waits for all commands, prints the verdict and returns the exit status.
int finish();
void check(uint64_t call, const char* text, ur_result_t result);
ur_device_handle_t find_device(const char* recorded_name);
/// Waits for the commands of these calls.
void wait_for(std::initializer_list<uint64_t> calls);
/// Prints what the recording could not capture. The second also rules out exit status 0.
void note_unchecked(uint64_t call, const char* reason);
void note_incomplete(const char* reason);

struct Run {
  size_t offset = 0;
  size_t size = 0;
};

/// Bytes for parts of a memory, with pointers as they were recorded.
struct Data {
  std::vector<uint8_t> bytes;
  std::vector<Run> runs;

  operator void*() { return bytes.data(); }
};

/// A file of the data folder, meant for that offset.
Data data(const char* file, size_t offset = 0);
/// An argument's bytes, with its pointers relocated. Its type has some at the given offsets.
Data value(const char* hex, std::initializer_list<size_t> pointers = {});

/// Addresses for temporaries, which last until the end of the statement.
template <typename T>
T* pointer(T&& item) {
  return &item;
}
template <typename T>
T* list(std::initializer_list<T> items) {
  return const_cast<T*>(items.begin());
}

/// Room for an output that nothing reads.
struct Ignored {
  uint64_t room[8];

  template <typename T>
  operator T*() {
    return reinterpret_cast<T*>(room);
  }
};

/// How to show a difference, and whether the tolerance applies.
enum class Type { bytes, f32, f64 };
/// When recording, another thread may have made some of the changes that follow a kernel.
enum class Writer { device, device_or_thread };

struct Place {
  ur_context_handle_t context = nullptr;
  ur_device_handle_t device = nullptr;

  auto operator<=>(const Place&) const = default;
};

/// USM, a buffer, an image, a mapping, or the ordinary host memory of a copy.
class Memory {
 public:
  explicit Memory(std::string name) : name_(std::move(name)) {}

  /// UR writes one of these two. A matching function below then takes it over.
  void* block = nullptr;
  ur_mem_handle_t handle = nullptr;

  /// If the block has `spare` bytes more, the address gets the low bits that it had.
  void adopt_device_usm(Place place, size_t size, uint64_t recorded, size_t spare = 0);
  /// For shared USM too.
  void adopt_host_usm(size_t size, uint64_t recorded, size_t spare = 0);
  void adopt_buffer(Place place, size_t size);
  void adopt_image(Place place, size_t size, ur_rect_region_t pixels);
  /// Makes ordinary host memory, at this offset from the start of a page.
  void allocate(size_t size, size_t misalignment);
  /// Gives device memory the contents that it had when new.
  void clear();
  /// Returns the block to free.
  void* give_up();

  uint8_t* operator+(size_t offset) const { return static_cast<uint8_t*>(block) + shift_ + offset; }

  void write(Data contents);
  /// Compares, and then puts right what differs, so that each call is judged on the right inputs.
  void expect(uint64_t call, const Data& expected, Type type = Type::bytes);
  /// For host and shared USM: these parts must differ from before by just these changes.
  void expect_changes(uint64_t call, std::initializer_list<Run> parts, const Data& changes,
                      Type type = Type::bytes, Writer writer = Writer::device);

 private:
  void adopt_usm(size_t size, uint64_t recorded, size_t spare);
  void transfer(bool writes, Run run, uint8_t* bytes);
  void publish(Run run);

  std::string name_;
  size_t size_ = 0;
  size_t shift_ = 0;
  uint64_t recorded_ = 0;
  /// Only for memory that the host cannot touch.
  Place place_;
  ur_rect_region_t pixels_{};
  /// What host or shared USM should hold, with pointers as they were recorded.
  std::vector<uint8_t> shadow_;
  std::unique_ptr<uint8_t[]> storage_;
};

class Memories {
 public:
  explicit Memories(const char* name) : name_(name) {}

  Memory& operator[](uint64_t call);
  void erase(uint64_t call) { items_.erase(call); }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }

 private:
  const char* name_;
  std::map<uint64_t, Memory> items_;
};

// Objects, by the number of the call that made them. Devices count from 1.
template <typename Handle>
using Table = std::map<uint64_t, Handle>;
extern Table<ur_device_handle_t> device;
extern Table<std::vector<ur_device_handle_t>> sub_devices;
extern Table<ur_context_handle_t> context;
extern Table<ur_queue_handle_t> queue;
extern Table<ur_event_handle_t> event;
extern Table<ur_program_handle_t> program;
extern Table<ur_kernel_handle_t> kernel;
extern Table<ur_sampler_handle_t> sampler;
extern Table<ur_usm_pool_handle_t> usm_pool;
extern Table<ur_exp_command_buffer_handle_t> command_buffer;
extern Table<ur_exp_command_buffer_command_handle_t> command_buffer_command;
extern Table<ur_exp_command_buffer_sync_point_t> sync_point;
extern Memories usm;
extern Memories mem;
extern Memories host;

}  // namespace reproducer
