#include "image/frame.h"

#include <cmath>
#include <vector>

namespace pgm {
namespace {

int rounded(double value) { return static_cast<int>(std::lround(value)); }

// How much of each cell lies between `from` and `to`.
std::vector<float> cover(int cells, float from, float to) {
  std::vector<float> shares(cells);
  for (int i = 0; i < cells; ++i) shares[i] = std::max(0.f, std::min(to, i + 1.f) - std::max(from, float(i)));
  return shares;
}

}  // namespace

Box Frame::grid_box() const {
  const int x0 = std::min(rounded(grid_x(box.x0)), width - 1);
  const int y0 = std::min(rounded(grid_y(box.y0)), height - 1);
  return {x0, y0, std::clamp(rounded(grid_x(box.x1)), x0 + 1, width),
          std::clamp(rounded(grid_y(box.y1)), y0 + 1, height)};
}

BoxCover::BoxCover(const Frame& frame, Box box)
    : columns_(cover(frame.width, frame.grid_x(box.x0), frame.grid_x(box.x1))),
      rows_(cover(frame.height, frame.grid_y(box.y0), frame.grid_y(box.y1))) {}

Frame square_frame(Box box, Box image, int side) {
  const auto margin = [](int size) { return std::max(1, rounded(0.12 * size)); };
  return {box, box.grown(margin(box.width()), margin(box.height())).clipped(image), side, side};
}

Frame ring_frame(Box box, Box image, int ring, int max_cells) {
  const double cell = std::max(1.0, std::sqrt(double(box.area()) / max_cells));
  const Box window = box.grown(rounded(ring * cell), rounded(ring * cell)).clipped(image);
  const auto cells = [&](int size) { return std::clamp(rounded(size / cell), 1, 4096); };
  return {box, window, cells(window.width()), cells(window.height())};
}

}  // namespace pgm
