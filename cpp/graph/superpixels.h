// Watershed superpixels from randomly placed seeds.
#pragma once

#include <vector>

#include "core/plane.h"
#include "core/simd.h"

namespace pgm {

inline constexpr int kGradientLevels = 64;

struct Cell {
  int x, y;
};

struct Superpixels {
  Plane<int32_t> labels;
  std::vector<Cell> seeds;  // One in each superpixel.
  int inside = 0;           // Labels below this lie in the box, the others around it.
};

// Each superpixel is 4-connected and lies on one side of the box's edge. About `count` fill the box.
Superpixels watershed(const Plane<uint8_t>& gradient, Box box, int count, uint32_t seed);

// 7 * sqrt(magnitude of the central differences), capped: fine steps where the image is smooth.
PGM_PER_LEVEL(Plane<uint8_t> colour_gradient(const Planes<float>& lab);)

}  // namespace pgm
