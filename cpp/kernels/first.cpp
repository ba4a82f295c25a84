// Plain loops behind the kernel interface.
#include <algorithm>
#include <stdexcept>
#include <string>

#include "kernels/marginals.h"
#include "kernels/pairwise.h"
#include "kernels/scratch.h"
#include "maths/gaussian_kl.h"

namespace pgm {

constexpr RecordLayout<3> kColour;

void prepare_gaussians(std::span<const Gaussian> gaussians, PreparedGaussian* prepared) {
  for (size_t i = 0; i < gaussians.size(); ++i) {
    double work[9];
    if (prepare_gaussian(kColour, gaussians[i].mean, gaussians[i].covariance[0], work, prepared[i].record) !=
        GaussianFault::none)
      throw std::invalid_argument("covariance " + std::to_string(i) + " is not positive definite");
  }
}

void gaussian_kl(std::span<const PreparedGaussian> a, std::span<const PreparedGaussian> b, float* out,
                 Device device, int) {
  require_device(device);
  for (const auto& row : a)
    for (const auto& column : b) *out++ = record_kl<false>(kColour, row.record, column.record);
}

void pair_kl(const PreparedGaussian* gaussians, std::span<const IndexPair> pairs, float* out) {
  for (const auto [i, j] : pairs) *out++ = pair_kl(kColour, gaussians->record, i, j);
}

void choose_neighbours(std::span<const NeighbourProblem> problems, Device device, int) {
  require_device(device);
  using Key = std::pair<float, int>;
  for (const auto& p : problems) {
    const auto [nodes, start, neighbour] = p.graph;
    std::vector<Key> cutoff(nodes, {-1, 0}), keys;
    for (int i = 0; i < nodes; ++i) {
      keys.clear();
      for (int e = start[i]; e < start[i + 1]; ++e)
        keys.emplace_back(p.divergence[e] = pair_kl(kColour, p.gaussians->record, i, neighbour[e]),
                          neighbour[e]);
      std::sort(keys.begin(), keys.end());
      if (const int count = std::min<int>(p.neighbours, keys.size())) cutoff[i] = keys[count - 1];
    }
    for (int i = 0; i < nodes; ++i)
      for (int e = start[i]; e < start[i + 1]; ++e)
        p.kept[e] = Key(p.divergence[e], neighbour[e]) <= cutoff[i] ||
                    Key(p.divergence[e], i) <= cutoff[neighbour[e]];
  }
}

void pairwise_weights(std::span<const WeightProblem> problems, Device device, int) {
  require_device(device);
  for (const auto& p : problems)
    for (int i = 0; i < p.graph.nodes; ++i)
      for (int e = p.graph.row_start[i]; e < p.graph.row_start[i + 1]; ++e) {
        const float bandwidth = p.bandwidth[p.labels ? p.labels[i] + p.labels[p.graph.neighbour[e]] : 0];
        const float w = std::exp(-p.divergence[e] / std::max(bandwidth, 1e-30f));
        p.same[e] = p.kept[e] * w / 2;
        if (p.differ) p.differ[e] = p.kept[e] * (1 - w) / 2;
      }
}

Solver solver_named(std::string_view name) {
  if (name == "pgm") return Solver::pgm;
  if (name == "power") return Solver::power;
  throw std::invalid_argument("solver must be pgm or power, got " + std::string(name));
}

void marginals(std::span<const MarginalProblem> problems, const SolverOptions& options, Device device, int) {
  require_device(device);
  if (options.solver > Solver::power) throw std::invalid_argument("solver must be pgm or power");
  for (const auto& problem : problems) {
    const auto [nodes, start, neighbour] = problem.graph;
    Scratch scratch;
    float *p = problem.probability, *next = scratch.take<float>(nodes);
    for (int i = 0; i < nodes; ++i)
      if (problem.clamp && problem.clamp[i]) p[i] = problem.clamp[i] > 0;
    for (int step = 0; step < options.max_steps; ++step) {
      float moved = 0;
      for (int i = 0; i < nodes; ++i) {
        const float u = problem.unary[i], weight = options.unary_weight * options.unary_weight;
        float f = weight * u * u * p[i], b = weight * (1 - u) * (1 - u) * (1 - p[i]);
        for (int e = start[i]; e < start[i + 1]; ++e) {
          const float other = p[neighbour[e]], differ = problem.differ ? problem.differ[e] : 0;
          f += problem.same[e] * other + differ * (1 - other);
          b += problem.same[e] * (1 - other) + differ * other;
        }
        if (options.solver == Solver::pgm) f *= p[i], b *= 1 - p[i];
        next[i] = problem.clamp && problem.clamp[i] ? p[i] : f + b > 0 ? f / (f + b) : u;
        if (next[i] < 1e-12f) next[i] = 0;
        moved = std::max(moved, std::abs(next[i] - p[i]));
      }
      std::copy_n(next, nodes, p);
      if (moved < options.tol) break;
    }
  }
}

}  // namespace pgm
