// A correction changes the mask on show only where its stroke reaches.
#pragma once

#include "image/logits.h"

namespace pgm {

// Gives `label` to the pixels that the proposal gives it and that connect to the stroke, and marks the
// stroke's own pixels as certain. Returns a box that holds all that changed.
//
// `proposal` and `stroke` lie at the given places in `logits`; the stroke's pixels are not zero. Only
// `trusted`, a part of the proposal's place, can change beside the stroke.
Box amend(Logits& logits, const Logits& proposal, Box proposal_place, Box trusted,
          const Plane<int8_t>& stroke, Box stroke_place, bool label);

// The bounds of the positive logits.
Box object_bounds(const Logits& logits);

}  // namespace pgm
