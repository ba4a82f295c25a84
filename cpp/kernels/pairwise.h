// Pairwise assignment probabilities (Eq. 9-14, 18), as weights aligned with a graph's CSR entries.
#pragma once

#include <span>

#include "core/graph.h"
#include "kernels/gaussian_kl.h"

namespace pgm {

// Once for each graph. An edge is kept, at both its entries, if either end has it among its `neighbours`
// smallest divergences; ties go to the lower node index.
struct NeighbourProblem {
  Graph graph;
  const PreparedGaussian* gaussians = nullptr;  // for each node
  int neighbours = 4;
  float* divergence = nullptr;  // out, for each entry, kept or not: Eq. 10
  uint8_t* kept = nullptr;      // out, for each entry: 0 or 1
};

// Once for each round. With w = exp(-divergence / bandwidth), a kept edge has same = w / 2 and
// differ = (1 - w) / 2, so that its four probabilities sum to one (Eq. 14). A dropped edge has zeros.
struct WeightProblem {
  Graph graph;
  const float* divergence = nullptr;
  const uint8_t* kept = nullptr;
  float bandwidth[3] = {1, 1, 1};   // by the number of foreground ends: BB, BF, FF. Zero is allowed.
  const uint8_t* labels = nullptr;  // for each node, 1 foreground or 0; null uses bandwidth[0] throughout
  float* same = nullptr;            // out, for each entry
  float* differ = nullptr;          // out, for each entry; null for no repulsion
};

void choose_neighbours(std::span<const NeighbourProblem> problems, Device device = Device::cpu,
                       int threads = 1);
void pairwise_weights(std::span<const WeightProblem> problems, Device device = Device::cpu, int threads = 1);

// The paper's 2n x 2n matrix P (Eq. 15) from a list of edges, with all arrays on the target.
struct PairwiseMatrix {
  int32_t edge_count;
  const int64_t* edges;  // (edge_count, 2); repeats, in either order, and loops are ignored
  float bandwidth;       // negative for Eq. 13's median over all pairs, of which at most 3,001 are sampled
  int neighbours;
  bool repulsion;
  int32_t* row_start;  // out: 2n + 1
  int32_t* columns;    // out: room for 8 values an edge, or 4 without repulsion
  float* values;       // out: the same room
};

inline constexpr int kMaxEdges = (1 << 28) - 1;

// Returns the number of values written.
template <class T>
int32_t pairwise_matrix(const GaussianArrays<T>& gaussians, const PairwiseMatrix& matrix,
                        const Target& target);

}  // namespace pgm
