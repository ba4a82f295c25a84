// From the labellings of a scene to the result at full size.
#pragma once

#include <string>

#include "edge/refine.h"
#include "graph/rounds.h"

namespace pgm {

struct Cut {
  Box window;  // The object lies within it.
  Logits logits;
  std::shared_ptr<const Pyramid> pixels;  // Of the window.
  float score = 0;
  std::vector<std::string> flags;
  Mixtures mixtures;
};

// The partitions' vote, at the smallest pyramid level.
Logits vote(std::span<const Labelling> labellings);

// With no labellings, the prompt saw no object and the mask is empty. `edges` holds, for each pyramid
// level, the edge work of the last cut from the same scene, and is brought up to date.
Cut finish_cut(std::span<const Labelling> labellings, const ImageView& image, const Engine& engine,
               std::vector<RefinedLevel>& edges);

}  // namespace pgm
