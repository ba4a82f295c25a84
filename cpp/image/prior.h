// Foreground probabilities that the caller already has, such as the previous mask.
#pragma once

#include "core/plane.h"
#include "image/frame.h"

namespace pgm {

// Of any size, and stretched over the whole image. Rows have no gaps.
struct Prior {
  const float* data = nullptr;
  int width = 0;
  int height = 0;

  const float* operator[](int y) const { return data + static_cast<size_t>(y) * width; }
};

// The prior at the centre of each cell, interpolated bilinearly. The time does not depend on the prior's
// size.
Plane<float> sample_prior(const Prior& prior, Box image, const Frame& frame);

// The prior's mean over each cell. Along an axis on which the cells are the finer, it is interpolated.
Plane<float> average_prior(const Prior& prior, Box image, const Frame& frame);

}  // namespace pgm
