// What the caller says about the object.
#pragma once

#include <optional>

#include "graph/mixture.h"
#include "image/marks.h"

namespace pgm {

// Foreground probabilities of any size, stretched over the whole image. Rows have no gaps.
struct Prior {
  const float* data = nullptr;
  int width = 0, height = 0;
};

struct Prompt {
  std::optional<Box> box;
  Marks marks;
  Prior prior;
  Mixtures mixtures;  // If not empty, the colour models to start from.
  bool refit = true;  // Whether they may change.
};

}  // namespace pgm
