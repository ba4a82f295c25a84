#pragma once

#include "bindings/arrays.h"
#include "engine/segment.h"

namespace pgm {

// A checked image and prompt, with the arrays that they point into.
struct Request {
  py::object image_array, marks_array, prior_array;
  ImageView image;
  Prompt prompt;
  Memory memory;
};

}  // namespace pgm
