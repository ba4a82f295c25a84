#include "graph/node_features.h"
#include "graph/paths.h"
#include "network/layers.h"

namespace pgm {
namespace {

// Path lengths. A correction reaches over 57% of the frame where the image is smooth, and far less across
// outlines.
constexpr float kReach = 5;
constexpr float kFar = 100;

// Each row's squared distance to the nearest seed's row. |a - b|^2 = |a|^2 - 2 a.b + |b|^2 makes it one
// matrix product.
std::vector<float> nearest_seed(const Tensor& points, const std::vector<int>& seeds) {
  constexpr size_t kMostSeeds = 240;
  const int count = static_cast<int>((std::min(seeds.size(), kMostSeeds) + 7) / 8 * 8);
  const int depth = points.channels();
  Filter filter{depth, count, 1, 1, Activation::none, {}, std::vector<float>(count)};
  std::vector<float> weights(count * depth);
  for (int k = 0; k < count; ++k) {
    const float* seed = points[seeds[k * seeds.size() / count]];
    for (int c = 0; c < depth; ++c) {
      weights[k * depth + c] = -2 * seed[c];
      filter.biases[k] += seed[c] * seed[c];
    }
  }
  pack_dense(filter, weights.data());
  std::vector<float> nearest = PGM_DISPATCH(row_minimum)(PGM_DISPATCH(dense)(points, filter));
  for (int i = 0; i < points.rows(); ++i) {
    for (int c = 0; c < depth; ++c) nearest[i] += points[i][c] * points[i][c];
    nearest[i] = std::max(nearest[i], 0.f);
  }
  return nearest;
}

// Tells each node which label's strokes it is nearer to: by path, in the plane, in the embedding and in
// colour.
void compare_with_strokes(const Labelling& labelling, std::span<const float> distance,
                          const std::vector<int>& front_seeds, const std::vector<float>& front_path,
                          NodeFeatures& features) {
  const Regions& regions = labelling.partition.regions;
  const int count = labelling.size();
  const bool use_ring = labelling.outside(count - 1) || !labelling.any_marked[0];
  const auto back_seeds =
      nodes_where(count, [&](int i) { return labelling.marked[0][i] || (use_ring && labelling.in_ring(i)); });
  const auto back_path = path_lengths(regions.graph(), distance, back_seeds, kFar);
  Tensor places(count, 1, 2);
  Tensor embeddings(count, 1, features.channels() - 1);
  for (int i = 0; i < count; ++i) {
    places[i][0] = regions.places[i].x / 8;
    places[i][1] = regions.places[i].y / 8;
    std::copy_n(features.predicted(i) + 1, embeddings.channels(), embeddings[i]);
  }
  std::vector<float> in_plane[2];
  std::vector<float> in_embedding[2];
  std::vector<float> in_colour[2];
  for (const int label : {0, 1}) {
    const auto& seeds = label ? front_seeds : back_seeds;
    Mixture mixture;
    fit_mixture(regions, seeds, 5, mixture);
    in_colour[label] = mixture_divergence(regions, mixture);
    in_plane[label] = nearest_seed(places, seeds);
    in_embedding[label] = nearest_seed(embeddings, seeds);
  }
  const auto ratio = [](float back, float front, float floor) {
    return (back - front) / (back + front + floor);
  };
  for (int i = 0; i < count; ++i) {
    float* row = features[i];
    row[kStrokesOnly] = 1;
    row[kPathRatio] = ratio(back_path[i], front_path[i], 0.1f);
    row[kDistanceRatio] = ratio(std::sqrt(in_plane[0][i]), std::sqrt(in_plane[1][i]), 0.5f);
    row[kEmbeddingRatio] = ratio(in_embedding[0][i], in_embedding[1][i], 0.1f);
    row[kStrokeColourRatio] = squashed(in_colour[0][i] - in_colour[1][i], 4);
    row[kForegroundPath] = squashed(front_path[i], 2 * kReach);
  }
}

}  // namespace

void add_stroke_features(const Labelling& labelling, std::span<const float> distance,
                         NodeFeatures& features) {
  const Graph graph = labelling.partition.regions.graph();
  for (const int label : {0, 1}) {
    const auto seeds = nodes_where(labelling.size(), [&](int i) { return labelling.marked[label][i]; });
    if (seeds.empty()) continue;
    const bool defines_object = label == 1 && !labelling.prompt.box && labelling.prior.empty();
    const auto path = path_lengths(graph, distance, seeds, defines_object ? kFar : kReach);
    for (int i = 0; i < labelling.size(); ++i) {
      const float within = std::max(0.f, 1 - path[i] / kReach);
      features[i][kMarked + label] = labelling.marked[label][i];
      features[i][kNear + label] = 2 * within * within * within * within;
      features[i][kWithinReach + label] = within;
    }
    if (defines_object) compare_with_strokes(labelling, distance, seeds, path, features);
  }
}

}  // namespace pgm
