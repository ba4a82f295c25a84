#include "pipeline/marks.h"

#include <cmath>
#include <cstring>

namespace pgm {

void append_runs(const int8_t* row, int x0, int x1, int y, Marks& runs) {
  for (int x = x0; x < x1;) {
    const int start = x;
    const int8_t value = row[x++];
    const auto all_equal = [&](int count) {
      uint64_t differences = 0, word;
      for (int i = 0; i < count; i += 8)
        std::memcpy(&word, row + x + i, 8), differences |= word ^ uint8_t(value) * 0x0101010101010101u;
      return differences == 0;
    };
    while (x + 64 <= x1 && all_equal(64)) x += 64;
    while (x + 8 <= x1 && all_equal(8)) x += 8;
    while (x < x1 && row[x] == value) ++x;
    if (value) runs.push_back({y, start, x, value > 0});
  }
}

Marks find_marks(const MarkMap& map, Box within) {
  Marks marks;
  for (int y = within.y0; y < within.y1; ++y)
    append_runs(map.data + static_cast<size_t>(y) * map.width, within.x0, within.x1, y, marks);
  return marks;
}

Box foreground_bounds(const Marks& marks) {
  Box bounds;
  for (const Run& run : marks) {
    if (run.foreground) bounds = bounds.joined({run.x0, run.y, run.x1, run.y + 1});
  }
  return bounds;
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
          map.data[static_cast<size_t>(y) * map.width + x] = foreground ? 1 : -1;
        }
      }
      painted = painted.joined(span);
    }
  }
  return painted;
}

}  // namespace pgm
