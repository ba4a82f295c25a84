#include <queue>

#include "graph/node_features.h"

namespace pgm {
namespace {

// In the units of Partition::distance: 110 cells of smooth image on the full grid, and far fewer across
// edges.
constexpr float kReach = 5, kFar = 100;

// Dijkstra's distances from the seeds, capped at `limit`.
std::vector<float> path_lengths(const Partition& partition, const std::vector<int>& seeds, float limit) {
  const Graph graph = partition.regions.graph();
  std::vector<float> length(graph.nodes, limit);
  // Lengths are not negative, so their bits sort as they do.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> queue;
  const auto relax = [&](int node) {
    for (int entry = graph.row_start[node]; entry < graph.row_start[node + 1]; ++entry) {
      const int next = graph.neighbour[entry];
      const float through = length[node] + partition.distance[entry];
      if (through < length[next])
        length[next] = through, queue.push(uint64_t{std::bit_cast<uint32_t>(through)} << 32 | next);
    }
  };
  for (const int seed : seeds) length[seed] = 0;
  for (const int seed : seeds) relax(seed);
  while (!queue.empty()) {
    const uint64_t top = queue.top();
    queue.pop();
    if (top >> 32 == std::bit_cast<uint32_t>(length[uint32_t(top)])) relax(uint32_t(top));
  }
  return length;
}

// Each row's squared distance to the nearest seed's row, as one matrix product.
std::vector<float> nearest_seed(const Tensor& points, const std::vector<int>& seeds) {
  constexpr size_t kMostSeeds = 240;
  const int count = static_cast<int>((std::min(seeds.size(), kMostSeeds) + 7) / 8 * 8),
            depth = points.channels();
  Filter filter{depth, count, 1, 1, Activation::none, {}, std::vector<float>(count)};
  std::vector<float> weights(count * depth);
  for (int k = 0; k < count; ++k) {
    const float* seed = points[seeds[k * seeds.size() / count]];
    for (int c = 0; c < depth; ++c)
      weights[k * depth + c] = -2 * seed[c], filter.biases[k] += seed[c] * seed[c];
  }
  pack_dense(filter, weights.data());
  std::vector<float> nearest = PGM_DISPATCH(row_minimum)(PGM_DISPATCH(dense)(points, filter));
  for (int i = 0; i < points.rows(); ++i) {
    for (int c = 0; c < depth; ++c) nearest[i] += points[i][c] * points[i][c];
    nearest[i] = std::max(nearest[i], 0.f);
  }
  return nearest;
}

void compare_with_strokes(const Labelling& labelling, const std::vector<int>& front_seeds,
                          const std::vector<float>& front_path, Tensor& features) {
  const Regions& regions = labelling.partition.regions;
  const int count = labelling.size();
  const bool use_ring = labelling.outside(count - 1) || !labelling.any_marked[0];
  const auto back_seeds =
      nodes_where(count, [&](int i) { return labelling.marked[0][i] || (use_ring && labelling.in_ring(i)); });
  const auto back_path = path_lengths(labelling.partition, back_seeds, kFar);
  Tensor places(count, 1, 2), embeddings(count, 1, kImageChannels - 1);
  for (int i = 0; i < count; ++i) {
    places[i][0] = regions.places[i].x / 8, places[i][1] = regions.places[i].y / 8;
    std::copy_n(features[i] + 1, kImageChannels - 1, embeddings[i]);
  }
  std::vector<float> distance[2], unlikeness[2], divergence[2];
  for (const int label : {0, 1}) {
    const auto& seeds = label ? front_seeds : back_seeds;
    Mixture mixture;
    fit_mixture(regions, seeds, 5, mixture);
    divergence[label] = mixture_divergence(regions, mixture);
    distance[label] = nearest_seed(places, seeds), unlikeness[label] = nearest_seed(embeddings, seeds);
  }
  const auto ratio = [](float back, float front, float floor) {
    return (back - front) / (back + front + floor);
  };
  for (int i = 0; i < count; ++i) {
    float* row = features[i];
    row[kStrokesOnly] = 1;
    row[kPathRatio] = ratio(back_path[i], front_path[i], 0.1f);
    row[kDistanceRatio] = ratio(std::sqrt(distance[0][i]), std::sqrt(distance[1][i]), 0.5f);
    row[kEmbeddingRatio] = ratio(unlikeness[0][i], unlikeness[1][i], 0.1f);
    row[kStrokeColourRatio] = squashed(divergence[0][i] - divergence[1][i], 4);
    row[kForegroundPath] = squashed(front_path[i], 2 * kReach);
  }
}

}  // namespace

void add_stroke_features(const Labelling& labelling, Tensor& features) {
  for (const int label : {0, 1}) {
    const auto seeds = nodes_where(labelling.size(), [&](int i) { return labelling.marked[label][i]; });
    if (seeds.empty()) continue;
    const bool defines_object = label == 1 && !labelling.prompt.box && labelling.prior.empty();
    const auto path = path_lengths(labelling.partition, seeds, defines_object ? kFar : kReach);
    for (int i = 0; i < labelling.size(); ++i) {
      const float within = std::max(0.f, 1 - path[i] / kReach);
      features[i][kMarked + label] = labelling.marked[label][i];
      features[i][kNear + label] = 2 * within * within * within * within;
      features[i][kWithinReach + label] = within;
    }
    if (defines_object) compare_with_strokes(labelling, seeds, path, features);
  }
}

}  // namespace pgm
