#include "graph/score.h"

#include "graph/node_features.h"

namespace pgm {

float soft_iou(const Logits& logits) {
  // A sample is enough; an odd step does not follow the columns.
  const size_t step = logits.size() / 4096 | 1;
  int counts[256] = {};
  for (size_t i = 0; i < logits.size(); i += step) ++counts[logits.data()[i] + 128];
  float overlap = 0, either = 1e-6f;
  for (int logit = -128; logit < 128; ++logit) {
    const float expected = counts[logit + 128] * logistic(logit / kLogitScale);
    overlap += logit > 0 ? expected : 0, either += logit > 0 ? counts[logit + 128] : expected;
  }
  return overlap / either;
}

Tensor score_features(const Labelling& labelling, float soft_iou) {
  const Regions& regions = labelling.partition.regions;
  const Frame& frame = labelling.scene.frame;
  float area = 1, box_area = 1, both = 0, either = 1, confidence = 0, colour_agreement = 0;
  Box extent;
  for (int i = 0; i < labelling.partition.superpixels.inside; ++i) {
    const auto [cells, x, y, on_rim] = regions.places[i];
    const float* row = labelling.node_features[i];
    const bool chosen = labelling.labels[i], seen = row[kImageLogit] > 0;
    box_area += cells, area += cells * chosen, both += cells * (chosen && seen),
        either += cells * (chosen || seen);
    confidence += cells * squashed(std::abs(row[kImageLogit]), 1);
    colour_agreement += cells * row[kColourRatio] * (chosen ? 1 : -1);
    if (chosen) extent = extent.joined({int(x), int(y), int(x) + 1, int(y) + 1});
  }
  float outline = 1, gradient = 0;
  for (const Contact& contact : regions.contacts) {
    const float length =
        contact.length * (labelling.labels[contact.first] != labelling.labels[contact.second]);
    outline += length, gradient += length * contact.gradient;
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
  Tensor features(1, 1, std::size(values));
  std::ranges::copy(values, features.data());
  return features;
}

}  // namespace pgm
