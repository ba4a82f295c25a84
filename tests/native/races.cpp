// For ThreadSanitizer: drives the thread pool, and every kernel on both the pool and the emulated GPU, where
// a missing barrier is a data race. The two devices must also agree.
#include <atomic>
#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/pool.h"
#include "kernels/fuse.h"
#include "kernels/marginals.h"
#include "kernels/pairwise.h"

namespace {

using namespace pgm;
using Floats = std::vector<float>;

void expect(bool holds, const char* what) {
  if (!holds) std::fprintf(stderr, "failed: %s\n", what), std::exit(1);
}

Floats uniform(size_t count) {
  std::mt19937 generator(count);
  Floats values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(0.1f, 0.9f)(generator);
  return values;
}

void use_pool() {
  for (int round = 0; round < 200; ++round) {
    std::vector<int> visits(16);
    parallel_for(4, 4, [&](int64_t outer) {
      parallel_for(4, 2, [&](int64_t inner) { ++visits[4 * outer + inner]; });
    });
    expect(visits == std::vector<int>(16, 1), "each index runs once");
    bool rethrown = false;
    try {
      parallel_for(8, 3, [](int64_t index) {
        if (index % 2) throw std::runtime_error("odd");
      });
    } catch (const std::runtime_error&) {
      rethrown = true;
    }
    expect(rethrown, "an exception reaches the caller");
  }
}

// A ladder, through every graph kernel.
Floats use_graph_kernels(int nodes, const Target& target) {
  const Floats means = uniform(2 * nodes), unary = uniform(nodes);
  Floats covariances, results(nodes * 9), marginal(2 * nodes);
  std::vector<int64_t> edges;
  for (int i = 0; i < nodes; ++i) {
    covariances.insert(covariances.end(), {unary[i], 0, 0, 1});
    edges.insert(edges.end(), {i, (i + 1) % nodes, i, (i + 2) % nodes});
  }
  const GaussianArrays<float> all{nodes, 2, means.data(), covariances.data(), ""};
  gaussian_kl(all, {9, 2, means.data(), covariances.data(), ""}, true, results.data(), target);

  Floats values(16 * nodes);
  std::vector<int32_t> row_start(2 * nodes + 1), columns(16 * nodes);
  const int32_t used = pairwise_matrix(
      all, {2 * nodes, edges.data(), -1, 4, true, row_start.data(), columns.data(), values.data()}, target);
  for (const Solver solver : {Solver::power, Solver::sgm}) {
    marginals(SparseMatrix<int32_t>{used, values.data(), columns.data(), row_start.data()},
              {nodes, 1, unary.data(), marginal.data()}, {solver, 1, 4, 0}, target);
    results.insert(results.end(), marginal.begin(), marginal.end());
  }
  return results;
}

Floats use_fuse(int side, const Target& target) {
  constexpr int kBatch = 2, kOut = 260;
  const Floats logits = uniform(kBatch * side * side), classes = uniform(2 * kBatch);
  Floats map(kBatch * kOut * kOut), gradients(logits.size() + classes.size());
  const FuseInput<float> input{kBatch, {side, kOut}, {side, kOut}, logits.data(), classes.data()};
  fuse(input, map.data(), target);
  fuse_backward(input, {map.data(), gradients.data(), gradients.data() + logits.size()}, target);
  return gradients;
}

void compare_devices(Floats (*use)(int, const Target&), int size, const char* what) {
  const Floats cpu = use(size, {{}, 3}), gpu = use(size, {Stream{0, nullptr}});
  for (size_t i = 0; i < cpu.size(); ++i)
    expect(std::abs(cpu[i] - gpu[i]) <= 1e-4f * (1 + std::abs(cpu[i])), what);
}

}  // namespace

int main() {
  {
    const std::jthread second_caller(use_pool);
    use_pool();
  }
  compare_devices(use_graph_kernels, 50, "graph kernels in one block");
  compare_devices(use_graph_kernels, 17000, "graph kernels on a grid");
  compare_devices(use_fuse, 260, "fuse");
  compare_devices(use_fuse, 40, "fuse with a resize");
  std::puts("no races, and the devices agree");
}
