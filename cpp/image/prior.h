// Foreground probabilities that the caller already has, such as the previous mask.
#pragma once

#include "image/frame.h"
#include "image/logits.h"

namespace pgm {

// A mask at full size, which is background outside its window.
struct PlacedMask {
  const Logits* logits = nullptr;
  Box window;
};

// Either probabilities or a mask.
struct Prior {
  PlacedMask mask;
  // Of any size, and stretched over the whole image. Rows have no gaps.
  const float* data = nullptr;
  int width = 0;
  int height = 0;

  bool given() const { return data || mask.logits; }
  const float* operator[](int y) const { return data + static_cast<size_t>(y) * width; }
};

// The probabilities at the centre of each cell, interpolated bilinearly. The time does not depend on the
// prior's size.
Plane<float> sample_prior(const Prior& prior, Box image, const Frame& frame);

// The prior's mean over each cell. Along an axis on which the cells are the finer, it is interpolated.
Plane<float> average_prior(const Prior& prior, Box image, const Frame& frame);

}  // namespace pgm
