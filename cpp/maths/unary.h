// Unary assignment probabilities from colour (Eq. 5-6, 24-25).
#pragma once

#include <cmath>

#include "core/portable.h"

namespace pgm {

// One term of Eq. 6, whose minimum over the components is the divergence from the mixture.
PGM_FORMULA float component_divergence(float kl, float log_weight) { return kl - log_weight; }

// Eq. 5 for both labels, normalised. The arguments are divergences over their bandwidths.
PGM_FORMULA float unary_probability(float from_foreground, float from_background) {
  return 1 / (1 + expf(fminf(from_foreground - from_background, 80.f)));
}

// Eq. 24-25, when only the background has a model.
PGM_FORMULA float unary_probability(float from_background) { return 1 - expf(-from_background); }

}  // namespace pgm
