#include "image/marks.h"

#include <cmath>

namespace pgm {

Marks find_marks(const MarkMap& map, Box within) {
  // Runs grow by whole steps, so that speckled marks make few.
  constexpr int kStep = 64;
  const auto marked = [](auto mark) { return mark != 0; };
  const auto foreground = [](auto mark) { return mark > 0; };
  Marks marks{map, {}, {}};
  Box& bounds = marks.foreground_bounds;
  for (int y = within.y0; y < within.y1; ++y) {
    const int8_t* row = map[y];
    for (int x = within.x0; (x = find_in_row(row, x, within.x1, marked)) < within.x1;) {
      const int start = x;
      for (int next = x; next < std::min(x + kStep, within.x1);) {
        x = std::min(next + kStep, within.x1);
        next = find_in_row(row, x, std::min(x + kStep, within.x1), marked);
      }
      marks.runs.push_back({y, start, x});
      for (int at = start; (at = find_in_row(row, at, x, foreground)) < x; at = bounds.x1)
        bounds = bounds.joined({at, y, at + 1, y + 1});
    }
  }
  return marks;
}

Box paint_stroke(const MarkMap& map, std::span<const std::array<double, 2>> points, double radius,
                 bool foreground) {
  radius = std::max(radius, 0.5) + 1e-9;
  const auto index = [](double at, int size) {
    return at > 0 ? static_cast<int>(std::min<double>(at, size)) : 0;
  };
  Box painted;
  for (size_t i = 0; i < points.size(); ++i) {
    const auto [x0, y0] = points[i ? i - 1 : 0];
    const auto [x1, y1] = points[i];
    const double dx = x1 - x0, dy = y1 - y0, length_squared = std::max(dx * dx + dy * dy, 1e-12);
    const int bottom = index(std::max(y0, y1) + radius + 1, map.height);
    for (int y = index(std::min(y0, y1) - radius, map.height); y < bottom; ++y) {
      // Only the part of the segment within `radius` of this row can reach it.
      const auto x_at = [&](double row, double level) {
        return x0 + dx * (dy ? std::clamp((row - y0) / dy, 0.0, 1.0) : level);
      };
      const auto [from, to] = std::minmax({x_at(y - radius, 0), x_at(y + radius, 1)});
      const Box span{index(from - radius, map.width), y, index(to + radius + 1, map.width), y + 1};
      for (int x = span.x0; x < span.x1; ++x) {
        const double along = std::clamp(((x - x0) * dx + (y - y0) * dy) / length_squared, 0.0, 1.0);
        const double off_x = x - x0 - along * dx, off_y = y - y0 - along * dy;
        const bool holds_point = x == std::floor(x1 + 0.5) && y == std::floor(y1 + 0.5);
        if (holds_point || off_x * off_x + off_y * off_y <= radius * radius) {
          map[y][x] = foreground ? 1 : -1;
        }
      }
      painted = painted.joined(span);
    }
  }
  return painted;
}

}  // namespace pgm
