// A model's first stage: from the frame's colours and the prompt to a logit and an embedding for each place.
#pragma once

#include "core/tensor.h"
#include "graph/prompt.h"
#include "image/frame.h"

namespace pgm {

// The channels of the prompt planes.
enum PromptPlane {
  kBoxCover,         // Each cell's share inside the prompt's box; zero without a box.
  kForegroundMarks,  // One in each cell that holds a marked pixel.
  kBackgroundMarks,
  kSignedPrior,  // 2p - 1, for each cell's mean p of the prior; zero without a prior.
  kPromptPlanes
};

// sRGB from 0 to 255 on the frame's grid.
using GridColours = std::shared_ptr<const Planes<float>>;

// What `encode` made of a window. Only the predictor that made it knows its type.
using Encoding = std::shared_ptr<const void>;

struct Query {
  const Frame& frame;
  const Prompt& prompt;
  Box image;
  const void* encoding = nullptr;
};

// What the prompt planes say beside the box, in a form that is quick to make and to read.
struct GridPrompt {
  bool has_box = false;
  Plane<uint8_t> marks;       // Bit 0 for foreground and bit 1 for background. Empty without marks.
  Plane<float> signed_prior;  // Empty without a prior.
};

GridPrompt grid_prompt(const Query& query);

// (height, width, kPromptPlanes). Without `with_marks`, all but the box's cover is zero.
Tensor prompt_planes(const Query& query, bool with_marks);

// As (height, width, 3).
Tensor interleaved(const Planes<float>& colours);

// Both steps may be called from several threads at once.
class Predictor {
 public:
  virtual ~Predictor() = default;

  // Whether the output depends on the marks and the prior. If not, it is kept for as long as the box stands.
  virtual bool reads_marks() const = 0;

  // A predictor in the core is called for one job at a time, on any thread of the pool. Any other is called
  // on the caller's thread, with all the jobs that are in step.
  virtual bool runs_in_core() const = 0;

  // Depends on the image and the window only, and is kept for as long as they stand.
  virtual std::vector<Encoding> encode(std::span<const GridColours> colours) const = 0;

  // For each query, a map of any height and width that spans the window. Channel 0 is the logit.
  virtual std::vector<Tensor> predict(std::span<const Query> queries) const = 0;
};

}  // namespace pgm
