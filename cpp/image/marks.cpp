#include "image/marks.h"

#include <cmath>

namespace pgm {
namespace {

// The range of grid cells under the window's pixels from `from` to `to`, along one axis.
std::pair<int, int> cells_under(int from, int to, int64_t pixels, int64_t cells) {
  if (cells > pixels) {
    // An enlarged pixel gets the cells whose centres lie in it.
    const auto first_cell_in = [&](int64_t pixel) {
      return int((2 * pixel * cells + pixels - 1) / (2 * pixels));
    };
    return {first_cell_in(from), first_cell_in(to)};
  }
  // Otherwise a pixel gets the cell that holds its centre.
  const auto cell_at = [&](int64_t pixel) { return int((2 * pixel + 1) * cells / (2 * pixels)); };
  return {cell_at(from), cell_at(to - 1) + 1};
}

}  // namespace

Marks find_marks(const MarkMap& map, Box within) {
  // A run bridges gaps shorter than this, so that speckled marks make few runs.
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

std::vector<MarkedCells> marked_cells(const Marks& marks, const Frame& frame) {
  constexpr int8_t kBackgroundBit = 1;
  constexpr int8_t kForegroundBit = 2;
  const Box& window = frame.window;
  std::vector<MarkedCells> found;
  // The rows of pixels that fall on the same rows of cells are first merged into one.
  std::vector<int8_t> merged(marks.runs.empty() ? 0 : window.width());
  std::pair<int, int> merged_rows;
  const auto flush = [&] {
    for (int x = 0; x < std::ssize(merged);) {
      const int8_t bits = merged[x];
      const int end =
          find_in_row(merged.data(), x, window.width(), [&](auto other) { return other != bits; });
      if (bits) {
        const auto [left, right] = cells_under(x, end, window.width(), frame.width);
        const Box cells{left, merged_rows.first, right, merged_rows.second};
        found.push_back({cells, (bits & kBackgroundBit) != 0, (bits & kForegroundBit) != 0});
      }
      x = end;
    }
    std::ranges::fill(merged, 0);
  };
  for (const Run& run : marks.runs) {
    const Box seen = run.box().clipped(window).relative_to(window);
    if (seen.empty()) continue;
    const auto rows = cells_under(seen.y0, seen.y1, window.height(), frame.height);
    if (rows != merged_rows) flush();
    merged_rows = rows;
    int8_t* to = merged.data() + seen.x0;
    std::transform(to, to + seen.width(), marks.map[run.y] + window.x0 + seen.x0, to,
                   [](int8_t bits, int8_t mark) {
                     return bits | (mark < 0 ? kBackgroundBit : 0) | (mark > 0 ? kForegroundBit : 0);
                   });
  }
  flush();
  return found;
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
    const double dx = x1 - x0;
    const double dy = y1 - y0;
    const double length_squared = std::max(dx * dx + dy * dy, 1e-12);
    const int bottom = index(std::max(y0, y1) + radius + 1, map.height);
    for (int y = index(std::min(y0, y1) - radius, map.height); y < bottom; ++y) {
      // Only the part of the segment within `radius` of this row can reach it.
      const auto x_at = [&](double row, double if_horizontal) {
        return x0 + dx * (dy ? std::clamp((row - y0) / dy, 0.0, 1.0) : if_horizontal);
      };
      const auto [from, to] = std::minmax({x_at(y - radius, 0), x_at(y + radius, 1)});
      const Box span{index(from - radius, map.width), y, index(to + radius + 1, map.width), y + 1};
      for (int x = span.x0; x < span.x1; ++x) {
        const double along = std::clamp(((x - x0) * dx + (y - y0) * dy) / length_squared, 0.0, 1.0);
        const double off_x = x - x0 - along * dx;
        const double off_y = y - y0 - along * dy;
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
