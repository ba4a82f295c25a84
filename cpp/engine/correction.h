// A stroke that amends the mask on show. The pipeline proposes a mask, of which only a part is taken.
#pragma once

#include "engine/cut.h"

namespace pgm {

struct Correction {
  Box frame_box;         // Of the cut on show. Empty if the caller supplied that mask.
  Plane<int8_t> stroke;  // Not zero on the stroke's pixels.
  Box stroke_place;      // In the image. If it is empty, the mask on show is the result.
  bool foreground = true;
};

// The frame's box for a correction without a prompt's box. Empty if an overview must find it.
Box box_for_correction(const Correction& correction, Box shown_object, Box image);

// The mask on show as a cut.
Cut cut_of_mask(const PlacedMask& shown, const ImageView& image, int threads);

// Turns the pipeline's cut into the amended mask. Returns the bounds of what was taken from it, in the image.
Box apply_correction(Cut& cut, const PlacedMask& shown, const Correction& correction, const Marks& marks,
                     const ImageView& image, int threads);

}  // namespace pgm
