#include "edge/amend.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/runs.h"

namespace pgm {
namespace {

// The trusted part is looked at in about this many tiles each way.
constexpr int kTiles = 96;
// Two cuts of one object differ by slivers all along the outline. A change follows these for this many tiles
// only, or every click would redraw the whole outline.
constexpr int8_t kSliverReach = 12;
// Where the proposal's logit is under this size it is a guess, and a tile of guesses counts for several.
constexpr int8_t kGuess = 1.2f * kLogitScale;
constexpr int8_t kStepsOfAGuess = 2;
// A click close to the outline is about the outline, and whoever means a whole part clicks well inside it. So
// a change that is this many times deeper than the click is taken only round the click.
constexpr float kDeepChange = 2.5f;

// The pixels to which the proposal gives the label, and the mask does not.
class Disagreement {
 public:
  Disagreement(Logits& logits, const Logits& proposal, Box place, bool label)
      : logits_(logits), proposal_(proposal), place_(place), label_(label) {}

  bool at(int x, int y) const { return (proposed(x, y) > 0) == label_ && !has_label(x, y); }
  bool has_label(int x, int y) const { return (logits_[y][x] > 0) == label_; }
  void adopt(int x, int y) { logits_[y][x] = proposed(x, y); }

  // Adds one to the count of each column that disagrees in row y, with a proposed logit beyond `margin`.
  void count_row(int y, int left, int8_t margin, std::vector<int32_t>& counts) const {
    const int8_t* shown = logits_[y] + left;
    const int8_t* proposed = proposal_[y - place_.y0] + (left - place_.x0);
    const bool label = label_;
    const int8_t level = label ? margin : -margin;
    for (size_t i = 0; i < counts.size(); ++i)
      counts[i] += ((proposed[i] > level) == label) & ((shown[i] > 0) != label);
  }

 private:
  int8_t proposed(int x, int y) const { return proposal_[y - place_.y0][x - place_.x0]; }

  Logits& logits_;
  const Logits& proposal_;
  Box place_;
  bool label_;
};

struct Pixel {
  int x;
  int y;
};

// The tiles that a change can spread to from the stroke.
class Reach {
 public:
  Reach(const Disagreement& disagreement, Box area, const std::vector<Pixel>& seeds, Box stroke)
      : area_(area),
        centre_{stroke.x0 + stroke.width() / 2, stroke.y0 + stroke.height() / 2},
        side_(std::max(2, std::max(area.width(), area.height()) / kTiles)),
        counts_(count(disagreement, 0)),
        sure_counts_(count(disagreement, kGuess)),
        steps_left_(counts_.width(), counts_.height(), 0) {
    for (const auto [x, y] : seeds) {
      if (area.contains(x, y)) visit({(x - area.x0) / side_, (y - area.y0) / side_}, kSliverReach);
    }
    spread();
    const float depth = change_depth();
    const float own_depth = std::max<float>(std::hypot(stroke.width(), stroke.height()) / 2.f + 1.f,
                                            distance_to_outline(disagreement, depth / kDeepChange + 1));
    if (depth > kDeepChange * own_depth) radius_ = kDeepChange * own_depth;
  }

  bool contains(int x, int y) const {
    return area_.contains(x, y) && steps_left_[(y - area_.y0) / side_][(x - area_.x0) / side_] > 0 &&
           squared_distance(x, y) <= radius_ * radius_;
  }

 private:
  float squared_distance(int x, int y) const {
    const float across = x - centre_.x, down = y - centre_.y;
    return across * across + down * down;
  }

  // From the stroke's centre to the nearest pixel that has its label already, or else `limit`.
  float distance_to_outline(const Disagreement& disagreement, float limit) const {
    const Box around =
        Box{centre_.x, centre_.y, centre_.x + 1, centre_.y + 1}.grown(int(limit), int(limit)).clipped(area_);
    float least = limit * limit;
    for (int y = around.y0; y < around.y1; y += side_ / 2) {
      for (int x = around.x0; x < around.x1; x += side_ / 2) {
        if (disagreement.has_label(x, y)) least = std::min(least, squared_distance(x, y));
      }
    }
    return std::sqrt(least);
  }

  // The radius of the largest disc within the tiles that were reached, by a 3-4 chamfer distance.
  float change_depth() const {
    const int width = counts_.width(), height = counts_.height();
    Plane<int16_t> depths(width + 2, height + 2, 0);
    const auto through = [&](int x, int y, int step) {
      const int16_t* row = depths[y + step] + x;
      return std::min({depths[y][x + step] + 3, row[0] + 3, row[-1] + 4, row[1] + 4});
    };
    for (int y = 1; y <= height; ++y) {
      for (int x = 1; x <= width; ++x) {
        const bool inside = steps_left_[y - 1][x - 1] && counts_[y - 1][x - 1] > int64_t{side_} * side_ / 2;
        if (inside) depths[y][x] = through(x, y, -1);
      }
    }
    int16_t deepest = 0;
    for (int y = height; y >= 1; --y) {
      for (int x = width; x >= 1; --x) {
        int16_t& depth = depths[y][x];
        if (!depth) continue;
        depth = std::min<int>(depth, through(x, y, 1));
        deepest = std::max(deepest, depth);
      }
    }
    return deepest / 3.f * side_;
  }

  Plane<int32_t> count(const Disagreement& disagreement, int8_t margin) const {
    Plane<int32_t> counts((area_.width() + side_ - 1) / side_, (area_.height() + side_ - 1) / side_, 0);
    std::vector<int32_t> columns(area_.width());
    for (int row = 0; row < counts.height(); ++row) {
      std::ranges::fill(columns, 0);
      const int top = area_.y0 + row * side_;
      for (int y = top; y < std::min(top + side_, area_.y1); ++y)
        disagreement.count_row(y, area_.x0, margin, columns);
      for (int tile = 0, x = 0; tile < counts.width(); ++tile) {
        for (const int end = std::min(x + side_, area_.width()); x < end; ++x)
          counts[row][tile] += columns[x];
      }
    }
    return counts;
  }

  void visit(Pixel tile, int8_t steps) {
    if (steps <= steps_left_[tile.y][tile.x]) return;
    steps_left_[tile.y][tile.x] = steps;
    queue_.push_back(tile);
  }

  // A tile that surely disagrees throughout is no sliver, and renews the reach.
  void spread() {
    for (size_t next = 0; next < queue_.size(); ++next) {
      const auto [x, y] = queue_[next];
      const int8_t steps = steps_left_[y][x];
      const Box around = Box{x - 1, y - 1, x + 2, y + 2}.clipped(counts_.bounds());
      for (int row = around.y0; row < around.y1; ++row) {
        for (int column = around.x0; column < around.x1; ++column) {
          if (!counts_[row][column]) continue;
          const int64_t sure = sure_counts_[row][column];
          const bool is_full = sure == int64_t{side_} * side_;
          visit({column, row}, is_full ? kSliverReach : steps - (sure ? 1 : kStepsOfAGuess));
        }
      }
    }
  }

  Box area_;
  Pixel centre_;
  float radius_ = INFINITY;
  int side_;
  Plane<int32_t> counts_;
  Plane<int32_t> sure_counts_;
  Plane<int8_t> steps_left_;
  std::vector<Pixel> queue_;
};

// Fills row by row from the pending pixels, across corners too. Returns the bounds of what it adopted.
Box flood(Disagreement& disagreement, const Reach& reach, std::vector<Pixel> pending) {
  const auto is_open = [&](int x, int y) { return reach.contains(x, y) && disagreement.at(x, y); };
  Box changed;
  while (!pending.empty()) {
    const auto [start, y] = pending.back();
    pending.pop_back();
    if (!is_open(start, y)) continue;
    int left = start;
    while (is_open(left - 1, y)) --left;
    int right = left;
    for (; is_open(right, y); ++right) disagreement.adopt(right, y);
    changed = changed.joined({left, y, right, y + 1});
    for (const int row : {y - 1, y + 1}) {
      bool in_run = false;
      for (int x = left - 1; x <= right; ++x) {
        const bool open = is_open(x, row);
        if (open && !in_run) pending.push_back({x, row});
        in_run = open;
      }
    }
  }
  return changed;
}

}  // namespace

Box amend(Logits& logits, const Logits& proposal, Box proposal_place, Box trusted,
          const Plane<int8_t>& stroke, Box stroke_place, bool label) {
  const auto for_stroke = [&](const auto& visit) {
    for (int y = 0; y < stroke_place.height(); ++y) {
      for (int x = 0; x < stroke_place.width(); ++x) {
        if (stroke[y][x]) visit(stroke_place.x0 + x, stroke_place.y0 + y);
      }
    }
  };
  Box changed;
  if (!trusted.empty()) {
    Disagreement disagreement(logits, proposal, proposal_place, label);
    std::vector<Pixel> seeds;
    for_stroke([&](int x, int y) {
      if (trusted.contains(x, y) && disagreement.at(x, y)) seeds.push_back({x, y});
    });
    const Reach reach(disagreement, trusted, seeds, stroke_place);
    changed = flood(disagreement, reach, std::move(seeds));
  }
  for_stroke([&](int x, int y) { logits[y][x] = label ? kCertain : -kCertain; });
  return changed;
}

Box object_bounds(const Logits& logits) {
  const auto is_object = [](auto logit) { return logit > 0; };
  const int width = logits.width();
  Box bounds;
  for (int y = 0; y < logits.height(); ++y) {
    // After the first pixel of a row, only those right of the bounds can widen them.
    for (int x = 0; (x = find_in_row(logits[y], x, width, is_object)) < width; x = bounds.x1)
      bounds = bounds.joined({x, y, x + 1, y + 1});
  }
  return bounds;
}

}  // namespace pgm
