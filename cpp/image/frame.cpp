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
  const int x0 = std::min(rounded(grid_x(box.x0)), width - 1),
            y0 = std::min(rounded(grid_y(box.y0)), height - 1);
  return {x0, y0, std::clamp(rounded(grid_x(box.x1)), x0 + 1, width),
          std::clamp(rounded(grid_y(box.y1)), y0 + 1, height)};
}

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

Tensor colour_input(const Frame& frame, const Planes<float>& rgb) {
  // ImageNet's statistics, which the network's first weights were made for.
  constexpr float kMean[] = {123.675f, 116.28f, 103.53f}, kScale[] = {1 / 58.395f, 1 / 57.12f, 1 / 57.375f};
  const auto cover_x = cover(frame.width, frame.grid_x(frame.box.x0), frame.grid_x(frame.box.x1));
  const auto cover_y = cover(frame.height, frame.grid_y(frame.box.y0), frame.grid_y(frame.box.y1));
  Tensor input(frame.height, frame.width, 4);
  for (int y = 0; y < frame.height; ++y) {
    float* __restrict cell = input.at(y, 0);
    const float *red = rgb[0][y], *green = rgb[1][y], *blue = rgb[2][y];
    for (int x = 0; x < frame.width; ++x, cell += 4) {
      cell[0] = (red[x] - kMean[0]) * kScale[0];
      cell[1] = (green[x] - kMean[1]) * kScale[1];
      cell[2] = (blue[x] - kMean[2]) * kScale[2];
      cell[3] = cover_x[x] * cover_y[y];
    }
  }
  return input;
}

Tensor place_input(const Frame& frame) {
  const Box &box = frame.box, &window = frame.window;
  const float aspect = std::clamp(std::log(float(box.width()) / box.height()), -2.f, 2.f);
  const float sides_at_border =
      (box.x0 == window.x0) + (box.y0 == window.y0) + (box.x1 == window.x1) + (box.y1 == window.y1);
  Tensor input(frame.height / 16, frame.width / 16, 8);
  for (int y = 0; y < input.height(); ++y) {
    for (int x = 0; x < input.width(); ++x) {
      const float u = std::min(std::abs(frame.box_u(16 * x + 8)), 1.5f);
      const float v = std::clamp(frame.box_v(16 * y + 8), -1.5f, 1.5f);
      const float place[] = {u,     v,      std::abs(v),        std::max(u, std::abs(v)), u * u + v * v,
                             u * v, aspect, sides_at_border / 2};
      std::copy_n(place, 8, input.at(y, x));
    }
  }
  return input;
}

}  // namespace pgm
