#include "graph/superpixels.h"

#include <cmath>

#include "core/vec.h"

namespace pgm::PGM_LEVEL {
namespace {

// A cell's key holds its distance from a seed above that seed's label, so the lesser key is the nearer seed.
using Keys = Plane<uint32_t>;
constexpr uint32_t kUnreached = 1u << 30;

// The last block of each axis overlaps the one before.
Keys transposed(const Keys& source) {
  Keys result(source.height(), source.width());
  for (int y = 0; y < source.height(); y += kLanes) {
    const int top = std::min(y, source.height() - kLanes);
    for (int x = 0; x < source.width(); x += kLanes) {
      const int left = std::min(x, source.width() - kLanes);
      Vec block[kLanes];
      for (int row = 0; row < kLanes; ++row) block[row] = load(source[top + row] + left);
      transpose(block);
      for (int column = 0; column < kLanes; ++column)
        std::memcpy(result[left + column] + top, block + column, sizeof(Vec));
    }
  }
  return result;
}

// What the step to each cell adds to a key, from the cell `back` places before it.
Keys step_costs(const Planes<float>& lab, int back, int label_bits) {
  Keys costs(lab[0].width(), lab[0].height());
  // No path along a column and then a row may add up to kUnreached.
  const float most = (kUnreached >> label_bits) / (costs.width() + costs.height());
  const float* __restrict lightness = lab[0].data();
  const float* __restrict a = lab[1].data();
  const float* __restrict b = lab[2].data();
  uint32_t* __restrict to = costs.data();
  std::fill_n(to, back, kUnreached);
  for (size_t i = back, end = costs.size(); i < end; ++i) {
    const auto square = [&](const float* plane) {
      return (plane[i] - plane[i - back]) * (plane[i] - plane[i - back]);
    };
    const float change = square(lightness) + 2 * (square(a) + square(b));
    const float cost = 2 + 4 * std::sqrt(change);
    to[i] = static_cast<int32_t>(cost < most ? cost : most) << label_bits;
  }
  return costs;
}

// Carries the keys down the columns, and then up.
void sweep(Keys& keys, const Keys& costs) {
  const auto relax = [&](int y, int from) {
    uint32_t* __restrict own = keys[y];
    const uint32_t* __restrict other = keys[from];
    const uint32_t* __restrict cost = costs[std::max(y, from)];
    for (int x = 0, width = keys.width(); x < width; ++x) own[x] = std::min(own[x], other[x] + cost[x]);
  };
  for (int y = 1; y < keys.height(); ++y) relax(y, y - 1);
  for (int y = keys.height() - 2; y >= 0; --y) relax(y, y + 1);
}

void wall_off(Keys& costs, Box box) {
  for (const int y : {box.y0, box.y1}) {
    if (y < costs.height()) std::fill_n(costs[y] + box.x0, box.width(), kUnreached);
  }
}

}  // namespace

Plane<int32_t> nearest_seeds(const Planes<float>& lab, Box box, const std::vector<Cell>& seeds) {
  const int width = lab[0].width();
  const int label_bits = std::bit_width(seeds.size());
  Keys down = step_costs(lab, width, label_bits);
  Keys across = transposed(step_costs(lab, 1, label_bits));
  wall_off(down, box);
  wall_off(across, {box.y0, box.x0, box.y1, box.x1});
  Keys keys(width, lab[0].height(), kUnreached);
  for (uint32_t label = 0; label < seeds.size(); ++label) keys[seeds[label].y][seeds[label].x] = label;
  // Seeds are a few cells apart, so paths of more turns than this are seldom shorter.
  sweep(keys, down);
  for (int round = 0; round < 2; ++round) {
    keys = transposed(keys);
    sweep(keys, across);
    keys = transposed(keys);
    sweep(keys, down);
  }
  Plane<int32_t> labels(width, keys.height());
  std::transform(keys.data(), keys.data() + keys.size(), labels.data(),
                 [mask = (1u << label_bits) - 1](uint32_t key) { return key & mask; });
  return labels;
}

Plane<uint8_t> colour_gradient(const Planes<float>& lab) {
  const int width = lab[0].width();
  const int height = lab[0].height();
  Plane<uint8_t> gradient(width, height);
  Plane<float> squares(width, 1);
  for (int y = 0; y < height; ++y) {
    float* __restrict square = squares.data();
    std::fill_n(square, width, 0.f);
    for (const auto& channel : lab) {
      const float* above = channel[std::max(y - 1, 0)];
      const float* row = channel[y];
      const float* below = channel[std::min(y + 1, height - 1)];
      const auto add = [&](int x, int left, int right) {
        const float dx = row[right] - row[left];
        const float dy = below[x] - above[x];
        square[x] += dx * dx + dy * dy;
      };
      add(0, 0, std::min(1, width - 1));
      for (int x = 1; x < width - 1; ++x) add(x, x - 1, x + 1);
      if (width > 1) add(width - 1, width - 2, width - 1);
    }
    uint8_t* __restrict level = gradient[y];
    for (int x = 0; x < width; ++x) {
      level[x] = std::min(static_cast<int>(7 * std::sqrt(std::sqrt(square[x]))), kGradientLevels - 1);
    }
  }
  return gradient;
}

}  // namespace pgm::PGM_LEVEL
