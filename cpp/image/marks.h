// Pixels whose label the user gave.
#pragma once

#include <span>
#include <vector>

#include "core/plane.h"
#include "core/runs.h"

namespace pgm {

// A dense map: positive for foreground, negative for background, zero for unmarked. Rows have no gaps.
struct MarkMap {
  int8_t* data;
  int width, height;

  int8_t* operator[](int y) const { return data + static_cast<size_t>(y) * width; }
};

// A map, and where to look in it.
struct Marks {
  MarkMap map{};
  std::vector<Run> runs;  // In the map's order. They hold every mark, and may hold unmarked pixels.
  Box foreground_bounds;
};

Marks find_marks(const MarkMap& map, Box within);

// Marks the pixels whose index lies within `radius` of the polyline (x, y), and always an unbroken line.
// Returns a box that holds them.
Box paint_stroke(const MarkMap& map, std::span<const std::array<double, 2>> points, double radius,
                 bool foreground);

}  // namespace pgm
