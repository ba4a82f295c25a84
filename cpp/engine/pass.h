// From images and prompts to labelled superpixels, for any number of jobs in step.
#pragma once

#include "engine/method.h"

namespace pgm {

// One job's work in one frame.
struct Pass {
  const ImageView& image;
  const Prompt& prompt;
  Box box;     // Of the frame. If it is empty, the pass does nothing.
  View& view;  // What still holds of it is reused, and the rest is replaced.
  bool keeps_pixels;
  std::vector<Labelling> labellings{};  // The result: one for each vote.
};

// Scene, predictor, potentials and solver.
void run_passes(std::span<Pass> passes, const Engine& engine);

}  // namespace pgm
