// Where the work happens: a window of the image around the box, stretched over a grid of capped size.
#pragma once

#include "core/tensor.h"

namespace pgm {

struct Frame {
  Box box, window;  // In image pixels.
  int width, height;

  bool operator==(const Frame&) const = default;

  float grid_x(float image_x) const { return (image_x - window.x0) * width / window.width(); }
  float grid_y(float image_y) const { return (image_y - window.y0) * height / window.height(); }

  // The grid cells that the box covers at least half of; never none.
  Box grid_box() const;

  // A place on the grid in coordinates that run from -1 to 1 across the box.
  float box_u(float x) const { return 2 * (x - grid_x(box.x0)) / (grid_x(box.x1) - grid_x(box.x0)) - 1; }
  float box_v(float y) const { return 2 * (y - grid_y(box.y0)) / (grid_y(box.y1) - grid_y(box.y0)) - 1; }
};

// For the learned potentials: the box and 12% of its size around it, on a square grid.
Frame square_frame(Box box, Box image, int side);

// For the paper's potentials: the box and a ring of `ring` cells, shrunk only past `max_cells` cells.
Frame ring_frame(Box box, Box image, int ring, int max_cells);

// The image network's two inputs: colours and box cover per cell, and place in the box per 16 x 16 cells.
Tensor colour_input(const Frame& frame, const Planes<float>& rgb);
Tensor place_input(const Frame& frame);

}  // namespace pgm
