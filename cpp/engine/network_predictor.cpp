#include "engine/network_predictor.h"

#include <cmath>

namespace pgm {

Tensor colour_input(const Planes<float>& rgb, const Query& query, bool reads_marks) {
  // ImageNet's statistics, which the network's first weights were made for.
  constexpr float kMean[] = {123.675f, 116.28f, 103.53f};
  constexpr float kScale[] = {1 / 58.395f, 1 / 57.12f, 1 / 57.375f};
  const Frame& frame = query.frame;
  const BoxCover cover(frame, frame.box);
  Tensor colours(frame.height, frame.width, kColourChannels);
  for (int y = 0; y < frame.height; ++y) {
    float* __restrict cell = colours.at(y, 0);
    const float* red = rgb[0][y];
    const float* green = rgb[1][y];
    const float* blue = rgb[2][y];
    for (int x = 0; x < frame.width; ++x) {
      cell[0] = (red[x] - kMean[0]) * kScale[0];
      cell[1] = (green[x] - kMean[1]) * kScale[1];
      cell[2] = (blue[x] - kMean[2]) * kScale[2];
      cell[3] = cover.at(x, y);
      cell += kColourChannels;
    }
  }
  if (!reads_marks) return colours;

  const Tensor planes = prompt_planes(query, true);
  Tensor input(frame.height, frame.width, kColourChannels + kPromptPlanes);
  for (int i = 0; i < input.rows(); ++i) {
    std::copy_n(colours[i], kColourChannels, input[i]);
    std::copy_n(planes[i], kPromptPlanes, input[i] + kColourChannels);
  }
  return input;
}

Tensor place_input(const Frame& frame) {
  const Box& box = frame.box;
  const Box& window = frame.window;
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
      std::ranges::copy(place, input.at(y, x));
    }
  }
  return input;
}

std::vector<Tensor> NetworkPredictor::predict(std::span<const Query> queries) const {
  std::vector<Tensor> maps;
  for (const Query& query : queries) {
    const auto& rgb = *static_cast<const Planes<float>*>(query.encoding);
    maps.push_back(network_.run(colour_input(rgb, query, reads_marks()), place_input(query.frame)));
  }
  return maps;
}

}  // namespace pgm
