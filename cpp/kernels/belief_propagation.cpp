#include "kernels/belief_propagation.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "kernels/marginals_jobs.h"
#include "kernels/scratch.h"

namespace pgm {
namespace {

// Messages and beliefs are odds, foreground over background, which spares a logarithm on every edge.
constexpr double kSure = 1e100;
constexpr double kFloor = 1e-12;  // of a block's sum: keeps contradicting certainties from giving 0 / 0

[[noreturn]] void refuse(int i, int j) {
  throw std::invalid_argument(
      "solver 'lbp' needs a symmetric pairwise matrix with sorted indices, but nodes " + std::to_string(i) +
      " and " + std::to_string(j) + " break that");
}

// For each entry (i, j), the entry (j, i).
const int32_t* reverse_entries(const Graph& graph, Scratch& scratch) {
  struct Arrival {
    int32_t from, entry;
  };
  int32_t *reverse = scratch.take<int32_t>(graph.entries()), *place = scratch.take<int32_t>(graph.nodes);
  Arrival* arrivals = scratch.take<Arrival>(graph.entries());
  std::copy_n(graph.row_start, graph.nodes, place);
  for (int i = 0; i < graph.nodes; ++i) {
    for (int e = graph.row_start[i]; e < graph.row_start[i + 1]; ++e) {
      const int j = graph.neighbour[e];
      if (place[j] == graph.row_start[j + 1]) refuse(i, j);
      arrivals[place[j]++] = {i, e};
    }
  }
  std::fill_n(place, graph.nodes, -1);
  for (int j = 0; j < graph.nodes; ++j) {
    const int begin = graph.row_start[j], end = graph.row_start[j + 1];
    for (int e = begin; e < end; ++e) {
      if (place[graph.neighbour[e]] >= begin) refuse(j, graph.neighbour[e]);
      place[graph.neighbour[e]] = e;
    }
    for (const auto [from, entry] : std::span(arrivals + begin, arrivals + end)) {
      if (place[from] < begin) refuse(from, j);
      reverse[entry] = place[from];
    }
  }
  return reverse;
}

bool transposes(Block<float> a, Block<float> b) {
  const float gap =
      std::abs(a.ff - b.ff) + std::abs(a.fb - b.bf) + std::abs(a.bf - b.fb) + std::abs(a.bb - b.bb);
  return gap <= 1e-4f * (a.ff + a.fb + a.bf + a.bb);
}

Block<double> potential(Block<float> block) {
  const double total = double(block.ff) + block.fb + block.bf + block.bb;
  // A shortfall of mere rounding is not shared out, as it would swamp a very small probability.
  const double share = total < 1 - 1e-6 ? (1 - total) / 4 : kFloor * total;
  return {block.ff + share, block.fb + share, block.bf + share, block.bb + share};
}

// The product of a node's own odds and its messages, however many, limited to about [1 / kSure, kSure].
double belief(double odds, const double* message, const double* end) {
  int overflows = 0;
  for (; message < end; ++message) {
    odds *= *message;
    if (odds > kSure) odds /= kSure, ++overflows;
    if (odds < 1 / kSure) odds *= kSure, --overflows;
  }
  return overflows ? std::clamp(odds * std::pow(kSure, overflows), 1 / kSure, kSure) : odds;
}

}  // namespace

void belief_propagation(const MarginalProblem& problem, const SolverOptions& options) {
  const auto [nodes, row_start, neighbour] = problem.graph;
  Scratch scratch;
  const int32_t* reverse = reverse_entries(problem.graph, scratch);
  double *own = scratch.take<double>(nodes), *incoming = scratch.take<double>(problem.graph.entries());
  Block<double>* psi = scratch.take<Block<double>>(problem.graph.entries());
  for (int i = 0; i < nodes; ++i) {
    const double unary = problem.unary[i];
    own[i] = std::clamp(std::pow(unary / (1 - unary), double(options.unary_weight)), 1 / kSure, kSure);
    for (int e = row_start[i]; e < row_start[i + 1]; ++e) {
      if (!transposes(problem.block(e), problem.block(reverse[e]))) refuse(i, neighbour[e]);
      psi[e] = potential(neighbour[e] == i ? Block<float>{} : problem.block(e));
      incoming[e] = 1;
    }
  }
  const auto odds_of = [&](int i) {
    if (const float clamp = clamp_of(problem, i)) return clamp > 0 ? kSure : 1 / kSure;
    return belief(own[i], incoming + problem.graph.row_start[i], incoming + problem.graph.row_start[i + 1]);
  };
  bool moving = true;
  for (int step = 0; step < options.max_steps && moving; ++step) {
    moving = false;
    for (int visit = 0; visit < nodes; ++visit) {
      const int i = step % 2 ? nodes - 1 - visit : visit;
      const double odds = odds_of(i);
      for (int e = row_start[i]; e < row_start[i + 1]; ++e) {
        // Dividing out what the neighbour sent leaves odds : incoming[e].
        const double sent =
            (psi[e].ff * odds + psi[e].bf * incoming[e]) / (psi[e].fb * odds + psi[e].bb * incoming[e]);
        double& message = incoming[reverse[e]];
        moving |= std::abs(sent - message) >= options.tol * (1 + sent) * (1 + message);
        message = sent;
      }
    }
  }
  for (int i = 0; i < nodes; ++i) problem.probability[i] = 1 / (1 + 1 / odds_of(i));
}

}  // namespace pgm
