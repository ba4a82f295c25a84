#include "graph/learned_potentials.h"

#include "core/stopwatch.h"
#include "graph/score.h"
#include "maths/fuse.h"

namespace pgm {
namespace {

// Path lengths are counted as on a grid of this side, so that a stroke reaches the same share of any frame.
constexpr float kPathGrid = 192;

bool predicted_label(const NodeFeatures& nodes, int node) {
  return nodes.logit(node) > 0 && !nodes[node][kOutside];
}

float squared_distance(const float* a, const float* b, int count) {
  // Four separate sums fit a vector.
  float sums[4] = {};
  int c = 0;
  for (; c + 4 <= count; c += 4) {
    for (int lane = 0; lane < 4; ++lane)
      sums[lane] += (a[c + lane] - b[c + lane]) * (a[c + lane] - b[c + lane]);
  }
  float total = sums[0] + sums[1] + sums[2] + sums[3];
  for (; c < count; ++c) total += (a[c] - b[c]) * (a[c] - b[c]);
  return total;
}

Tensor edge_features(const Partition& partition, const NodeFeatures& nodes) {
  const Regions& regions = partition.regions;
  Tensor features(static_cast<int>(regions.edges.size()), 1, kEdgeFeatures);
  for (size_t entry = 0; entry < regions.edge_of.size(); ++entry)
    features[regions.edge_of[entry]][kDivergence] = partition.divergence[entry];
  for (int k = 0; k < features.rows(); ++k) {
    const auto [first, second, length, gradient] = regions.edges[k];
    const float* a = regions.gaussians[first].mean;
    const float* b = regions.gaussians[second].mean;
    const float embedding_step =
        squared_distance(nodes.predicted(first), nodes.predicted(second), nodes.channels());
    float* row = features[k];
    row[kDivergence] = squashed(row[kDivergence], 4);
    row[kLightnessStep] = squashed(std::abs(a[0] - b[0]), 15);
    row[kChromaStep] = squashed(std::sqrt((a[1] - b[1]) * (a[1] - b[1]) + (a[2] - b[2]) * (a[2] - b[2])), 8);
    row[kGradient] = gradient / 32;
    row[kLength] = squashed(length, 6);
    row[kLogitStep] = squashed(std::abs(nodes.logit(first) - nodes.logit(second)), 0.5f);
    row[kEmbeddingStep] = squashed(embedding_step, 2);
    row[kDoubt] = 1 - squashed(std::abs(nodes.logit(first) + nodes.logit(second)), 1);
  }
  return features;
}

// For each edge, what it costs a path from a stroke.
std::vector<float> path_costs(const Regions& regions, const Tensor& features, float grid_side) {
  std::vector<float> costs(regions.edges.size());
  for (size_t k = 0; k < costs.size(); ++k) {
    const Region& a = regions.places[regions.edges[k].first];
    const Region& b = regions.places[regions.edges[k].second];
    const float apart = std::sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
    float contrast = 0;
    for (const int feature : {kLightnessStep, kChromaStep, kEmbeddingStep})
      contrast += features[k][feature] * features[k][feature];
    // The contrast is squared again, so that texture costs a path little and one real outline stops it.
    costs[k] = 0.045f * (kPathGrid / grid_side) * apart + 6 * contrast * contrast;
  }
  return costs;
}

void set_pairwise(LearnedGraph& graph, const Partition& partition, float grid_side, const Network& network) {
  const Regions& regions = partition.regions;
  Tensor features = edge_features(partition, graph.nodes);
  const std::vector<float> costs = path_costs(regions, features, grid_side);
  // The network gives the square roots of both weights, which keeps them positive.
  const Tensor roots = network.run_rows(std::move(features));
  graph.mixing = mixing_weights(regions, roots);
  graph.same.resize(regions.neighbour.size());
  graph.distance.resize(regions.neighbour.size());
  for (size_t entry = 0; entry < regions.neighbour.size(); ++entry) {
    const int edge = regions.edge_of[entry];
    graph.same[entry] = roots[edge][0] * roots[edge][0];
    graph.distance[entry] = costs[edge];
  }
}

}  // namespace

std::vector<float> mixing_weights(const Regions& regions, const Tensor& roots) {
  std::vector<float> mixing(regions.edge_of.size());
  std::ranges::transform(regions.edge_of, mixing.begin(),
                         [&](int edge) { return roots[edge][1] * roots[edge][1]; });
  for (int i = 0; i < regions.size(); ++i) {
    const std::span row(mixing.begin() + regions.row_start[i], mixing.begin() + regions.row_start[i + 1]);
    float total = 0.1f;
    for (const float weight : row) total += weight;
    for (float& weight : row) weight *= 1 / total;
  }
  return mixing;
}

LearnedGraph learn_graph(const Frame& frame, const Partition& partition, const Tensor& predicted,
                         const Settings& settings, const GraphNetworks& networks) {
  LearnedGraph graph;
  Stopwatch stopwatch(Stage::unary);
  graph.nodes = image_features(frame, partition, predicted);

  stopwatch.next(Stage::mixtures);
  const Regions& regions = partition.regions;
  for (const int label : {0, 1}) {
    const auto members =
        nodes_where(regions.size(), [&](int i) { return predicted_label(graph.nodes, i) == label; });
    fit_mixture(regions, members, settings.components[label], graph.mixtures[label]);
  }
  set_colour_features(regions, graph.mixtures, graph.nodes);

  stopwatch.next(Stage::pairwise);
  set_pairwise(graph, partition, frame.width, networks.pairwise);
  return graph;
}

PairwiseTerms LearnedPotentials::update(Labelling& labelling, int round) {
  const Regions& regions = labelling.partition.regions;
  Stopwatch stopwatch(Stage::unary);
  if (round == 0) {
    nodes_ = graph_.nodes.copy();
    add_stroke_features(labelling, graph_.distance, nodes_);
    add_prior_features(labelling.prior, nodes_);
    for (int i = 0; i < labelling.size(); ++i) labelling.labels[i] = predicted_label(nodes_, i);
  }

  const Mixtures& given = labelling.prompt.mixtures;
  if (round > 0 || !given[0].empty() || !given[1].empty()) {
    stopwatch.next(Stage::mixtures);
    labelling.fit_mixtures(settings_);
    set_colour_features(regions, labelling.mixtures, nodes_);
  } else {
    labelling.mixtures = graph_.mixtures;
  }

  stopwatch.next(Stage::unary);
  const Tensor logits =
      networks_.unary.run_rows(nodes_.table().copy(), regions.graph(), graph_.mixing.data());
  for (int i = 0; i < labelling.size(); ++i) labelling.unary[i] = logistic(logits[i][0]);
  // The networks were trained with a solver that starts from their own probabilities.
  labelling.probability = labelling.unary;
  return {graph_.same.data()};
}

float LearnedPotentials::score(const Labelling& labelling, float soft_iou) const {
  const std::vector<float> features = score_features(labelling, nodes_, soft_iou);
  Tensor row(1, 1, networks_.score.inputs());
  std::copy_n(features.begin(), row.size(), row.data());
  return logistic(networks_.score.run_rows(std::move(row))[0][0]);
}

std::vector<float> LearnedPotentials::summary(const Labelling& labelling) const {
  return summarise(labelling, nodes_);
}

void LearnedPotentials::record(const Labelling& labelling, float soft_iou, Taps& taps) const {
  taps.record("same", graph_.same);
  taps.record_rows("node_features", nodes_.table());
  taps.record_rows("edge_features", edge_features(labelling.partition, nodes_));
  taps.record("score_features", score_features(labelling, nodes_, soft_iou));
}

}  // namespace pgm
