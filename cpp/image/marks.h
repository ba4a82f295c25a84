// Pixels whose label the user gave.
#pragma once

#include <span>
#include <vector>

#include "core/plane.h"
#include "core/runs.h"
#include "image/frame.h"

namespace pgm {

// A dense map: positive for foreground, negative for background, zero for unmarked. Rows have no gaps.
struct MarkMap {
  int8_t* data;
  int width, height;

  int8_t* operator[](int y) const { return data + static_cast<size_t>(y) * width; }
};

// A map, and the stretches of it that hold marks.
struct Marks {
  MarkMap map{};
  std::vector<Run> runs;  // In the map's order. They hold every mark, and may hold unmarked pixels.
  Box foreground_bounds;
};

Marks find_marks(const MarkMap& map, Box within);

// A rectangle of the grid, each of whose cells holds a marked pixel of these labels.
struct MarkedCells {
  Box cells;
  bool background;
  bool foreground;
};

// Every mark in the frame's window reaches at least one cell. The rectangles may overlap.
std::vector<MarkedCells> marked_cells(const Marks& marks, const Frame& frame);

// Marks the pixels that lie within `radius` of the polyline (x, y). Even a radius of zero leaves no gaps.
// Returns a box that holds them.
Box paint_stroke(const MarkMap& map, std::span<const std::array<double, 2>> points, double radius,
                 bool foreground);

}  // namespace pgm
