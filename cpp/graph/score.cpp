#include "graph/score.h"

#include "maths/fuse.h"

namespace pgm {

float soft_iou(const Logits& logits) {
  // A sample is enough. Its step is odd, so that it seldom falls on the same columns of every row.
  const size_t step = logits.size() / 4096 | 1;
  int counts[256] = {};
  for (size_t i = 0; i < logits.size(); i += step) ++counts[logits.data()[i] + 128];
  float overlap = 0;
  float either = 1e-6f;
  for (int logit = -128; logit < 128; ++logit) {
    const float expected = counts[logit + 128] * logistic(logit / kLogitScale);
    overlap += logit > 0 ? expected : 0;
    either += logit > 0 ? counts[logit + 128] : expected;
  }
  return overlap / either;
}

std::vector<float> summarise(const Labelling& labelling, const NodeFeatures& nodes) {
  std::vector<float> summary(nodes.channels());
  float area = 1;
  float frame_area = 1;
  float overlap = 0;
  float missed = 0;
  for (int i = 0; i < labelling.size(); ++i) {
    const float cells = labelling.partition.regions.places[i].cells;
    frame_area += cells;
    (labelling.labels[i] ? overlap : missed) += cells * labelling.probability[i];
    if (!labelling.labels[i]) continue;
    area += cells;
    for (int c = 0; c < nodes.channels(); ++c) summary[c] += cells * nodes.predicted(i)[c];
  }
  for (float& mean : summary) mean /= area;
  summary.push_back(std::log(area / frame_area) / 2);
  summary.push_back(log_odds(std::clamp(overlap / (area + missed), 0.02f, 0.995f)) / 2);
  return summary;
}

std::vector<float> score_features(const Labelling& labelling, const NodeFeatures& nodes, float soft_iou) {
  const Regions& regions = labelling.partition.regions;
  const Frame& frame = labelling.scene.frame;
  // Sums over the cells of the box. Those that divide start at one.
  float area = 1;
  float box_area = 1;
  float both = 0;
  float either = 1;
  float confidence = 0;
  float colour_agreement = 0;
  Box extent;
  for (int i = 0; i < labelling.partition.superpixels.inside; ++i) {
    const auto [cells, x, y, on_rim] = regions.places[i];
    const bool chosen = labelling.labels[i];
    const bool predicted = nodes.logit(i) > 0;
    box_area += cells;
    area += cells * chosen;
    both += cells * (chosen && predicted);
    either += cells * (chosen || predicted);
    confidence += cells * squashed(std::abs(nodes.logit(i)), 1);
    colour_agreement += cells * nodes[i][kColourRatio] * (chosen ? 1 : -1);
    if (chosen) extent = extent.joined({int(x), int(y), int(x) + 1, int(y) + 1});
  }
  float outline = 1;
  float gradient = 0;
  for (const Edge& edge : regions.edges) {
    const float length = edge.length * (labelling.labels[edge.first] != labelling.labels[edge.second]);
    outline += length;
    gradient += length * edge.gradient;
  }
  const Box grid_box = frame.grid_box();
  const float values[] = {
      log_odds(std::clamp(soft_iou, 0.02f, 0.995f)) / 2,
      log_odds(std::clamp(both / either, 0.02f, 0.995f)) / 2,
      area / box_area,
      confidence / box_area,
      colour_agreement / box_area,
      gradient / outline / 32,
      std::log(outline / std::sqrt(area) + 1),
      squashed(std::sqrt(float(frame.box.area())), 60),
      std::min(float(extent.width()) / grid_box.width(), float(extent.height()) / grid_box.height()),
      float(frame.box == frame.window),
      float(labelling.any_marked[0] || labelling.any_marked[1]),
      float(!labelling.prompt.box),
      float(!labelling.prior.empty())};
  static_assert(sizeof values == kSignsOfDoubt * sizeof(float));
  std::vector<float> features(std::begin(values), std::end(values));
  const Labelling* overview = labelling.overview;
  features.push_back(overview != nullptr);
  std::ranges::copy(summarise(labelling, nodes), std::back_inserter(features));
  if (overview) std::ranges::copy(overview->potentials->summary(*overview), std::back_inserter(features));
  features.resize(score_feature_count(nodes.channels() - 1));
  return features;
}

}  // namespace pgm
