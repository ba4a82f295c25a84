// Removes the islands and holes that too little evidence speaks for.
#pragma once

#include "core/simd.h"
#include "image/logits.h"

namespace pgm {

// Flips each connected part, of either label, for which the sum of the log-odds' magnitudes is under
// `least_evidence`.
PGM_PER_LEVEL(void remove_specks(Logits& logits, float least_evidence);)

// Removes each connected part of the object that holds no certain pixel.
PGM_PER_LEVEL(void remove_unmarked_parts(Logits& logits);)

// Where a background stroke lands on a lesser part of the mask on show, and the proposal is sure of little of
// that part, the proposal loses all of it. `place` is the proposal's, within `shown`.
PGM_PER_LEVEL(void reject_doubted_parts(const Logits& shown, Logits& proposal, Box place);)

}  // namespace pgm
