// The whole pipeline: image -> superpixels -> Gaussians -> potentials -> solver -> edge.
#pragma once

#include "engine/cut.h"

namespace pgm {

// Work that a later call on the same image and settings can reuse.
struct Memory {
  std::shared_ptr<const Scene> overview, close_up;
  std::vector<RefinedLevel> edges;  // Of the close-up.
  bool transposed = false;          // The caller swapped the axes of the image and the prompt.
};

struct Job {
  ImageView image;
  Prompt prompt;
  Memory memory;  // Read, then brought up to date.
  Cut cut;        // The result.
};

// A job without a box is first labelled over the whole image, to find one.
void segment(std::span<Job> jobs, const Engine& engine);

}  // namespace pgm
