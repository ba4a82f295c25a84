#include "engine/predictor.h"

#include <cmath>

namespace pgm {

Tensor prompt_planes(const Query& query, bool with_marks) {
  const Frame& frame = query.frame;
  const Prompt& prompt = query.prompt;
  Tensor planes(frame.height, frame.width, kPromptPlanes, 0.f);
  if (prompt.box) {
    const BoxCover cover(frame, *prompt.box);
    for (int y = 0; y < frame.height; ++y) {
      for (int x = 0; x < frame.width; ++x) planes.at(y, x)[kBoxCover] = cover.at(x, y);
    }
  }
  if (!with_marks) return planes;

  for (const auto& [cells, background, foreground] : marked_cells(prompt.marks, frame)) {
    for (int y = cells.y0; y < cells.y1; ++y) {
      for (int x = cells.x0; x < cells.x1; ++x) {
        if (foreground) planes.at(y, x)[kForegroundMarks] = 1;
        if (background) planes.at(y, x)[kBackgroundMarks] = 1;
      }
    }
  }
  if (prompt.prior.given()) {
    const Plane<float> mean = average_prior(prompt.prior, query.image, frame);
    for (int i = 0; i < planes.rows(); ++i)
      planes[i][kSignedPrior] = std::clamp(2 * mean.data()[i] - 1, -1.f, 1.f);
  }
  return planes;
}

Tensor interleaved(const Planes<float>& colours) {
  Tensor cells(colours[0].height(), colours[0].width(), 3);
  for (int i = 0; i < cells.rows(); ++i) {
    // Rounding in the resampling can pass 255 by a hair.
    for (int c = 0; c < 3; ++c) cells[i][c] = std::min(colours[c].data()[i], 255.f);
  }
  return cells;
}

}  // namespace pgm
