// Each superpixel's colour Gaussian, and the graph of which ones touch.
#pragma once

#include "core/graph.h"
#include "graph/superpixels.h"
#include "kernels/gaussian_kl.h"

namespace pgm {

struct Region {
  float cells, x, y;  // Size and centre on the grid.
  bool on_rim;        // Touches the grid's border.
};

// Two superpixels that touch.
struct Edge {
  int32_t first, second;
  float length, gradient;  // Of the shared boundary: its cell pairs, and their mean gradient level.
};

struct Regions {
  std::vector<Region> places;
  std::vector<Gaussian> gaussians;  // Lab.
  std::vector<PreparedGaussian> prepared;
  std::vector<Edge> edges;
  // The edges as symmetric CSR.
  std::vector<int32_t> row_start;
  std::vector<int32_t> neighbour;
  std::vector<int32_t> edge_of;  // For each entry, its index in `edges`.

  int size() const { return static_cast<int>(places.size()); }
  Graph graph() const { return {size(), row_start.data(), neighbour.data()}; }
  std::span<const int32_t> neighbours_of(int node) const {
    return {neighbour.data() + row_start[node], neighbour.data() + row_start[node + 1]};
  }
};

// `ridge` is added to the diagonal of each covariance, so that flat regions stay regular.
Regions describe_regions(const Superpixels& superpixels, const Planes<float>& lab,
                         const Plane<uint8_t>& gradient, float ridge);

// Adds an edge of no length between each two regions that do not touch, but share a neighbour.
void join_second_neighbours(Regions& regions);

}  // namespace pgm
