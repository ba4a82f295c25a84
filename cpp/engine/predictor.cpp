#include "engine/predictor.h"

#include <cmath>

namespace pgm {

GridPrompt grid_prompt(const Query& query) {
  const Frame& frame = query.frame;
  const Prompt& prompt = query.prompt;
  GridPrompt grid;
  grid.has_box = prompt.box && !prompt.box->clipped(frame.window).empty();
  if (!prompt.marks.runs.empty()) grid.marks = Plane<uint8_t>(frame.width, frame.height, 0);
  for (const auto& [cells, background, foreground] : marked_cells(prompt.marks, frame)) {
    for (int y = cells.y0; y < cells.y1; ++y) {
      for (int x = cells.x0; x < cells.x1; ++x) grid.marks[y][x] |= foreground | background << 1;
    }
  }
  if (prompt.prior.given()) grid.signed_prior = average_prior(prompt.prior, query.image, frame);
  for (float& mean : std::span(grid.signed_prior.data(), grid.signed_prior.size()))
    mean = std::clamp(2 * mean - 1, -1.f, 1.f);
  return grid;
}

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

  const auto [has_box, marks, signed_prior] = grid_prompt(query);
  for (size_t i = 0; i < marks.size(); ++i) {
    planes[i][kForegroundMarks] = marks.data()[i] & 1;
    planes[i][kBackgroundMarks] = marks.data()[i] >> 1;
  }
  for (size_t i = 0; i < signed_prior.size(); ++i) planes[i][kSignedPrior] = signed_prior.data()[i];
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
