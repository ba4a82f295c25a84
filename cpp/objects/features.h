// What the networks of the multi-label model see. None of it depends on which model made the claims.
#pragma once

#include "core/tensor.h"
#include "objects/claim.h"

namespace pgm {

// What one object says of one of its nodes.
enum ClaimFeature {
  kClaimLabel,
  kAcrossBox,
  kDownBox,
  kTowardsSide,
  kTowardsCorner,
  kUnlikeOwn,       // In colour, to what this object alone claims.
  kUnlikeOthers,    // In colour, to what only others claim.
  kNeededAtSide,    // The node lies at a side of the box that the undisputed part does not reach.
  kPathFromOwn,     // From what this object alone claims, counting the outlines crossed.
  kPathFromOthers,  // From what only others claim.
  // The outlines of the part that this object and the node's strongest rival both claim. The object in front
  // has the one with more contrast, while a claim that has spilled over its neighbour is cut off by its own
  // box.
  kOwnOutlineContrast,
  kRivalOutlineContrast,
  kOwnOutlineOnBox,
  kDisputedShare,
  kBoxFill,
  kClaimScore,
  kClaimFeatures
};

// How a node's object stands to the strongest rival at the node.
enum RivalryFeature {
  kOutsideBox,
  kHasRival,
  kRivalLabel,
  kSecondRivalLabel,
  kBothClaim,
  kWidthRatio,
  kHeightRatio,
  kInRivalBox,
  kHoldsRivalBox,
  kBottomStep,
  kTopStep,
  kRivalryFeatures
};

// A node's row has its object's ClaimFeatures, the strongest rival's, and the RivalryFeatures.
inline constexpr int kContestNodeFeatures = 2 * kClaimFeatures + kRivalryFeatures;
inline constexpr int kContestEdgeFeatures = 8;

// A row for each edge of the contender's graph.
Tensor contest_edge_features(const Contender& contender);

// A row of ClaimFeatures for each node.
Tensor claim_features(const Contender& contender, const Tensor& edge_features);

// `claims` has the claim_features of every contender.
Tensor contest_node_features(int object, std::span<const Contender> contenders,
                             std::span<const Tensor> claims);

}  // namespace pgm
