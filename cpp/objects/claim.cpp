#include "objects/claim.h"

#include "core/pool.h"
#include "edge/refine.h"

namespace pgm {
namespace {

// The claims bring their own fine outlines, so a coarse graph is enough to say whose a region is.
constexpr int kGrid = 96;
constexpr int kSuperpixels = 256;

// The claim's labels on the grid, from -1 to 1.
Plane<float> labels_on_grid(const Logits& logits) {
  constexpr int8_t kLimit = kSure;
  Plane<uint8_t> shifted(logits.width(), logits.height());
  std::transform(logits.data(), logits.data() + logits.size(), shifted.data(),
                 [](int8_t logit) { return std::clamp<int8_t>(logit, -kLimit, +kLimit) + kLimit; });
  Plane<float> grid = PGM_DISPATCH(resample_bytes)(shifted, logits.width(), logits.height(), kGrid, kGrid);
  for (float& value : std::span(grid.data(), grid.size())) value = value / kSure - 1;
  return grid;
}

void build_graph(Contender& contender, int threads) {
  const Claim& claim = *contender.claim;
  contender.frame = {claim.box, claim.window, kGrid, kGrid};
  Planes<uint8_t>& full_size = contender.pyramid.levels.emplace_back();
  for (int c = 0; c < 3; ++c) full_size[c] = claim.colours[c].view();
  PGM_DISPATCH(add_levels)(contender.pyramid, 2 * kGrid * kGrid, threads);
  contender.partition =
      make_partition(Grid(contender.pyramid, contender.frame), contender.frame, kSuperpixels, 0, Settings{});
  contender.label = node_means(contender.partition, labels_on_grid(claim.logits));
}

int node_at(const Contender& contender, int x, int y) {
  const Frame& frame = contender.frame;
  const int column = std::min(static_cast<int>(frame.grid_x(x + 0.5f)), frame.width - 1);
  const int row = std::min(static_cast<int>(frame.grid_y(y + 0.5f)), frame.height - 1);
  return contender.partition.superpixels.labels[row][column];
}

void find_rival_nodes(Contender& contender, std::span<const Contender> contenders) {
  const Box& window = contender.frame.window;
  contender.rival_nodes.resize(contender.size());
  for (int i = 0; i < contender.size(); ++i) {
    const Region& place = contender.partition.regions.places[i];
    const int x = window.x0 + static_cast<int>(place.x * window.width() / kGrid);
    const int y = window.y0 + static_cast<int>(place.y * window.height() / kGrid);
    for (const int object : contender.rivals) {
      const Contender& rival = contenders[object];
      if (!rival.claim->box.contains(x, y)) continue;
      // Insertion into the sorted list, from which the weakest drops out.
      RivalNode found{object, node_at(rival, x, y), label_of(rival.claim->logit_at(x, y))};
      for (RivalNode& kept : contender.rival_nodes[i]) {
        if (kept.object < 0 || found.label > kept.label) std::swap(kept, found);
      }
    }
  }
}

}  // namespace

float label_of(int8_t logit) { return std::clamp(logit / kSure, -1.f, 1.f); }

std::vector<Contender> find_contenders(std::span<const Claim> claims, int threads) {
  std::vector<Contender> contenders(claims.size());
  parallel_for(claims.size(), threads, [&](int k) {
    Contender& contender = contenders[k];
    contender.claim = &claims[k];
    for (int other = 0; other < std::ssize(claims); ++other) {
      if (other != k && !claims[k].box.clipped(claims[other].box).empty()) contender.rivals.push_back(other);
    }
    if (!contender.rivals.empty()) build_graph(contender, threads);
  });
  parallel_for(claims.size(), threads, [&](int k) { find_rival_nodes(contenders[k], contenders); });
  return contenders;
}

}  // namespace pgm
