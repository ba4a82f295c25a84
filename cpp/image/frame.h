// Where the work happens: a window of the image around a box, stretched over a grid of capped size.
#pragma once

#include <vector>

#include "core/box.h"

namespace pgm {

struct Frame {
  Box box;     // In image pixels. The object lies within it.
  Box window;  // In image pixels: the box and some of its surroundings.
  int width;   // Of the grid, in cells.
  int height;

  bool operator==(const Frame&) const = default;

  float grid_x(float image_x) const { return (image_x - window.x0) * width / window.width(); }
  float grid_y(float image_y) const { return (image_y - window.y0) * height / window.height(); }

  // The grid cells that the box covers at least half of. There is always at least one.
  Box grid_box() const;

  // A place on the grid in coordinates that run from -1 to 1 across the box.
  float box_u(float x) const { return 2 * (x - grid_x(box.x0)) / (grid_x(box.x1) - grid_x(box.x0)) - 1; }
  float box_v(float y) const { return 2 * (y - grid_y(box.y0)) / (grid_y(box.y1) - grid_y(box.y0)) - 1; }
};

// Each cell's share inside a box of the image.
class BoxCover {
 public:
  BoxCover(const Frame& frame, Box box);

  float at(int x, int y) const { return columns_[x] * rows_[y]; }

 private:
  std::vector<float> columns_;
  std::vector<float> rows_;
};

// For a model: the box and 12% of its size around it, on a square grid.
Frame square_frame(Box box, Box image, int side);

// For the paper's method: the box and a ring of `ring` cells, shrunk only past `max_cells` cells.
Frame ring_frame(Box box, Box image, int ring, int max_cells);

}  // namespace pgm
