// Several objects at once.
#include "bindings/arrays.h"
#include "objects/contest.h"
#include "objects/features.h"
#include "objects/share.h"

namespace pgm {
namespace {

// The box, the window, and the window's colours and logits, then the score.
using ClaimArrays = std::tuple<Corners, Corners, std::array<Packed<uint8_t>, 3>, Packed<int8_t>, float>;

Claim to_claim(const ClaimArrays& arrays) {
  const auto& [box, window, colours, logits, score] = arrays;
  Claim claim;
  claim.window = box_within(window, {0, 0, INT32_MAX, INT32_MAX});
  claim.box = box_within(box, claim.window);
  claim.logits = to_plane(logits);
  require(claim.logits.bounds() == claim.window.relative_to(claim.window),
          "logits must have the window's shape");
  claim.colours = to_planes(colours, claim.logits.bounds());
  claim.score = score;
  return claim;
}

// For each claim, its new logits, or None if it has no rival; and its taps.
py::list compete(const std::vector<ClaimArrays>& arrays, const ContestNetworks& networks, int threads,
                 bool tapped) {
  std::vector<Claim> claims;
  for (const ClaimArrays& claim : arrays) claims.push_back(to_claim(claim));
  std::vector<Taps> taps(tapped ? claims.size() : 0);
  std::vector<Logits> shared;
  {
    const py::gil_scoped_release released;
    const std::vector<Contender> contenders = find_contenders(claims, threads);
    shared = share_pixels(contenders, solve_contest(contenders, networks, threads, taps), threads);
  }
  py::list results;
  for (size_t k = 0; k < shared.size(); ++k) {
    const py::object logits =
        shared[k].size() ? py::object(release_to_array(std::move(shared[k]))) : py::none();
    results.append(py::make_tuple(logits, tapped ? to_dict(taps[k]) : py::dict()));
  }
  return results;
}

}  // namespace

void bind_objects(py::module_& module) {
  py::class_<ContestNetworks>(module, "ContestNetworks").def(py::init([](const py::dict& networks) {
    return ContestNetworks{to_network(networks, "pairwise"), to_network(networks, "unary")};
  }));
  module.def("compete", &compete);
  module.attr("CONTEST_NODE_FEATURES") = kContestNodeFeatures;
  module.attr("CONTEST_EDGE_FEATURES") = kContestEdgeFeatures;
  module.attr("CONTEST_STEPS") = kContestSteps;
  module.attr("SHARE_OF_OWN_LOGIT") = kShareOfOwnLogit;
}

}  // namespace pgm
