// Soft opacity along the mask's edge, and the object's own colour under it.
#pragma once

#include "edge/refine.h"

namespace pgm {

// The second pass knows from the first which neighbours are pure.
struct MatteNetworks {
  Network first;
  Network second;
};

// Opacity in 0..255. Outside kMatteBand, and at certain pixels, it is the mask.
Plane<uint8_t> estimate_alpha(const Planes<uint8_t>& colours, const Logits& logits,
                              const MatteNetworks& networks, int threads);

// Writes straight RGBA, `stride` bytes from row to row. The old background's share is taken out of soft
// pixels, and transparent ones are zero. The image's own opacity, if not empty, multiplies alpha.
void compose_cutout(const Planes<uint8_t>& colours, const Plane<uint8_t>& alpha,
                    const Plane<uint8_t>& opacity, uint8_t* rgba, ptrdiff_t stride, int threads);

}  // namespace pgm
