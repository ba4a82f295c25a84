// From a pass's labelled superpixels to the result at full size.
#pragma once

#include <string>

#include "engine/pass.h"

namespace pgm {

struct Cut {
  Box window;  // The object lies within it.
  Box frame_box;
  Logits logits;
  std::shared_ptr<const Pyramid> pixels;  // Of the window.
  float score = 0;
  std::vector<std::string> flags;
  Mixtures mixtures;
};

void flag(Cut& cut, const char* name, float highest_score);

bool has_object(const Logits& logits);

// The logits of one window in a larger one, with background around them.
Logits widened(const Logits& logits, Box window, Box wider);

std::shared_ptr<const Pyramid> full_size_pixels(const ImageView& image, Box window, int threads);

// A pass without labellings saw no object: its mask is empty, and
// it records no taps. `taps` may be null.
Cut finish_cut(const Pass& pass, const Engine& engine, Taps* taps);

}  // namespace pgm
