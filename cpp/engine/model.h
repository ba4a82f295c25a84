// All that was learned.
#pragma once

#include "edge/matte.h"
#include "engine/predictor.h"
#include "graph/learned_potentials.h"

namespace pgm {

struct Model {
  std::unique_ptr<const Predictor> predictor;
  int grid;       // Cells along each side of the frame.
  int embedding;  // The predictor's channels after its logit.
  GraphNetworks graph;
  EdgeNetworks edge;
  MatteNetworks matte;
};

}  // namespace pgm
