// From the solved contest to masks that share no pixel.
#pragma once

#include "objects/claim.h"

namespace pgm {

// A pixel's bid for an object is the object's field there, plus this share of the claim's own logit, up to
// kSure. That brings the claims' fine outlines into the borders between objects.
inline constexpr float kShareOfOwnLogit = 0.5f;

// Gives each pixel that any object claims to the highest bid among the boxes that hold it, and a tie to the
// earlier object. Returns each contender's new logits; those of one without rivals stay empty.
std::vector<Logits> share_pixels(std::span<const Contender> contenders,
                                 std::span<const std::vector<float>> fields, int threads);

}  // namespace pgm
