// What the caller says about the object.
#pragma once

#include <optional>

#include "graph/mixture.h"
#include "image/marks.h"
#include "image/prior.h"

namespace pgm {

struct Prompt {
  std::optional<Box> box;
  Marks marks;
  Prior prior;
  Mixtures mixtures;  // If not empty, the colour models to start from.
  bool refit = true;  // Whether they may change.
};

}  // namespace pgm
