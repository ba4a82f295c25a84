// Finds a box when the prompt has none.
#pragma once

#include "graph/labelling.h"

namespace pgm {

// Room for the object to turn out a little larger than it seemed.
Box with_margin(Box box, Box image);

// Around the prior's values above one half, and the foreground marks. Empty if there are neither.
Box box_from_prior(const Prompt& prompt, Box image);

// Around the parts of a whole-image labelling that hold foreground marks, or else its large parts.
Box box_from_overview(const Labelling& overview, Box image);

}  // namespace pgm
