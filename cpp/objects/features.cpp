#include "objects/features.h"

#include <map>

#include "graph/node_features.h"
#include "graph/paths.h"

namespace pgm {
namespace {

enum ContestEdgeFeature {
  kLightnessChange,
  kChromaChange,
  kEdgeGradient,
  kEdgeLength,
  kTextureChange,
  kLabelChange,
  kRivalLabelChange,
  kBothClaimed
};
static_assert(kBothClaimed + 1 == kContestEdgeFeatures);

float rival_label(const Contender& contender, int node) { return contender.rival_nodes[node][0].label; }

// The node's centre, in coordinates that run from -1 to 1 across the box.
std::array<float, 2> place_in_box(const Contender& contender, int node) {
  const Region& place = contender.partition.regions.places[node];
  return {contender.frame.box_u(place.x), contender.frame.box_v(place.y)};
}

// For the left, right, top and bottom, how far the nodes stay from that side of the box, from 0 to 2.
std::array<float, 4> gaps_to_sides(const Contender& contender, std::span<const int> nodes) {
  std::array<float, 4> gaps{2, 2, 2, 2};
  for (const int node : nodes) {
    const auto [u, v] = place_in_box(contender, node);
    const float from_sides[] = {1 + u, 1 - u, 1 + v, 1 - v};
    for (int side = 0; side < 4; ++side) gaps[side] = std::clamp(from_sides[side], 0.f, gaps[side]);
  }
  return gaps;
}

// For each CSR entry, what it costs a path. Texture costs little, and an outline much.
std::vector<float> step_costs(const Regions& regions, const Tensor& edge_features) {
  std::vector<float> costs(regions.neighbour.size());
  for (size_t entry = 0; entry < costs.size(); ++entry) {
    const float* row = edge_features[regions.edge_of[entry]];
    const float contrast =
        row[kLightnessChange] * row[kLightnessChange] + row[kChromaChange] * row[kChromaChange];
    costs[entry] = 0.05f + contrast + 2 * row[kLabelChange] + 2 * row[kRivalLabelChange];
  }
  return costs;
}

float area_of(const Regions& regions, std::span<const int> nodes) {
  float cells = 0;
  for (const int node : nodes) cells += regions.places[node].cells;
  return cells;
}

// Sums along the two outlines of the part that an object and one rival both claim.
struct DisputeOutlines {
  float own_length = 2;  // Where the object's claim ends and the rival's goes on.
  float own_contrast = 0;
  float own_on_box = 0;
  float rival_length = 2;  // Where the rival's claim ends and the object's goes on.
  float rival_contrast = 0;
};

// By rival.
std::map<int, DisputeOutlines> dispute_outlines(const Contender& contender, const Tensor& edge_features) {
  const Regions& regions = contender.partition.regions;
  std::map<int, DisputeOutlines> by_rival;
  for (int i = 0; i < contender.size(); ++i) {
    if (contender.label[i] <= 0 || rival_label(contender, i) <= 0) continue;
    const int rival = contender.rival_nodes[i][0].object;
    DisputeOutlines& outlines = by_rival[rival];
    for (int entry = regions.row_start[i]; entry < regions.row_start[i + 1]; ++entry) {
      const int next = regions.neighbour[entry];
      const bool own_goes_on = contender.label[next] > 0;
      const bool rival_goes_on = std::ranges::any_of(contender.rival_nodes[next], [&](const RivalNode& node) {
        return node.object == rival && node.label > 0;
      });
      if (own_goes_on == rival_goes_on) continue;
      const float* row = edge_features[regions.edge_of[entry]];
      const float length = regions.edges[regions.edge_of[entry]].length;
      const float contrast = length * (row[kEdgeGradient] + row[kLightnessChange] + row[kChromaChange]);
      if (rival_goes_on) {
        outlines.own_length += length;
        outlines.own_contrast += contrast;
        outlines.own_on_box += next >= contender.partition.superpixels.inside ? length : 0;
      } else {
        outlines.rival_length += length;
        outlines.rival_contrast += contrast;
      }
    }
  }
  return by_rival;
}

void describe_boxes(const Box& own, const Box& rival, float* row) {
  const float overlap = own.clipped(rival).area();
  const float height = own.height() + rival.height();
  row[kWidthRatio] = squashed(std::log(float(own.width()) / rival.width()), 1);
  row[kHeightRatio] = squashed(std::log(float(own.height()) / rival.height()), 1);
  row[kInRivalBox] = overlap / own.area();
  row[kHoldsRivalBox] = overlap / rival.area();
  // Of two objects on the ground, the one that reaches lower is in front.
  row[kBottomStep] = squashed((own.y1 - rival.y1) / height, 0.05f);
  row[kTopStep] = squashed((own.y0 - rival.y0) / height, 0.05f);
}

}  // namespace

Tensor contest_edge_features(const Contender& contender) {
  const Regions& regions = contender.partition.regions;
  const auto texture = [&](int node) { return std::sqrt(regions.gaussians[node].covariance[0][0]); };
  const auto claimed = [&](int node) {
    return std::max(contender.label[node], rival_label(contender, node));
  };
  Tensor features(static_cast<int>(regions.edges.size()), 1, kContestEdgeFeatures);
  for (int k = 0; k < features.rows(); ++k) {
    const auto [first, second, length, gradient] = regions.edges[k];
    const float* a = regions.gaussians[first].mean;
    const float* b = regions.gaussians[second].mean;
    const float chroma_squared = (a[1] - b[1]) * (a[1] - b[1]) + (a[2] - b[2]) * (a[2] - b[2]);
    float* row = features[k];
    row[kLightnessChange] = squashed(std::abs(a[0] - b[0]), 15);
    row[kChromaChange] = squashed(std::sqrt(chroma_squared), 8);
    row[kEdgeGradient] = gradient / 32;
    row[kEdgeLength] = squashed(length, 6);
    row[kTextureChange] = squashed(std::abs(texture(first) - texture(second)), 4);
    row[kLabelChange] = std::abs(contender.label[first] - contender.label[second]) / 2;
    row[kRivalLabelChange] = std::abs(rival_label(contender, first) - rival_label(contender, second)) / 2;
    row[kBothClaimed] = std::min(claimed(first), claimed(second));
  }
  return features;
}

Tensor claim_features(const Contender& contender, const Tensor& edge_features) {
  const Regions& regions = contender.partition.regions;
  const int count = contender.size();
  const auto claimed_by = [&](bool own, bool rival) {
    return nodes_where(count, [&](int i) {
      return (contender.label[i] > 0) == own && (rival_label(contender, i) > 0) == rival;
    });
  };
  const std::vector<int> own = claimed_by(true, false);
  const std::vector<int> others = claimed_by(false, true);
  const float disputed_area = area_of(regions, claimed_by(true, true));
  const float claimed_area = disputed_area + area_of(regions, own);
  const float box_area = contender.frame.grid_box().area();
  const auto gaps = gaps_to_sides(contender, own);

  Tensor features(count, 1, kClaimFeatures);
  const std::vector<float> costs = step_costs(regions, edge_features);
  const auto compare_with = [&](const std::vector<int>& nodes, ClaimFeature in_colour, ClaimFeature by_path) {
    Mixture mixture;
    fit_mixture(regions, nodes, 4, mixture);
    const std::vector<float> divergence = mixture_divergence(regions, mixture);
    const std::vector<float> path = path_lengths(regions.graph(), costs, nodes, 10);
    for (int i = 0; i < count; ++i) {
      features[i][in_colour] = 2 * squashed(divergence[i], 5) - 1;
      features[i][by_path] = 2 * squashed(path[i], 1) - 1;
    }
  };
  compare_with(own, kUnlikeOwn, kPathFromOwn);
  compare_with(others, kUnlikeOthers, kPathFromOthers);
  auto outlines_by_rival = dispute_outlines(contender, edge_features);
  for (int i = 0; i < count; ++i) {
    const auto [u, v] = place_in_box(contender, i);
    const float from_sides[] = {1 + u, 1 - u, 1 + v, 1 - v};
    float needed = 0;
    for (int side = 0; side < 4; ++side) needed = std::max(needed, gaps[side] - std::abs(from_sides[side]));
    float* row = features[i];
    row[kClaimLabel] = contender.label[i];
    row[kAcrossBox] = std::min(std::abs(u), 1.5f);
    row[kDownBox] = std::clamp(v, -1.5f, 1.5f);
    row[kTowardsSide] = std::max(row[kAcrossBox], std::abs(row[kDownBox]));
    row[kTowardsCorner] = row[kAcrossBox] * std::abs(row[kDownBox]);
    row[kNeededAtSide] = squashed(needed, 0.3f);
    const DisputeOutlines& outlines = outlines_by_rival[contender.rival_nodes[i][0].object];
    row[kOwnOutlineContrast] = outlines.own_contrast / outlines.own_length;
    row[kRivalOutlineContrast] = outlines.rival_contrast / outlines.rival_length;
    row[kOwnOutlineOnBox] = outlines.own_on_box / outlines.own_length;
    row[kDisputedShare] = disputed_area / (claimed_area + 1);
    row[kBoxFill] = claimed_area / box_area;
    row[kClaimScore] = 4 * (contender.claim->score - 0.75f);
  }
  return features;
}

Tensor contest_node_features(int object, std::span<const Contender> contenders,
                             std::span<const Tensor> claims) {
  const Contender& contender = contenders[object];
  Tensor features(contender.size(), 1, kContestNodeFeatures, 0.f);
  for (int i = 0; i < contender.size(); ++i) {
    const RivalNode& rival = contender.rival_nodes[i][0];
    float* rivalry = features[i] + 2 * kClaimFeatures;
    std::copy_n(claims[object][i], kClaimFeatures, features[i]);
    rivalry[kOutsideBox] = i >= contender.partition.superpixels.inside;
    rivalry[kRivalLabel] = rival.label;
    rivalry[kSecondRivalLabel] = contender.rival_nodes[i][1].label;
    rivalry[kBothClaim] = std::min(contender.label[i], rival.label);
    if (rival.object < 0) continue;
    rivalry[kHasRival] = 1;
    std::copy_n(claims[rival.object][rival.node], kClaimFeatures, features[i] + kClaimFeatures);
    describe_boxes(contender.claim->box, contenders[rival.object].claim->box, rivalry);
  }
  return features;
}

}  // namespace pgm
