// One look at an image through a frame, in parts that each stay valid for a different time.
#pragma once

#include "engine/model.h"

namespace pgm {

// The predictor's output, and all that follows from it in one scene.
struct Prediction {
  std::optional<Box> box;  // The prompt's, when it was made.
  Tensor map;
  std::vector<LearnedGraph> graphs;  // For each partition.
  Logits detail;                     // What the superpixels lose of the logit, for the edge stage.
};

struct EncodedWindow {
  Box window;
  Encoding encoding;
};

// No part changes once it is made, so copies of a view share their parts without locks.
struct View {
  EncodedWindow encoded;                         // Lasts while the window stands.
  std::shared_ptr<const Scene> scene;            // Lasts while the frame stands.
  std::shared_ptr<const Prediction> prediction;  // Lasts while all that the predictor reads stands.
};

}  // namespace pgm
