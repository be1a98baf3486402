// Kernels for the analysis to read. Only the device code is built, and nothing here runs.
#include <sycl/sycl.hpp>

#include <cstdint>
#include <cstring>

namespace {

namespace oneapi = sycl::ext::oneapi::experimental;

template <typename T>
using GlobalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device>;

struct Views {
  int count;
  const int* in;
  int* out;
};

struct Columns {
  const int* in[4];
};

struct Pair {
  Views views[2];
};

struct Node {
  Node* next;
  int value;
};

struct [[gnu::packed]] PackedNode {
  unsigned char tag;
  PackedNode* next;
};

[[gnu::noinline]] void add_one(const int* in, int* out) {
  *out = *in + 1;
}
[[gnu::noinline]] int* second(const Views& views) {
  return views.out + 1;
}
[[gnu::noinline]] int* first_row(int** table) {
  return table[0];
}

}  // namespace

// The name is the device library's.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)
extern "C" SYCL_EXTERNAL float __devicelib_erff(float);
SYCL_EXTERNAL void in_another_module();

oneapi::device_global<int*> global_pointer;
oneapi::device_global<int, decltype(oneapi::properties{oneapi::device_image_scope})> global_number;

void on_arguments(sycl::queue& queue, const int* in, int* out, float* reals, Views views,
                  Columns columns) {
  const sycl::nd_range<1> groups(64, 16);
  queue.parallel_for<class Copy>(1031, [=](sycl::id<1> i) { out[i] = in[i]; });
  queue.single_task<class Struct>([=] { views.out[views.count] = *views.in; });
  queue.single_task<class Indexed>([=] { *out = *columns.in[*in]; });
  queue.single_task<class Nested>(
      [pair = Pair{{views, views}}] { *pair.views[1].out = pair.views[0].count + 1; });
  queue.single_task<class Gather>([=] { out[in[0]] = in[in[1]]; });
  queue.single_task<class Call>([=] { add_one(in, out); });
  queue.single_task<class Returned>([=] { *second(views) = *views.in; });
  queue.single_task<class AtomicLoad>([=] { *reals = GlobalAtomic<int>(*out).load(); });
  queue.single_task<class AtomicAdd>([=] { GlobalAtomic<int>(*out) += *in; });
  queue.single_task<class Print>([=] { oneapi::printf("%d\n", *in); });
  queue.single_task<class Frexp>([=] {
    const auto exponent = sycl::address_space_cast<sycl::access::address_space::global_space,
                                                   sycl::access::decorated::no>(out);
    *reals = sycl::frexp(static_cast<float>(*in), exponent) + __devicelib_erff(*reals);
  });
  queue.single_task<class Memcpy>([=] { std::memcpy(out, in, views.count); });
  queue.single_task<class Number>([=] { global_number = *in; });
  queue.parallel_for<class Sum>(groups, sycl::reduction(out, sycl::plus<>()),
                                [=](auto item, auto& sum) { sum += in[item.get_global_id(0)]; });
  queue.parallel_for<class Sized>(
      sycl::nd_range<3>({2, 4, 8}, {2, 4, 8}),
      [=](sycl::nd_item<3>)
          [[sycl::reqd_work_group_size(2, 4, 8), sycl::reqd_sub_group_size(8)]] { *out = 1; });
}

void on_accessors(sycl::handler& handler, sycl::buffer<int>& from, sycl::buffer<int>& to) {
  const sycl::accessor in(from, handler, sycl::range(8), sycl::id(4), sycl::read_only);
  const sycl::accessor out(to, handler, sycl::write_only);
  const sycl::local_accessor<int> tile(16, handler);
  sycl::stream stream(256, 64, handler);
  handler.parallel_for<class Accessors>(8, [=](sycl::id<1> i) { out[i] = in[i]; });
  handler.parallel_for<class Tile>(sycl::nd_range<1>(16, 16), [=](sycl::nd_item<1> item) {
    constexpr auto yes = sycl::access::decorated::yes;
    item.wait_for(
        item.async_work_group_copy(tile.get_multi_ptr<yes>(), in.get_multi_ptr<yes>(), 8));
    item.wait_for(
        item.async_work_group_copy(out.get_multi_ptr<yes>(), tile.get_multi_ptr<yes>(), 8));
  });
  handler.single_task<class Stream>([=] { stream << "first: " << in[0] << sycl::endl; });
}

void on_memory(sycl::queue& queue, Node* list, PackedNode* packed, int** table,
               std::uintptr_t* addresses, std::uintptr_t address, int* out) {
  queue.single_task<class Walk>([=] {
    for (const Node* node = list; node != nullptr; node = node->next) *out += node->value;
  });
  queue.single_task<class Packed>([=] { *out = packed->next->tag; });
  queue.single_task<class Table>([=] { *table[1] = 1; });
  queue.single_task<class TableInCall>([=] { *first_row(table) = 1; });
  queue.single_task<class Global>([=] { *global_pointer.get() = 1; });
  queue.single_task<class Address>([=] { *reinterpret_cast<int*>(*addresses) = 1; });
  queue.single_task<class Integer>([=] { *reinterpret_cast<int*>(address) = 1; });
  queue.single_task<class Imported>([=] { in_another_module(); });
  queue.single_task<class Publish>([=] { *table = out; });
  queue.single_task<class Compare>([=] { *out = table[0] == table[1]; });
}

struct Particle {
  float position[3];
  int id;
  double mass;
};

void on_numbers(sycl::queue& queue, float* reals, double* doubles, sycl::half* halves,
                Particle* particles, sycl::float4* vectors, char* raw) {
  const auto each = [&]<typename Name>(Name*, auto body) {
    queue.parallel_for<Name>(sycl::nd_range<1>(64, 16),
                             [=](sycl::nd_item<1> item) { body(item.get_global_id(0)); });
  };
  each(static_cast<class Narrow*>(nullptr), [=](std::size_t i) { halves[i] = doubles[i] * 2; });
  each(static_cast<class Quads*>(nullptr), [=](std::size_t i) { vectors[i] *= 2; });
  each(static_cast<class Fields*>(nullptr), [=](std::size_t i) {
    particles[i].mass *= 2;
    particles[i].id += 1;
  });
  each(static_cast<class Records*>(nullptr),
       [=](std::size_t i) { particles[i] = particles[i + 64]; });
  each(static_cast<class Advance*>(nullptr), [=](std::size_t i) {
    for (Particle* at = particles; at->id != 0; ++at) at->mass += static_cast<double>(i);
  });
  each(static_cast<class Punned*>(nullptr),
       [=](std::size_t i) { reinterpret_cast<float*>(raw)[i] += 1; });
  each(static_cast<class Arena*>(nullptr), [=](std::size_t i) {
    reinterpret_cast<float*>(raw)[i] += 1;
    reinterpret_cast<int*>(raw)[i + 64] += 1;
  });
  each(static_cast<class Pixels*>(nullptr), [=](std::size_t i) {
    const auto shade = static_cast<char>(reals[i]);
    raw[i] = shade;
  });
  each(static_cast<class Shift*>(nullptr), [=](std::size_t i) { raw[i] = raw[i + 64]; });
  each(static_cast<class FloatSum*>(nullptr),
       [=](std::size_t i) { GlobalAtomic<float>(*reals) += static_cast<float>(i); });
}

// Each of these writes a part of `out`, in a way that programs have of splitting an allocation.
void on_parts(sycl::queue& queue, int* out, const int* in, int first, int count) {
  using Group = sycl::nd_item<1>;
  const sycl::nd_range<1> groups(64, 16);
  queue.parallel_for<class Shifted>(count, [out, first](sycl::id<1> i) { out[first + i] = 1; });
  queue.parallel_for<class Guarded>(groups, [out, first, count](Group item) {
    const int i = item.get_group(0) * item.get_local_range(0) + item.get_local_id(0);
    if (i < count) out[first + i] = 1;
  });
  queue.parallel_for<class Striding>(groups, [out, first, count](Group item) {
    const int step = item.get_global_range(0);
    for (int i = first + item.get_global_id(0); i < first + count; i += step) out[i] = 1;
  });
  queue.single_task<class Downward>([out, first, count] {
    for (int i = count - 1; i >= 0; --i) out[first + i] = i;
  });
  queue.parallel_for<class Window>(groups, [out, first, count](Group item) {
    const int i = item.get_global_id(0);
    if (i >= first && i < first + count) out[i] = 1;
  });
  queue.parallel_for<class Parity>(groups, [out, first](Group item) {
    const int i = item.get_global_id(0);
    if (i % 2 == first) out[i] = 1;
  });
  queue.parallel_for<class Tiles>(groups, [out, first, count](Group item) {
    const int i = item.get_global_id(0);
    out[i / count * 100 + first + i % count] = 1;
  });
  queue.parallel_for<class Scatter>(
      groups, [out, first, in](Group item) { out[in[first + item.get_global_id(0)]] = 1; });
  queue.parallel_for<class Masked>(groups, [out, first, in](Group item) {
    const int i = first + item.get_global_id(0);
    if (in[i] != 0) out[i] = 1;
  });
  queue.single_task<class Spin>([out] {
    while (GlobalAtomic<int>(*out).load() == 0) {
    }
  });
}
