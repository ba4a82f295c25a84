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
  std::vector<Gaussian> gaussians;  // Lab, with 1 added to the diagonal so that flat regions stay regular.
  std::vector<PreparedGaussian> prepared;
  std::vector<Edge> edges;
  // The edges as symmetric CSR.
  std::vector<int32_t> row_start;
  std::vector<int32_t> neighbour;
  std::vector<int32_t> edge_of;  // For each entry, its index in `edges`.

  int size() const { return static_cast<int>(places.size()); }
  Graph graph() const { return {size(), row_start.data(), neighbour.data()}; }
};

Regions describe_regions(const Superpixels& superpixels, const Planes<float>& lab,
                         const Plane<uint8_t>& gradient);

}  // namespace pgm
