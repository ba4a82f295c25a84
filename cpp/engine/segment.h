// The one driver: image, prompt -> predictor -> superpixel graph -> potentials -> solver -> edge -> cut.
#pragma once

#include "engine/correction.h"

namespace pgm {

// Work that a later call on the same image can reuse. With another model or other settings it is dropped.
struct Cache {
  View overview;  // Of the whole image, to find a box.
  View close_up;
  std::shared_ptr<const Model> model;
  Settings settings{};
};

struct Job {
  ImageView image;
  Prompt prompt;
  // The frame's box, where the caller chooses it. Otherwise it is the prompt's box, or is found from the
  // prior, or from an overview. Outside it only marked pixels can be foreground.
  std::optional<Box> frame_box;
  // If set, the prompt's prior is the mask on show, and its marks include the correction's stroke.
  const Correction* correction = nullptr;
  Cache cache;               // Read, then brought up to date.
  std::optional<Taps> taps;  // If set, it receives what passed between the stages of the close-up.
  Cut cut;                   // The result.
};

// Advances the jobs in step, so that a GPU gets each stage in one launch.
void segment(std::span<Job> jobs, const Engine& engine);

// The frame's box as far as the job tells it. Without one, the whole image must be looked at first.
std::optional<Box> given_box(const Job& job);

}  // namespace pgm
