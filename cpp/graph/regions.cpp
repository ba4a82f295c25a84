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
  const auto add = [&, label = labels.data(), lightness = lab[0].data(), a = lab[1].data(),
                    b = lab[2].data()](size_t at, float x, Quad row) {
    constexpr Quad kOne{0, 0, 0, 1};
    Sums& sum = sums[label[at]];
    const Quad d = Quad{lightness[at], a[at], b[at], x} - sum.origin;
    const Quad colour = d * (1 - kOne);
    const Quad first = sum.first + d, squares = sum.squares + (colour * colour + kOne);
    sum.products += colour * __builtin_shufflevector(colour, colour, 1, 2, 0, 3) + row;
    sum.first = first, sum.squares = squares;
  };
  // Each sum waits for the last of its region, so two distant rows take turns.
  const size_t width = labels.width();
  const int half = (labels.height() + 1) / 2;
  for (int y = 0; y < half; ++y) {
    const Quad upper{0, 0, 0, float(y)}, lower{0, 0, 0, float(y + half)};
    const bool has_lower = y + half < labels.height();
    for (size_t x = 0; x < width; ++x) {
      add(y * width + x, int(x), upper);
      if (has_lower) add((y + half) * width + x, int(x), lower);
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

// The boundaries between regions, as a hash table. The graph is planar but for stray cells, so it has about 3
// edges a node and the table stays sparse.
class Boundaries {
 public:
  explicit Boundaries(int nodes)
      : bits_(std::bit_width(8u * nodes)), table_(1 << bits_, 1, {}), order_(table_.width() / 2 + 1, 1) {}

  // Adds the pairs of cells whose labels differ. New and known boundaries take the same branch.
  void add(const int32_t* here, const int32_t* there, const uint8_t* level, const uint8_t* level_there,
           std::span<const int32_t> crossings) {
    Boundary* const table = table_.data();
    uint32_t* const order = order_.data();
    const uint32_t last = table_.width() - 1, shift = 64 - bits_;
    uint32_t count = count_;
    for (const int x : crossings) {
      const uint64_t nodes = uint64_t(std::min(here[x], there[x])) << 32 | std::max(here[x], there[x]);
      uint32_t slot = nodes * 0x9e3779b97f4a7c15u >> shift;
      while (std::min(table[slot].nodes, table[slot].nodes ^ nodes)) slot = (slot + 1) & last;
      Boundary& boundary = table[slot];
      if (count > last / 2 && !boundary.nodes) continue;
      order[count] = slot;
      count += !boundary.nodes;
      boundary = {nodes, boundary.length + 1, boundary.levels + level[x] + level_there[x]};
    }
    count_ = count;
  }

  std::vector<Edge> edges() const {
    std::vector<Edge> edges(count_);
    for (uint32_t k = 0; k < count_; ++k) {
      const auto [nodes, length, levels] = table_.data()[order_.data()[k]];
      edges[k] = {int32_t(nodes >> 32), int32_t(nodes), float(length), levels / (2.f * length)};
    }
    return edges;
  }

 private:
  struct Boundary {
    uint64_t nodes;  // Zero in a free slot.
    uint32_t length, levels;
  };

  int bits_;
  Plane<Boundary> table_;
  Plane<uint32_t> order_;  // The slots, as they were taken.
  uint32_t count_ = 0;
};

std::vector<Edge> find_edges(const Plane<int32_t>& labels, const Plane<uint8_t>& gradient, int count) {
  Boundaries boundaries(count);
  Plane<int32_t> crossings(labels.width(), 2);
  int32_t* __restrict across = crossings[0], * __restrict down = crossings[1];
  for (int y = 0, width = labels.width(); y < labels.height(); ++y) {
    // First list where the label changes, without a branch.
    const int above = std::max(y - 1, 0);
    const int32_t *row = labels[y], *upper = labels[above];
    size_t found_across = 0, found_down = 0;
    int32_t left = row[0];
    for (int x = 0; x < width; ++x) {
      const int32_t label = row[x];
      across[found_across] = x - 1, down[found_down] = x;
      found_across += label != left, found_down += label != upper[x];
      left = label;
    }
    boundaries.add(row, row + 1, gradient[y], gradient[y] + 1, {across, found_across});
    boundaries.add(upper, row, gradient[above], gradient[y], {down, found_down});
  }
  return boundaries.edges();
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
