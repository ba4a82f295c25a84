#include "graph/superpixels.h"

#include <cmath>
#include <random>

namespace pgm {
namespace {

// Tiles the area at a random offset, and seeds each tile at its smoothest cell within `reach` of its middle.
void place_seeds(const Plane<uint8_t>& gradient, Box area, double spacing, int reach, std::mt19937& random,
                 std::vector<Cell>& seeds) {
  if (area.empty()) return;
  const auto cuts = [&](int from, int to) {
    std::vector<int> at{from};
    for (double next = from + spacing * (0.5 + random() / 0x1p32); next < to - spacing / 2; next += spacing) {
      if (static_cast<int>(next) > at.back()) at.push_back(static_cast<int>(next));
    }
    at.push_back(to);
    return at;
  };
  const auto columns = cuts(area.x0, area.x1);
  const auto rows = cuts(area.y0, area.y1);
  for (size_t j = 1; j < rows.size(); ++j) {
    for (size_t i = 1; i < columns.size(); ++i) {
      // A key that orders cells by gradient, then by nearness to the tile's centre, then by position.
      uint64_t best = UINT64_MAX;
      const int middle_x = (columns[i - 1] + columns[i]) / 2;
      const int middle_y = (rows[j - 1] + rows[j]) / 2;
      const Box searched = Box{middle_x, middle_y, middle_x, middle_y}
                               .grown(reach, reach)
                               .clipped({columns[i - 1], rows[j - 1], columns[i], rows[j]});
      for (int y = searched.y0; y < searched.y1; ++y) {
        const uint64_t dy = std::abs(2 * y + 1 - rows[j - 1] - rows[j]);
        for (int x = searched.x0; x < searched.x1; ++x) {
          const uint64_t off_centre =
              std::min<uint64_t>(dy + std::abs(2 * x + 1 - columns[i - 1] - columns[i]), 0xffff);
          const uint32_t position = y * gradient.width() + x;
          best = std::min(best, uint64_t{gradient[y][x]} << 48 | off_centre << 32 | position);
        }
      }
      seeds.push_back({int(uint32_t(best) % gradient.width()), int(uint32_t(best) / gradient.width())});
    }
  }
}

// Meyer's flooding over a padded copy of the gradient. A cell takes the label of the first neighbour to reach
// it.
class Flood {
 public:
  explicit Flood(const Plane<uint8_t>& gradient)
      : gradient_(gradient),
        open_(gradient.width() + 2, gradient.height() + 2, 0),
        label_(open_.width(), open_.height()),
        queues_(2, static_cast<int>(gradient.size()) + kGradientLevels + 1) {}

  void open(Box area) {
    for (int y = area.y0; y < area.y1; ++y) {
      const uint8_t* __restrict from = gradient_[y];
      uint8_t* __restrict to = open_[y + 1] + 1;
      for (int x = area.x0; x < area.x1; ++x) to[x] = from[x] + 1;
      for (int x = area.x0; x < area.x1; ++x) ++population_[from[x] + 1];
    }
  }

  // Floods the open cells from seeds[first:last].
  void run(const std::vector<Cell>& seeds, int first, int last) {
    // There is a queue for each gradient level, and queue 0 holds the cells at or below the water. Each queue
    // has a spare entry, so that a cell can be written first and counted only if it belongs there.
    Entry* start[kGradientLevels + 1];
    Entry* end[kGradientLevels + 1];
    Entry* next = queues_.data();
    for (int level = kGradientLevels; level >= 0; --level) {
      start[level] = next;
      end[level] = next;
      next += population_[level] + 1;
    }
    population_ = {};
    uint8_t* open = open_.data();
    int32_t* label = label_.data();
    const int stride = open_.width();
    for (int index = first; index < last; ++index) {
      const int cell = (seeds[index].y + 1) * stride + seeds[index].x + 1;
      *end[open[cell]]++ = {cell, index};
      open[cell] = 0;
    }
    for (int water = 1; water <= kGradientLevels; ++water) {
      Entry* head = start[0];
      Entry* tail = std::copy(start[water], end[water], head);
      for (; head != tail; ++head) {
        const auto [cell, owner] = *head;
        label[cell] = owner;
        for (const int neighbour : {cell - stride, cell - 1, cell + 1, cell + stride}) {
          const int level = open[neighbour];
          open[neighbour] = 0;
          const Entry entry{neighbour, owner};
          *end[level > water ? level : water] = entry;
          *tail = entry;
          tail += unsigned(level - 1) < unsigned(water);  // open, and not above the water
          end[level] += level > water;
        }
      }
    }
  }

  Plane<int32_t> labels() const {
    Plane<int32_t> result(gradient_.width(), gradient_.height());
    for (int y = 0; y < result.height(); ++y) std::copy_n(label_[y + 1] + 1, result.width(), result[y]);
    return result;
  }

 private:
  struct Entry {
    int32_t cell, owner;
  };

  const Plane<uint8_t>& gradient_;
  Plane<uint8_t> open_;  // The gradient plus one while a cell is free to take, else zero.
  Plane<int32_t> label_;
  Plane<Entry> queues_;
  std::array<int, kGradientLevels + 1> population_{};
};

std::array<Box, 4> sides_around(Box box, Box grid) {
  return {Box{0, 0, grid.x1, box.y0}, Box{0, box.y0, box.x0, box.y1}, Box{box.x1, box.y0, grid.x1, box.y1},
          Box{0, box.y1, grid.x1, grid.y1}};
}

// All but the labels.
Superpixels seeded(const Plane<uint8_t>& gradient, Box box, int count, int reach, uint32_t seed) {
  // In a thin box a tile is as thick as the box, and only its length is free.
  const double longer = std::max(box.width(), box.height());
  const double spacing = std::max({1.0, std::sqrt(double(box.area()) / count), longer / count});
  std::mt19937 random(seed);
  Superpixels result;
  place_seeds(gradient, box, spacing, reach, random, result.seeds);
  result.inside = static_cast<int>(result.seeds.size());
  // Known background needs less detail.
  for (const Box side : sides_around(box, gradient.bounds()))
    place_seeds(gradient, side, std::max(1.5 * spacing, 3.0), reach, random, result.seeds);
  return result;
}

}  // namespace

Superpixels watershed(const Plane<uint8_t>& gradient, Box box, int count, uint32_t seed) {
  Superpixels result = seeded(gradient, box, count, std::max(gradient.width(), gradient.height()), seed);
  Flood flood(gradient);
  flood.open(box);
  flood.run(result.seeds, 0, result.inside);
  for (const Box side : sides_around(box, gradient.bounds())) flood.open(side);
  flood.run(result.seeds, result.inside, static_cast<int>(result.seeds.size()));
  result.labels = flood.labels();
  return result;
}

Superpixels geodesic_superpixels(const Planes<float>& lab, const Plane<uint8_t>& gradient, Box box, int count,
                                 uint32_t seed) {
  Superpixels result = seeded(gradient, box, count, 1, seed);
  result.labels = PGM_DISPATCH(nearest_seeds)(lab, box, result.seeds);
  return result;
}

}  // namespace pgm
