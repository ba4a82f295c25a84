// Superpixels from randomly placed seeds: by watershed, or by shortest paths.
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

// The same in a fraction of the time, though a few cells may lie apart from their superpixel. Each cell goes
// to the seed that it reaches with the least change of colour. The grid's sides are from 16 to 1024.
Superpixels geodesic_superpixels(const Planes<float>& lab, const Plane<uint8_t>& gradient, Box box, int count,
                                 uint32_t seed);

PGM_PER_LEVEL(
    // 7 * sqrt(magnitude of the central differences), capped: fine steps where the image is smooth.
    Plane<uint8_t> colour_gradient(const Planes<float>& lab);

    // Each cell's nearest seed, by paths that do not cross the box's edge.
    Plane<int32_t> nearest_seeds(const Planes<float>& lab, Box box, const std::vector<Cell>& seeds);)

}  // namespace pgm
