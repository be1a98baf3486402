// Kernels with properties that only SYCL can state. Only the device code is built.
#include <sycl/sycl.hpp>

namespace oneapi = sycl::ext::oneapi::experimental;

oneapi::device_global<int[4], decltype(oneapi::properties{oneapi::device_image_scope})> table;

/// Writes its work-group's size, X first.
template <class Properties>
struct WriteLocalSize {
  int* out;

  void operator()(sycl::nd_item<3> item) const {
    for (int i = 0; i < 3; ++i) out[i] = static_cast<int>(item.get_local_range(2 - i));
  }
  auto get(oneapi::properties_tag /*tag*/) const { return Properties{}; }
};

template <class Name, class... Properties>
void add(sycl::queue& queue, int* out, Properties... properties) {
  using Kernel = WriteLocalSize<decltype(oneapi::properties{properties...})>;
  queue.parallel_for<Name>(sycl::nd_range<3>({8, 4, 2}, {8, 4, 2}), Kernel{out});
}

class Plain;
class Required;
class Maximum;
class AddToTable;

void instantiate(sycl::queue& queue, int* out) {
  add<Plain>(queue, out);
  add<Required>(queue, out, oneapi::work_group_size<8, 4, 2>);
  add<Maximum>(queue, out, oneapi::max_work_group_size<8, 4, 2>,
               oneapi::max_linear_work_group_size<64>);
  queue.single_task<AddToTable>([=] { *out = table[1] += table[2]; });
}
