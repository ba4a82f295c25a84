// Shortest paths over a superpixel graph.
#pragma once

#include <span>
#include <vector>

#include "core/graph.h"

namespace pgm {

// The distances from the seeds, capped at `limit`. `distance` has a length for each CSR entry.
std::vector<float> path_lengths(const Graph& graph, std::span<const float> distance,
                                const std::vector<int>& seeds, float limit);

}  // namespace pgm
