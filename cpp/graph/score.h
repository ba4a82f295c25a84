// The IoU that a mask can be expected to have.
#pragma once

#include "graph/node_features.h"

namespace pgm {

inline constexpr int kScoreFeatures = 13;

// The expected overlap over the expected union, if the logits are right.
float soft_iou(const Logits& logits);

// The score network's input: one row of signs of doubt.
Tensor score_features(const Labelling& labelling, const NodeFeatures& nodes, float soft_iou);

}  // namespace pgm
