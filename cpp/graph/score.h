// The IoU that a mask can be expected to have.
#pragma once

#include "graph/node_features.h"

namespace pgm {

inline constexpr int kSignsOfDoubt = 13;

// The predictor's channels, the object's share of the frame, and the soft IoU.
inline int summary_size(int embedding) { return 1 + embedding + 2; }

inline int score_feature_count(int embedding) { return kSignsOfDoubt + 1 + 2 * summary_size(embedding); }

// The expected overlap over the expected union, if the logits are right.
float soft_iou(const Logits& logits);

// The means over the chosen nodes; see `summary_size`.
std::vector<float> summarise(const Labelling& labelling, const NodeFeatures& nodes);

// The score network's input: the signs of doubt, whether there was an overview, and the summaries of the
// labelling and of that overview. A network may read the signs of doubt alone.
std::vector<float> score_features(const Labelling& labelling, const NodeFeatures& nodes, float soft_iou);

}  // namespace pgm
