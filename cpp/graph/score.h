// The IoU that a mask can be expected to have.
#pragma once

#include "graph/labelling.h"

namespace pgm {

// The expected overlap over the expected union, if the logits are right.
float soft_iou(const Logits& logits);

// The score network's input, for a labelling with learned potentials.
Tensor score_features(const Labelling& labelling, float soft_iou);

}  // namespace pgm
