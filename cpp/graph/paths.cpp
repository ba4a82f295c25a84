#include "graph/paths.h"

#include <algorithm>

namespace pgm {

// Nodes are numbered roughly row by row, so a few sweeps down and up settle them, sooner than a heap would.
std::vector<float> path_lengths(const Graph& graph, std::span<const float> distance,
                                const std::vector<int>& seeds, float limit) {
  std::vector<float> length(graph.nodes, limit);
  std::vector<float> passed_on(graph.nodes, limit);  // The length that each node's neighbours last saw.
  for (const int seed : seeds) length[seed] = 0;
  for (bool downward = true; length != passed_on; downward = !downward) {
    for (int turn = 0; turn < graph.nodes; ++turn) {
      const int node = downward ? turn : graph.nodes - 1 - turn;
      const float own = length[node];
      if (own == passed_on[node]) continue;
      passed_on[node] = own;
      for (int entry = graph.row_start[node]; entry < graph.row_start[node + 1]; ++entry) {
        float& next = length[graph.neighbour[entry]];
        next = std::min(next, own + distance[entry]);
      }
    }
  }
  return length;
}

}  // namespace pgm
