// Heat spreads over a plate from its hot top edge: a five-point stencil on two SYCL buffers.
//
//   stencil [RATE]   the share of the way to its neighbours' mean that a cell goes in a step;
//                    above 1 the scheme is unstable
#include <sycl/sycl.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

class Diffuse;

namespace {

constexpr std::size_t side = 128;
constexpr int steps = 50;

using Plate = std::vector<float>;

float relax(float rate, float cell, float north, float south, float west, float east) {
  return cell + rate * (0.25F * ((north + south) + (west + east)) - cell);
}

Plate diffuse_on_device(Plate plate, float rate) {
  sycl::queue queue;
  Plate scratch = plate;
  {
    sycl::buffer from(plate.data(), sycl::range(side, side));
    sycl::buffer to(scratch.data(), sycl::range(side, side));
    for (int step = 0; step < steps; ++step) {
      queue.submit([&](sycl::handler& handler) {
        const sycl::accessor in(from, handler, sycl::read_only);
        const sycl::accessor out(to, handler, sycl::write_only);
        handler.parallel_for<Diffuse>(sycl::range(side - 2, side - 2), [=](sycl::id<2> inner) {
          const std::size_t y = inner[0] + 1;
          const std::size_t x = inner[1] + 1;
          out[y][x] = relax(rate, in[y][x], in[y - 1][x], in[y + 1][x], in[y][x - 1], in[y][x + 1]);
        });
      });
      std::swap(from, to);
    }
  }  // The buffers write back as they go.
  return steps % 2 == 0 ? plate : scratch;
}

Plate diffuse_on_host(Plate plate, float rate) {
  Plate next = plate;
  for (int step = 0; step < steps; ++step) {
    for (std::size_t y = 1; y < side - 1; ++y) {
      for (std::size_t i = y * side + 1; i < (y + 1) * side - 1; ++i) {
        next[i] =
            relax(rate, plate[i], plate[i - side], plate[i + side], plate[i - 1], plate[i + 1]);
      }
    }
    plate.swap(next);
  }
  return plate;
}

}  // namespace

int main(int argc, char** argv) {
  const float rate = argc > 1 ? std::strtof(argv[1], nullptr) : 0.9F;
  Plate plate(side * side, 20.0F);
  std::fill_n(plate.begin(), side, 100.0F);

  const Plate result = diffuse_on_device(plate, rate);
  const bool correct = std::ranges::equal(result, diffuse_on_host(plate, rate),
                                          [](float a, float b) { return std::abs(a - b) < 1e-3F; });
  std::printf("stencil: %zu x %zu cells, %d steps, %.2f degrees four rows below the edge: %s\n",
              side, side, steps, result[4 * side + side / 2], correct ? "correct" : "WRONG");
  return correct ? 0 : 1;
}
