#pragma once

#include "bindings/arrays.h"
#include "engine/segment.h"

namespace pgm {

// A checked image and prompt, with the arrays that they point into.
struct Request {
  Job job() const { return {image, prompt, frame_box, correction.get(), cache, {}, {}}; }

  py::object image_array;
  py::object marks_array;
  py::object prior_array;
  ImageView image;
  Prompt prompt;
  std::optional<Box> frame_box;
  Cache cache;
  std::shared_ptr<const Logits> shown{};
  std::shared_ptr<const Correction> correction{};
  py::object source{};  // The image and its levels, as they were given.
};

}  // namespace pgm
