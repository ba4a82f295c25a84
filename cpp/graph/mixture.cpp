#include "graph/mixture.h"

#include <cmath>

#include "maths/unary.h"

namespace pgm {
namespace {

// The pooled Gaussian of some regions.
struct Moments {
  double cells = 0;
  double first[3] = {};
  double second[3][3] = {};

  void add(const Gaussian& gaussian, double weight) {
    cells += weight;
    for (int r = 0; r < 3; ++r) {
      first[r] += weight * gaussian.mean[r];
      for (int c = r; c < 3; ++c) {
        second[r][c] += weight * (gaussian.covariance[r][c] + double{gaussian.mean[r]} * gaussian.mean[c]);
      }
    }
  }

  Gaussian gaussian() const {
    Gaussian pooled;
    for (int r = 0; r < 3; ++r) {
      pooled.mean[r] = first[r] / cells;
      for (int c = r; c < 3; ++c) {
        pooled.covariance[r][c] = (second[r][c] - first[r] * first[c] / cells) / cells;
        pooled.covariance[c][r] = pooled.covariance[r][c];
      }
    }
    return pooled;
  }
};

Mixture mixture_of(std::span<const Moments> clusters) {
  double total = 0;
  for (const Moments& cluster : clusters) total += cluster.cells;
  Mixture mixture;
  for (const Moments& cluster : clusters) {
    if (cluster.cells == 0) continue;
    mixture.weights.push_back(cluster.cells / total);
    mixture.components.push_back(cluster.gaussian());
  }
  return mixture;
}

// Splits the cluster with the largest scatter along one channel at its mean, until there are enough.
Mixture split_clusters(const Regions& regions, std::vector<int> members, int components) {
  struct Cluster {
    std::span<int> members;
    Moments moments{};
    double scatter = 0;
    int channel = 0;
  };
  const auto cluster_of = [&](std::span<int> some) {
    Cluster cluster{some};
    for (const int i : some) cluster.moments.add(regions.gaussians[i], regions.places[i].cells);
    const Moments& m = cluster.moments;
    for (int c = 0; c < 3 && some.size() > 1; ++c) {
      const double scatter = m.second[c][c] - m.first[c] * m.first[c] / m.cells;
      if (scatter > cluster.scatter) {
        cluster.scatter = scatter;
        cluster.channel = c;
      }
    }
    return cluster;
  };
  std::vector<Cluster> clusters{cluster_of(members)};
  while (std::ssize(clusters) < components) {
    Cluster& widest = *std::ranges::max_element(clusters, {}, &Cluster::scatter);
    if (widest.scatter == 0) break;
    const float middle = widest.moments.first[widest.channel] / widest.moments.cells;
    const std::span<int> all = widest.members;
    // Moves the members below the middle to the front, without a branch.
    size_t low = 0;
    for (int& i : all) {
      const bool is_low = regions.gaussians[i].mean[widest.channel] < middle;
      std::swap(i, all[low]);
      low += is_low;
    }
    if (low == 0 || low == all.size()) {
      widest.scatter = 0;
      continue;
    }
    widest = cluster_of(all.first(low));
    clusters.push_back(cluster_of(all.subspan(low)));
  }
  std::vector<Moments> moments;
  for (const Cluster& cluster : clusters) moments.push_back(cluster.moments);
  return mixture_of(moments);
}

// Calls visit(i, component, divergence) with the minimum of Eq. 6 for each Gaussian.
template <class Visit>
void nearest_components(std::span<const PreparedGaussian> gaussians, const Mixture& mixture,
                        const Visit& visit) {
  const int count = static_cast<int>(mixture.weights.size());
  PreparedGaussian components[kMaxComponents];
  float log_weight[kMaxComponents];
  prepare_gaussians(mixture.components, components);
  for (int k = 0; k < count; ++k) log_weight[k] = std::log(mixture.weights[k]);
  Plane<float> kl(count, static_cast<int>(gaussians.size()));
  gaussian_kl(gaussians, {components, mixture.weights.size()}, kl.data());
  for (int i = 0; i < kl.height(); ++i) {
    int nearest = 0;
    float least = component_divergence(kl[i][0], log_weight[0]);
    for (int k = 1; k < count; ++k) {
      const float divergence = component_divergence(kl[i][k], log_weight[k]);
      nearest += (k - nearest) * (divergence < least);  // a branch here would be mispredicted
      least = std::min(least, divergence);
    }
    visit(i, nearest, least);
  }
}

}  // namespace

void fit_mixture(const Regions& regions, std::span<const int> members, int components, Mixture& mixture) {
  if (members.empty()) return;
  if (mixture.empty()) mixture = split_clusters(regions, {members.begin(), members.end()}, components);
  Plane<PreparedGaussian> chosen(static_cast<int>(members.size()), 1);
  for (size_t m = 0; m < members.size(); ++m) chosen[0][m] = regions.prepared[members[m]];
  for (int sweep = 0; sweep < 2; ++sweep) {
    Moments clusters[kMaxComponents];
    nearest_components({chosen.data(), chosen.size()}, mixture, [&](int m, int nearest, float) {
      clusters[nearest].add(regions.gaussians[members[m]], regions.places[members[m]].cells);
    });
    mixture = mixture_of(clusters);
  }
}

std::vector<float> mixture_divergence(const Regions& regions, const Mixture& mixture) {
  std::vector<float> divergence(regions.size(), 10.f);
  if (mixture.empty()) return divergence;
  nearest_components(regions.prepared, mixture, [&](int i, int, float least) { divergence[i] = least; });
  return divergence;
}

}  // namespace pgm
