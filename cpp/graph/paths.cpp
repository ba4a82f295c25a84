#include "graph/paths.h"

#include <bit>
#include <queue>

namespace pgm {

std::vector<float> path_lengths(const Graph& graph, std::span<const float> distance,
                                const std::vector<int>& seeds, float limit) {
  std::vector<float> length(graph.nodes, limit);
  // An entry is a length's bits above a node. Lengths are not negative, so their bits sort as they do.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> queue;
  const auto relax = [&](int node) {
    for (int entry = graph.row_start[node]; entry < graph.row_start[node + 1]; ++entry) {
      const int next = graph.neighbour[entry];
      const float through = length[node] + distance[entry];
      if (through < length[next]) {
        length[next] = through;
        queue.push(uint64_t{std::bit_cast<uint32_t>(through)} << 32 | next);
      }
    }
  };
  for (const int seed : seeds) length[seed] = 0;
  for (const int seed : seeds) relax(seed);
  while (!queue.empty()) {
    const uint32_t node = static_cast<uint32_t>(queue.top());
    const bool still_shortest = queue.top() >> 32 == std::bit_cast<uint32_t>(length[node]);
    queue.pop();
    if (still_shortest) relax(node);
  }
  return length;
}

}  // namespace pgm
