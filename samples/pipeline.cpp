// Smooths a signal chunk by chunk. One queue uploads, one computes and one downloads, so that
// the three overlap; events order them, and two slots of device memory take turns.
//
// With --omit-dependency, a kernel does not wait for the download of the slot that it overwrites.
// That race seldom changes the result, and "urr check" finds it all the same.
#include <sycl/sycl.hpp>

#include <array>
#include <cstdio>
#include <string_view>
#include <vector>

class Smooth;
class Amplify;

namespace {

constexpr std::size_t chunk_size = 1 << 15;
constexpr std::size_t chunk_count = 12;

struct Slot {
  int* in = nullptr;
  int* out = nullptr;
  /// After these, `in` and `out` are free for the next chunk.
  sycl::event smoothed;
  sycl::event downloaded;
};

int smooth(const int* chunk, std::size_t i) {
  const int before = chunk[i == 0 ? i : i - 1];
  const int after = chunk[i == chunk_size - 1 ? i : i + 1];
  return (before + 2 * chunk[i] + after) / 4;
}

int amplify(int sample) {
  return sycl::min(3 * sample, 2000);
}

std::vector<int> process(const std::vector<int>& signal, bool omits_dependency) {
  const sycl::property::queue::in_order in_order;
  sycl::queue upload(in_order);
  sycl::queue compute(upload.get_context(), upload.get_device(), in_order);
  sycl::queue download(upload.get_context(), upload.get_device(), in_order);

  std::array<Slot, 2> slots;
  for (Slot& slot : slots) {
    slot.in = sycl::malloc_device<int>(chunk_size, compute);
    slot.out = sycl::malloc_device<int>(chunk_size, compute);
  }

  std::vector<int> result(signal.size());
  for (std::size_t chunk = 0; chunk < chunk_count; ++chunk) {
    Slot& slot = slots[chunk % slots.size()];
    int* in = slot.in;
    int* out = slot.out;
    const std::size_t first = chunk * chunk_size;
    const sycl::event uploaded = upload.copy(&signal[first], in, chunk_size, slot.smoothed);
    std::vector<sycl::event> ready{uploaded};
    if (!omits_dependency) ready.push_back(slot.downloaded);
    slot.smoothed = compute.parallel_for<Smooth>(chunk_size, ready,
                                                 [=](sycl::id<1> i) { out[i] = smooth(in, i); });
    const sycl::event amplified =
        compute.parallel_for<Amplify>(chunk_size, [=](sycl::id<1> i) { out[i] = amplify(out[i]); });
    slot.downloaded = download.copy(out, &result[first], chunk_size, amplified);
  }
  download.wait_and_throw();

  for (const Slot& slot : slots) {
    sycl::free(slot.in, compute);
    sycl::free(slot.out, compute);
  }
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  const bool omits_dependency = argc == 2 && std::string_view(argv[1]) == "--omit-dependency";
  if (argc != 1 && !omits_dependency) {
    std::fprintf(stderr, "usage: %s [--omit-dependency]\n", argv[0]);
    return 2;
  }

  std::vector<int> signal(chunk_count * chunk_size);
  for (std::size_t i = 0; i < signal.size(); ++i) signal[i] = static_cast<int>(i * i % 1009);

  const std::vector<int> result = process(signal, omits_dependency);
  bool correct = true;
  long long sum = 0;
  for (std::size_t i = 0; i < signal.size(); ++i) {
    const std::size_t place = i % chunk_size;
    correct &= result[i] == amplify(smooth(&signal[i - place], place));
    sum += result[i];
  }
  std::printf("pipeline: %zu chunks of %zu samples on 3 queues, sum %lld: %s\n", chunk_count,
              chunk_size, sum, correct ? "correct" : "WRONG");
  return correct ? 0 : 1;
}
