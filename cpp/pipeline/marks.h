// Pixels whose label the user gave.
#pragma once

#include <span>
#include <vector>

#include "pipeline/plane.h"

namespace pgm {

// A stretch of one row with one label. x1 is exclusive.
struct Run {
  int y, x0, x1;
  bool foreground;
};

using Marks = std::vector<Run>;

// A dense map: positive for foreground, negative for background, zero for unmarked. Rows have no gaps.
struct MarkMap {
  int8_t* data;
  int width, height;
};

// Appends the runs of equal values, other than zero, of row y from x0 to x1.
void append_runs(const int8_t* row, int x0, int x1, int y, Marks& runs);

Marks find_marks(const MarkMap& map, Box within);

Box foreground_bounds(const Marks& marks);

// Marks the pixels whose index lies within `radius` of the polyline (x, y), and always an unbroken line.
// Returns a box that holds them.
Box paint_stroke(const MarkMap& map, std::span<const std::array<double, 2>> points, double radius,
                 bool foreground);

}  // namespace pgm
