#include "objects/contest.h"

#include "core/pool.h"
#include "graph/learned_potentials.h"
#include "objects/features.h"

namespace pgm {
namespace {

// Keeps the exponentials finite.
constexpr float kLargestField = 15;

using Fields = std::vector<std::vector<float>>;

struct Terms {
  std::vector<float> unary;   // For each node.
  std::vector<float> weight;  // For each CSR entry.
};

Terms terms_of(const Contender& contender, Tensor nodes, Tensor edges, const ContestNetworks& networks) {
  const Regions& regions = contender.partition.regions;
  const Tensor roots = networks.pairwise.run_rows(std::move(edges));
  Terms terms;
  for (const int32_t edge : regions.edge_of) terms.weight.push_back(roots[edge][0] * roots[edge][0]);
  const Tensor logits =
      networks.unary.run_rows(std::move(nodes), regions.graph(), mixing_weights(regions, roots).data());
  for (int i = 0; i < logits.rows(); ++i) terms.unary.push_back(logits[i][0]);
  return terms;
}

// One mean-field step for one object. `odds` holds exp(field) for all objects.
void update_field(int object, const Contender& contender, const Terms& terms, const Fields& odds,
                  std::vector<float>& field) {
  std::vector<float> lead(contender.size());  // q(object) - q(background)
  for (int i = 0; i < contender.size(); ++i) {
    float total = 1 + odds[object][i];
    for (const RivalNode& rival : contender.rival_nodes[i]) {
      if (rival.object >= 0) total += odds[rival.object][rival.node];
    }
    lead[i] = (odds[object][i] - 1) / total;
  }
  const Graph graph = contender.partition.regions.graph();
  for (int i = 0; i < graph.nodes; ++i) {
    float sum = terms.unary[i];
    for (int entry = graph.row_start[i]; entry < graph.row_start[i + 1]; ++entry)
      sum += terms.weight[entry] * lead[graph.neighbour[entry]];
    field[i] = sum;
  }
}

// An object's odds are zero outside its box.
std::vector<float> odds_of(const Contender& contender, const std::vector<float>& field) {
  std::vector<float> odds(field.size());
  for (int i = 0; i < contender.partition.superpixels.inside; ++i)
    odds[i] = std::exp(std::clamp(field[i], -kLargestField, kLargestField));
  return odds;
}

void record(const Contender& contender, const Tensor& nodes, const Tensor& edges, Taps& taps) {
  const Partition& partition = contender.partition;
  std::vector<int32_t> ends;
  for (const Edge& edge : partition.regions.edges) ends.insert(ends.end(), {edge.first, edge.second});
  std::vector<int32_t> rivals;
  for (const auto& at_node : contender.rival_nodes) {
    for (const RivalNode& rival : at_node) rivals.insert(rivals.end(), {rival.object, rival.node});
  }
  taps.record("labels", partition.superpixels.labels);
  taps.record("inside", &partition.superpixels.inside, {});
  taps.record("edges", ends.data(), {edges.rows(), 2});
  taps.record("rivals", rivals.data(), {contender.size(), kRivalsPerNode, 2});
  taps.record_rows("node_features", nodes);
  taps.record_rows("edge_features", edges);
}

}  // namespace

Fields solve_contest(std::span<const Contender> contenders, const ContestNetworks& networks, int threads,
                     std::span<Taps> taps) {
  const auto for_contenders = [&](const auto& body) {
    parallel_for(contenders.size(), threads, [&](int k) {
      if (!contenders[k].rivals.empty()) body(k);
    });
  };
  std::vector<Tensor> edges(contenders.size());
  std::vector<Tensor> claims(contenders.size());
  for_contenders([&](int k) {
    edges[k] = contest_edge_features(contenders[k]);
    claims[k] = claim_features(contenders[k], edges[k]);
  });

  std::vector<Terms> terms(contenders.size());
  Fields fields(contenders.size());
  for_contenders([&](int k) {
    Tensor nodes = contest_node_features(k, contenders, claims);
    if (!taps.empty()) record(contenders[k], nodes, edges[k], taps[k]);
    terms[k] = terms_of(contenders[k], std::move(nodes), std::move(edges[k]), networks);
    fields[k] = terms[k].unary;
  });

  Fields odds(contenders.size());
  for (int step = 0; step < kContestSteps; ++step) {
    for_contenders([&](int k) { odds[k] = odds_of(contenders[k], fields[k]); });
    for_contenders([&](int k) { update_field(k, contenders[k], terms[k], odds, fields[k]); });
  }
  if (!taps.empty()) for_contenders([&](int k) { taps[k].record("field", fields[k]); });
  return fields;
}

}  // namespace pgm
