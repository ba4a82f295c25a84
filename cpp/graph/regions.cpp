#include "graph/regions.h"

#include <bit>
#include <cfloat>
#include <numeric>

namespace pgm {
namespace {

using Quad = float __attribute__((vector_size(16)));

void measure(const Superpixels& superpixels, const Planes<float>& lab, float ridge, Regions& regions) {
  // Sums are taken about the seed's colour and place, or float32 would cancel. The first three lanes are Lab.
  // The fourth sums x in `first`, counts cells in `squares`, and sums y in `products`.
  struct Sums {
    Quad origin, first, squares, products;
  };
  const int count = static_cast<int>(superpixels.seeds.size());
  const Plane<int32_t>& labels = superpixels.labels;
  Plane<Sums> storage(count, 1);
  Sums* sums = storage.data();
  for (int i = 0; i < count; ++i) {
    const auto [x, y] = superpixels.seeds[i];
    sums[i] = Sums{Quad{lab[0][y][x], lab[1][y][x], lab[2][y][x], float(x)}, Quad{}, Quad{}, Quad{}};
  }
  for (int y = 0; y < labels.height(); ++y) {
    const int32_t* label = labels[y];
    const float* lightness = lab[0][y];
    const float* a = lab[1][y];
    const float* b = lab[2][y];
    const Quad one{0, 0, 0, 1};
    const Quad row{0, 0, 0, float(y)};
    for (int x = 0, width = labels.width(); x < width; ++x) {
      Sums& sum = sums[label[x]];
      const Quad d = Quad{lightness[x], a[x], b[x], float(x)} - sum.origin;
      const Quad colour = d * (1 - one);
      sum.first += d;
      sum.squares += colour * colour + one;
      sum.products += colour * __builtin_shufflevector(colour, colour, 1, 2, 0, 3) + row;
    }
  }
  regions.places.resize(count);
  regions.gaussians.resize(count);
  regions.prepared.resize(count);
  for (int i = 0; i < count; ++i) {
    const float cells = sums[i].squares[3];
    const Quad mean = sums[i].first / cells;
    const Quad squares = sums[i].squares / cells;
    const Quad products = sums[i].products / cells;
    regions.places[i] = {cells, sums[i].origin[3] + mean[3] + 0.5f, products[3] + 0.5f, false};
    // In a large region of two colours, the sums' rounding could outweigh the ridge.
    const float rounding = FLT_EPSILON * cells * (squares[0] + squares[1] + squares[2]);
    Gaussian& gaussian = regions.gaussians[i];
    for (int c = 0; c < 3; ++c) {
      const int next = (c + 1) % 3;
      gaussian.mean[c] = sums[i].origin[c] + mean[c];
      gaussian.covariance[c][c] = squares[c] - mean[c] * mean[c] + std::max(ridge, rounding);
      gaussian.covariance[c][next] = products[c] - mean[c] * mean[next];
      gaussian.covariance[next][c] = gaussian.covariance[c][next];
    }
  }
  prepare_gaussians(regions.gaussians, regions.prepared.data());
  for (int y = 0; y < labels.height(); ++y) {
    const int step = y == 0 || y == labels.height() - 1 ? 1 : std::max(1, labels.width() - 1);
    for (int x = 0; x < labels.width(); x += step) regions.places[labels[y][x]].on_rim = true;
  }
}

std::vector<Edge> find_edges(const Plane<int32_t>& labels, const Plane<uint8_t>& gradient, int count) {
  // A hash table from pairs of nodes to edges. The graph is planar but for stray cells, so it has about 3
  // edges a node and the table stays sparse.
  const int bits = std::bit_width(16u * count);
  Plane<int32_t> table(1 << bits, 1, -1);
  Plane<int32_t> crossings(labels.width(), 1);
  int32_t* slots = table.data();
  int32_t* crossing = crossings.data();
  std::vector<Edge> edges;
  edges.reserve(3 * count);
  const auto scan = [&](const int32_t* here, const int32_t* there, const uint8_t* level,
                        const uint8_t* level_there, int width) {
    // First list where the label changes, without a branch.
    int found = 0;
    for (int x = 0; x < width; ++x) {
      crossing[found] = x;
      found += here[x] != there[x];
    }
    for (int k = 0; k < found; ++k) {
      const int x = crossing[k];
      const int first = std::min(here[x], there[x]);
      const int second = here[x] + there[x] - first;
      uint32_t slot = (first * 0x9e3779b1u + second * 0x85ebca6bu) >> (32 - bits);
      for (;; slot = (slot + 1) & ((1u << bits) - 1)) {
        if (slots[slot] < 0) {
          if (2 * edges.size() > table.size()) break;
          slots[slot] = static_cast<int32_t>(edges.size());
          edges.push_back({first, second, 0, 0});
        }
        Edge& edge = edges[slots[slot]];
        if (edge.first != first || edge.second != second) continue;
        edge.length += 1;
        edge.gradient += level[x] + level_there[x];
        break;
      }
    }
  };
  for (int y = 0; y < labels.height(); ++y) {
    scan(labels[y], labels[y] + 1, gradient[y], gradient[y] + 1, labels.width() - 1);
    if (y > 0) scan(labels[y - 1], labels[y], gradient[y - 1], gradient[y], labels.width());
  }
  for (Edge& edge : edges) edge.gradient /= 2 * edge.length;
  return edges;
}

void build_csr(Regions& regions) {
  auto& start = regions.row_start;
  start.assign(regions.size() + 1, 0);
  for (const Edge& edge : regions.edges) {
    ++start[edge.first + 1];
    ++start[edge.second + 1];
  }
  std::partial_sum(start.begin(), start.end(), start.begin());
  regions.neighbour.resize(start.back());
  regions.edge_of.resize(start.back());
  std::vector<int32_t> next = start;
  for (int index = 0; index < std::ssize(regions.edges); ++index) {
    const auto add = [&](int from, int to) {
      regions.neighbour[next[from]] = to;
      regions.edge_of[next[from]++] = index;
    };
    const Edge& edge = regions.edges[index];
    add(edge.first, edge.second);
    add(edge.second, edge.first);
  }
}

}  // namespace

Regions describe_regions(const Superpixels& superpixels, const Planes<float>& lab,
                         const Plane<uint8_t>& gradient, float ridge) {
  Regions regions;
  measure(superpixels, lab, ridge, regions);
  regions.edges = find_edges(superpixels.labels, gradient, regions.size());
  build_csr(regions);
  return regions;
}

void join_second_neighbours(Regions& regions) {
  // A region that touches more than this joins none, since it would add the square of their number.
  constexpr size_t kMostNeighbours = 32;
  std::vector<int> joined_to(regions.size(), -1);
  for (int node = 0; node < regions.size(); ++node) {
    for (const int near : regions.neighbours_of(node)) joined_to[near] = node;
    for (const int near : regions.neighbours_of(node)) {
      if (regions.neighbours_of(near).size() > kMostNeighbours) continue;
      for (const int second : regions.neighbours_of(near)) {
        if (second <= node || joined_to[second] == node) continue;
        joined_to[second] = node;
        regions.edges.push_back({node, second, 0, 0});
      }
    }
  }
  build_csr(regions);
}

}  // namespace pgm
