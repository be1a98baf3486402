// The rest of SYCL: buffers, kernel features, bundles, threads, devices, graphs and interop.
#include <sycl/backend/opencl.hpp>

#include <array>
#include <cassert>
#include <cmath>
#include <future>
#include <thread>

#include "tests/programs/sycl/common.hpp"

namespace urr::programs {

class Scale;
class Line;

// The type of a specialisation constant needs external linkage.
struct Coefficients {
  std::uint8_t slope;
  Word intercept;
};

namespace {

namespace oneapi = sycl::ext::oneapi::experimental;

using Buffer = sycl::buffer<Word>;

void scale(sycl::queue& queue, Buffer& buffer, Word factor) {
  queue.submit([&](sycl::handler& handler) {
    const sycl::accessor words(buffer, handler);
    handler.parallel_for<Scale>(buffer.size(), [=](sycl::id<1> i) { words[i] *= factor; });
  });
}

// Buffers

URR_CASE(buffer_writes_back, match) {
  sycl::queue queue;
  Words words = counting(1031);
  for (int round = 0; round < 2; ++round) {
    Buffer buffer(words.data(), words.size(), {sycl::property::buffer::use_host_ptr{}});
    scale(queue, buffer, 3);
  }
  expect_each(words, [](Word i) { return 9 * i; });
}

URR_CASE(buffer_with_final_data, match) {
  sycl::queue queue;
  const Words source = counting(count);
  Words result(count);
  {
    Buffer buffer(source.begin(), source.end());
    buffer.set_final_data(result.data());
    scale(queue, buffer, 3);
  }
  expect_each(result, [](Word i) { return 3 * i; });
}

URR_CASE(host_accessors, match) {
  sycl::queue queue;
  Words storage(count);
  for (Buffer buffer : {Buffer(count), Buffer(storage)}) {
    std::ranges::fill(sycl::host_accessor(buffer, sycl::write_only, sycl::no_init), 1);
    scale(queue, buffer, 2);
    expect_all(sycl::host_accessor(buffer, sycl::read_only), 2);
    scale(queue, buffer, 2);
    {
      const sycl::host_accessor part(buffer, sycl::range(8), sycl::id(16));
      part[0] = 1;
      // This kernel has to wait until the accessor is gone.
      scale(queue, buffer, 2);
      part[1] += 1;
    }
    expect_each(sycl::host_accessor(buffer), [](Word i) { return i == 16 ? 2 : i == 17 ? 10 : 8; });
  }
}

URR_CASE(host_task_with_accessor, match) {
  sycl::queue queue;
  Words words = counting(count);
  {
    Buffer buffer(words);
    scale(queue, buffer, 2);
    queue.submit([&](sycl::handler& handler) {
      const sycl::accessor all(buffer, handler, sycl::read_write_host_task);
      handler.host_task([=] { std::reverse(all.begin(), all.end()); });
    });
    scale(queue, buffer, 2);
  }
  expect_each(words, [](Word i) { return 4 * (count - 1 - i); });
}

URR_CASE(sub_buffers, match) {
  sycl::queue queue;
  Words words(4 * count, 1);
  {
    Buffer whole(words);
    Buffer second(whole, sycl::id(count), sycl::range(count));
    Buffer tail(whole, sycl::id(2 * count), sycl::range(2 * count));
    scale(queue, second, 2);
    scale(queue, tail, 3);
    scale(queue, whole, 5);
    expect_all(sycl::host_accessor(second, sycl::read_only), 10);
  }
  expect_each(words, [](Word i) { return i < count ? 5 : i < 2 * count ? 10 : 15; });
}

URR_CASE(ranged_accessor_copies, match) {
  sycl::queue queue;
  Buffer first(count);
  Buffer second(count);
  auto from = first.reinterpret<Word, 2>({16, 16});
  auto to = second.reinterpret<Word, 2>({8, 32});
  const sycl::range<2> box(3, 5);
  const Words source = counting(box.size(), 1);
  Words result(box.size());
  for (Buffer* buffer : {&first, &second}) {
    queue.submit([&](sycl::handler& h) { h.fill(sycl::accessor(*buffer, h), Word{1000}); });
  }
  queue.submit([&](sycl::handler& h) {
    h.copy(source.data(), sycl::accessor(from, h, box, sycl::id<2>(2, 7)));
  });
  scale(queue, first, 2);
  queue.submit([&](sycl::handler& h) {
    h.copy(sycl::accessor(from, h, box, sycl::id<2>(2, 7)),
           sycl::accessor(to, h, box, sycl::id<2>(4, 20)));
  });
  queue.submit([&](sycl::handler& h) {
    h.copy(sycl::accessor(to, h, box, sycl::id<2>(4, 20)), result.data());
  });
  queue.wait();
  expect_each(result, [](Word i) { return 2 * (i + 1); });
  expect_value(std::ranges::count(sycl::host_accessor(second), 1000), count - box.size());
}

URR_CASE(buffer_over_usm_memory, match) {
  sycl::queue queue;
  for (const alloc kind : {alloc::host, alloc::shared}) {
    const Usm data(queue, kind, 4096, 4096);
    std::ranges::fill(data, 1);
    multiply_add(queue, data, 1, 1).wait();
    {
      Buffer buffer(data.data(), data.size());
      scale(queue, buffer, 10);
      // The kernel writes the USM in place, so two recordings could catch it at different points.
      queue.wait();
    }
    multiply_add(queue, data, 2, 2).wait();
    expect_all(data, 42);
  }
}

URR_CASE(image_with_sampler, match) {
  sycl::queue queue;
  require_feature(queue.get_device().has(sycl::aspect::ext_intel_legacy_image), "images");
  std::vector<sycl::uint4> texels(8 * 8);
  for (Word i = 0; i < texels.size(); ++i) texels[i] = {i, 1, 2, 3};
  sycl::image<2> image(texels.data(), sycl::image_channel_order::rgba,
                       sycl::image_channel_type::unsigned_int32, sycl::range<2>(8, 8));
  sycl::sampler sampler(sycl::coordinate_normalization_mode::unnormalized,
                        sycl::addressing_mode::clamp_to_edge, sycl::filtering_mode::nearest);
  Buffer sums(8);
  queue.submit([&](sycl::handler& handler) {
    const auto in = image.get_access<sycl::uint4, sycl::access::mode::read>(handler);
    const sycl::accessor out(sums, handler, sycl::write_only, sycl::no_init);
    handler.parallel_for(8, [=](sycl::id<1> row) {
      const sycl::uint4 texel = in.read(sycl::int2(100, static_cast<int>(row)), sampler);
      out[row] = texel[0] + texel[3];
    });
  });
  expect_each(sycl::host_accessor(sums), [](Word i) { return 8 * i + 10; });
}

// What kernels do

URR_CASE(reductions, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::device, 1031);
  const Usm sum(queue, alloc::shared, 1);
  const Words source = counting(data.size());
  const Word* in = data.data();
  queue.copy(source.data(), data.data(), data.size());
  sum[0] = 5;
  queue.parallel_for(sycl::range(data.size()), sycl::reduction(sum.data(), sycl::plus<>()),
                     [=](sycl::id<1> i, auto& total) { total += in[i]; });
  Buffer peak(1);
  queue.submit([&](sycl::handler& handler) {
    const auto largest = sycl::reduction(peak, handler, sycl::maximum<>(),
                                         {sycl::property::reduction::initialize_to_identity{}});
    handler.parallel_for(sycl::nd_range<1>(1024, 64), largest, [=](auto item, auto& so_far) {
      so_far.combine(in[item.get_global_id(0)]);
    });
  });
  expect_value(sycl::host_accessor(peak)[0], 1023);
  expect_value(sum[0], 5 + 1031 * 1030 / 2);
}

URR_CASE(local_memory_and_atomics, match) {
  sycl::queue queue;
  Words bins(16);
  {
    Buffer buffer(bins);
    queue.submit([&](sycl::handler& handler) {
      using Counter =
          sycl::atomic_ref<Word, sycl::memory_order::relaxed, sycl::memory_scope::device>;
      const sycl::accessor total(buffer, handler);
      const sycl::local_accessor<Word> tile(16, handler);
      handler.parallel_for(sycl::nd_range<1>(count, 16), [=](sycl::nd_item<1> item) {
        const std::size_t lane = item.get_local_id(0);
        tile[lane] = lane;
        sycl::group_barrier(item.get_group());
        Counter(total[lane]) += tile[15 - lane];
      });
    });
  }
  expect_each(bins, [](Word i) { return 16 * (15 - i); });
}

URR_CASE(sub_groups, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::shared, count + 1);
  queue.parallel_for(sycl::nd_range<1>(count, 64), [out = data.data()](sycl::nd_item<1> item) {
    const sycl::sub_group group = item.get_sub_group();
    const Word i = item.get_global_id(0);
    out[i] = sycl::inclusive_scan_over_group(group, Word{1}, sycl::plus<>()) +
             sycl::permute_group_by_xor(group, i, 1);
    if (i == 0) out[count] = group.get_local_linear_range();
  });
  queue.wait();
  // The results depend on the size that the device chose.
  expect_each(data.first(count), [&](Word i) { return i % data[count] + 1 + (i ^ 1); });
}

URR_CASE(library_math_and_assert, match) {
  sycl::queue queue;
  const Usm<float> data(queue, alloc::shared);
  std::iota(data.begin(), data.end(), 1.0F);
  queue.parallel_for(count, [x = data.data()](sycl::id<1> i) {
    assert(x[i] > 0);
    x[i] = std::exp(std::log(x[i])) + sycl::sin(x[i]);
  });
  queue.wait();
  Words close;
  for (Word i = 1; i <= count; ++i) {
    close.push_back(std::abs(data[i - 1] - i - std::sin(static_cast<float>(i))) < 0.01F ? 1 : 0);
  }
  expect_all(close, 1);
}

URR_CASE(stream_and_printf, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::shared, 1);
  data[0] = 21;
  queue.submit([&](sycl::handler& handler) {
    sycl::stream out(256, 64, handler);
    handler.single_task([=, word = data.data()] {
      *word *= 2;
      out << "streamed " << *word << sycl::endl;
    });
  });
  queue.wait();
  queue.single_task([word = data.data()] { oneapi::printf("printed %u\n", ++*word); }).wait();
  expect_value(data[0], 43);
}

// Events

URR_CASE(event_profiling, match) {
  sycl::queue queue({sycl::property::queue::enable_profiling{}, sycl::property::queue::in_order{}});
  const Usm data(queue, alloc::device);
  Words result(count);
  queue.fill(data.data(), Word{21}, count);
  multiply_add(queue, data, 2, 0);
  // Asking for the end time waits for the command.
  const sycl::event copied = queue.copy(data.data(), result.data(), count);
  const auto end = copied.get_profiling_info<sycl::info::event_profiling::command_end>();
  expect(copied.get_profiling_info<sycl::info::event_profiling::command_start>() <= end);
  expect_all(result, 42);
}

URR_CASE(polling_events_and_queues, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::host);
  std::ranges::fill(data, 1);
  const sycl::event event = multiply_add(queue, data, 2, 0);
  while (event.get_info<sycl::info::event::command_execution_status>() !=
         sycl::info::event_command_status::complete) {
    std::this_thread::yield();
  }
  expect_all(data, 2);
  data[0] = 10;
  multiply_add(queue, data, 2, 0);
  while (!queue.ext_oneapi_empty()) std::this_thread::yield();
  expect_each(data, [](Word i) { return i == 0 ? 20 : 4; });
}

URR_CASE(barriers, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::device);
  queue.fill(data.data(), Word{1}, count);
  queue.ext_oneapi_submit_barrier();
  multiply_add(queue, data.first(100), 2, 0);
  multiply_add(queue, data.subspan(100), 3, 0);
  queue.ext_oneapi_submit_barrier();
  expect_each(download(queue, data), [](Word i) { return i < 100 ? 2 : 3; });
}

// Programs

constexpr sycl::specialization_id<Coefficients> coefficients(Coefficients{1, 1});

/// Takes the constants from the bundle if there is one, and from `slope` unless that is zero.
void expect_line(sycl::queue& queue, std::uint8_t slope,
                 const sycl::kernel_bundle<sycl::bundle_state::executable>* bundle = nullptr) {
  const Usm data(queue, alloc::device);
  queue.submit([&](sycl::handler& handler) {
    if (bundle != nullptr) {
      handler.use_kernel_bundle(*bundle);
    } else if (slope != 1) {
      handler.set_specialization_constant<coefficients>({slope, 1});
    }
    handler.parallel_for<Line>(count, [out = data.data()](sycl::item<1> i, sycl::kernel_handler h) {
      const Coefficients line = h.get_specialization_constant<coefficients>();
      out[i] = line.slope * i.get_linear_id() + line.intercept;
    });
  });
  expect_each(download(queue, data), [&](Word i) { return slope * i + 1; });
}

URR_CASE(specialisation_constants, match) {
  sycl::queue queue = in_order_queue();
  for (const std::uint8_t slope : {1, 3, 5, 3}) expect_line(queue, slope);
}

URR_CASE(bundle_compiled_and_linked, match) {
  sycl::queue queue = in_order_queue();
  auto source = sycl::get_kernel_bundle<sycl::bundle_state::input>(
      queue.get_context(), {sycl::get_kernel_id<Line>(), sycl::get_kernel_id<Scale>()});
  source.set_specialization_constant<coefficients>({7, 1});
  const auto linked = sycl::link(sycl::compile(source));
  const sycl::kernel line = linked.get_kernel<Line>();
  expect(line.get_info<sycl::info::kernel_device_specific::work_group_size>(queue.get_device()) >
         0);
  expect_line(queue, 7, &linked);
}

URR_CASE(several_images, match) {
  sycl::queue queue = in_order_queue();
  Words words(count, 21);
  Buffer buffer(words);
  scale(queue, buffer, 2);
  expect_line(queue, 1);
  do_ordinary_work(queue);
  expect_all(sycl::host_accessor(buffer), 42);
}

// Threads, contexts and devices

void work_in_threads(const std::vector<sycl::queue>& queues, alloc kind) {
  constexpr Word thread_count = 6;
  const Usm data(queues[0], kind, thread_count * count);
  // Intel's CPU driver may deadlock if two threads wait for out-of-order queues at once.
  std::mutex waiting;
  std::vector<std::future<Words>> results;
  results.reserve(thread_count);
  for (Word thread = 0; thread < thread_count; ++thread) {
    results.push_back(std::async(std::launch::async, [&, thread] {
      sycl::queue queue = queues[thread % queues.size()];
      const auto own = data.subspan(thread * count, count);
      sycl::event last = queue.fill(own.data(), Word{0}, count);
      for (int round = 0; round < 30; ++round) {
        // A kernel that changes nothing, beside a thread that does, would rightly be unchecked.
        last = multiply_add(queue, own, 1, thread + 1, {last});
        if (round % 10 != 9) continue;
        {
          const std::lock_guard lock(waiting);
          last.wait();
        }
        if (kind != alloc::device) std::ranges::for_each(own, [](Word& word) { ++word; });
      }
      const std::lock_guard lock(waiting);
      return download(queue, own);
    }));
  }
  for (Word thread = 0; thread < thread_count; ++thread) {
    expect_all(results[thread].get(), 30 * (thread + 1) + (kind != alloc::device ? 3 : 0));
  }
}

URR_CASE(threads_share_queues, match) {
  work_in_threads({sycl::queue(), in_order_queue()}, alloc::device);
}

URR_CASE(threads_share_an_allocation, match) {
  work_in_threads({sycl::queue(), in_order_queue()}, alloc::shared);
}

void take_turns(sycl::queue first, sycl::queue second) {
  Words words = counting(count);
  {
    Buffer buffer(words);
    scale(first, buffer, 2);
    scale(second, buffer, 3);
    scale(first, buffer, 5);
  }
  expect_each(words, [](Word i) { return 30 * i; });
  do_ordinary_work(second);
}

URR_CASE(buffer_moves_between_contexts, match) {
  const sycl::device device;
  take_turns({sycl::context(device), device}, {sycl::context(device), device});
}

URR_CASE(sub_devices, match) {
  const sycl::device device;
  require_feature(device.get_info<sycl::info::device::partition_max_sub_devices>() > 1,
                  "sub-devices");
  auto parts = device.create_sub_devices<sycl::info::partition_property::partition_equally>(1);
  parts.resize(2);
  const sycl::context context(parts);
  take_turns({context, parts[0]}, {context, parts[1]});
}

// Graphs

using Graph = oneapi::command_graph<>;

sycl::queue queue_for_graphs(sycl::aspect needed = sycl::aspect::ext_oneapi_limited_graph) {
  sycl::queue queue = in_order_queue();
  require_feature(queue.get_device().has(needed), "graphs, or their update");
  return queue;
}

URR_CASE(graph_runs_many_times, match) {
  sycl::queue queue = queue_for_graphs();
  const Usm data(queue, alloc::device);
  const Usm staging(queue, alloc::host);
  Graph graph(queue);
  graph.begin_recording(queue);
  queue.copy(staging.data(), data.data(), count);
  multiply_add(queue, data, 2, 0);
  multiply_add(queue, data, 1, 1);
  queue.copy(data.data(), staging.data(), count);
  graph.end_recording();
  const auto executable = graph.finalize();
  for (Word round = 0; round < 5; ++round) {
    std::ranges::fill(staging, round);
    queue.ext_oneapi_graph(executable);
    queue.ext_oneapi_graph(executable).wait();
    expect_all(staging, 4 * round + 3);
  }
}

URR_CASE(graph_with_a_host_task, match) {
  sycl::queue queue = queue_for_graphs();
  const Usm data(queue, alloc::shared);
  std::ranges::fill(data, 0);
  Graph graph(queue);
  graph.begin_recording(queue);
  multiply_add(queue, data, 1, 1);
  queue.submit([&](sycl::handler& handler) { handler.host_task([&] { data[0] += 10; }); });
  multiply_add(queue, data, 2, 0);
  graph.end_recording();
  const auto executable = graph.finalize();
  for (int round = 0; round < 2; ++round) queue.ext_oneapi_graph(executable).wait();
  expect_each(data, [](Word i) { return i == 0 ? 66 : 6; });
}

URR_CASE(graph_updated, match) {
  sycl::queue queue = queue_for_graphs(sycl::aspect::ext_oneapi_graph);
  const Usm first(queue, alloc::shared);
  const Usm second(queue, alloc::shared);
  std::ranges::fill(first, 1);
  std::ranges::fill(second, 2);
  const auto record = [&](std::span<Word> data, Word factor) {
    Graph graph(queue);
    graph.begin_recording(queue);
    multiply_add(queue, data, factor, 0);
    graph.end_recording();
    return graph;
  };
  auto executable = record(first, 5).finalize({oneapi::property::graph::updatable{}});
  queue.ext_oneapi_graph(executable).wait();
  executable.update(record(second, 21));
  queue.ext_oneapi_graph(executable).wait();
  expect_all(first, 5);
  expect_all(second, 42);
}

// Interoperation with OpenCL

constexpr sycl::backend opencl = sycl::backend::opencl;

sycl::queue queue_on_opencl() {
  sycl::queue queue = in_order_queue();
  require_feature(queue.get_backend() == opencl, "OpenCL");
  do_ordinary_work(queue);
  return queue;
}

URR_CASE(native_call_in_a_host_task, unreplayable) {
  sycl::queue queue = queue_on_opencl();
  Buffer buffer(count);
  cl_int status = CL_INVALID_VALUE;
  queue.submit([&](sycl::handler& handler) {
    const sycl::accessor words(buffer, handler, sycl::write_only, sycl::no_init);
    handler.host_task([=, &status](const sycl::interop_handle& interop) {
      cl_command_queue native = interop.get_native_queue<opencl>();
      const Word pattern = 21;
      status = clEnqueueFillBuffer(native, interop.get_native_mem<opencl>(words)[0], &pattern,
                                   sizeof pattern, 0, count * sizeof(Word), 0, nullptr, nullptr);
      clFinish(native);
    });
  });
  scale(queue, buffer, 2);
  expect_all(sycl::host_accessor(buffer), 42);
  expect(status == CL_SUCCESS);
}

URR_CASE(kernel_from_opencl_source, unreplayable) {
  sycl::queue queue = queue_on_opencl();
  const char* source = "kernel void answer(global uint* out) { out[get_global_id(0)] = 42; }";
  cl_context context = sycl::get_native<opencl>(queue.get_context());
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  expect(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr) == CL_SUCCESS);
  cl_kernel native = clCreateKernel(program, "answer", nullptr);
  const sycl::kernel kernel = sycl::make_kernel<opencl>(native, queue.get_context());
  const Usm data(queue, alloc::device);
  queue.submit([&](sycl::handler& handler) {
    handler.set_arg(0, data.data());
    handler.parallel_for(sycl::range<1>(count), kernel);
  });
  expect_all(download(queue, data), 42);
  clReleaseKernel(native);
  clReleaseProgram(program);
  clReleaseContext(context);
}

}  // namespace
}  // namespace urr::programs
