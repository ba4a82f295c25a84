#include "pipeline/labelling.h"

namespace pgm {
namespace {

// The grid cells under the pixels from `from` to `to`, of a window that starts at `origin`.
std::pair<int, int> cells_under(int from, int to, int origin, int pixels, int cells) {
  // Where cells are finer than pixels, a cell belongs to the pixel at its centre.
  const double scale = double(cells) / pixels, shift = scale > 1 ? 0.5 : scale / 2;
  const int first = static_cast<int>((from - origin) * scale + shift);
  const int last = scale > 1 ? static_cast<int>((to - origin) * scale + shift) - 1
                             : static_cast<int>((to - 1 - origin) * scale + shift);
  return {std::min(first, cells - 1), std::min(last, cells - 1) + 1};
}

// Each node's mean of the prior, sampled bilinearly at its cells.
std::vector<float> prior_at_nodes(const Prior& prior, Box image, const Frame& frame,
                                  const Partition& partition) {
  struct Sample {
    int low, high;
    float share;
  };
  const auto samples = [](int cells, int origin, int pixels, int image_size, int prior_size) {
    std::vector<Sample> result(cells);
    for (int i = 0; i < cells; ++i) {
      const double at = std::clamp((origin + (i + 0.5) * pixels / cells) * prior_size / image_size - 0.5, 0.0,
                                   prior_size - 1.0);
      result[i] = {int(at), std::min(int(at) + 1, prior_size - 1), float(at - int(at))};
    }
    return result;
  };
  const auto columns =
      samples(frame.width, frame.window.x0, frame.window.width(), image.width(), prior.width);
  const auto rows =
      samples(frame.height, frame.window.y0, frame.window.height(), image.height(), prior.height);
  std::vector<float> mean(partition.regions.size());
  for (int y = 0; y < frame.height; ++y) {
    const float *upper = prior.data + size_t(rows[y].low) * prior.width,
                *lower = prior.data + size_t(rows[y].high) * prior.width;
    for (int x = 0; x < frame.width; ++x) {
      const auto [low, high, share] = columns[x];
      const float above = upper[low] + share * (upper[high] - upper[low]),
                  below = lower[low] + share * (lower[high] - lower[low]);
      mean[partition.superpixels.labels[y][x]] += above + rows[y].share * (below - above);
    }
  }
  for (size_t i = 0; i < mean.size(); ++i)
    mean[i] = std::fmin(std::fmax(mean[i] / partition.regions.places[i].cells, 0.f), 1.f);
  return mean;
}

}  // namespace

Labelling::Labelling(const Scene& scene, const Partition& partition, const Prompt& prompt, Box image)
    : scene(scene),
      partition(partition),
      prompt(prompt),
      clamp(size()),
      labels(size()),
      unary(size()),
      mixtures(prompt.mixtures) {
  const Frame& frame = scene.frame;
  for (auto& nodes : marked) nodes.resize(size());
  for (const Run& run : prompt.marks) {
    const Box seen = Box{run.x0, run.y, run.x1, run.y + 1}.clipped(frame.window);
    if (seen.empty()) continue;
    const auto [left, right] =
        cells_under(seen.x0, seen.x1, frame.window.x0, frame.window.width(), frame.width);
    const auto [top, bottom] =
        cells_under(seen.y0, seen.y1, frame.window.y0, frame.window.height(), frame.height);
    uint8_t* nodes = marked[run.foreground].data();
    for (int y = top; y < bottom; ++y) {
      const int32_t* label = partition.superpixels.labels[y];
      for (int x = left; x < right; ++x) nodes[label[x]] = 1;
    }
    any_marked[run.foreground] = true;
  }
  for (int i = 0; i < size(); ++i) {
    const bool hidden = !partition.transparent.empty() && partition.transparent[i];
    clamp[i] = outside(i) || hidden ? -1 : marked[1][i] - marked[0][i];
  }
  if (prompt.prior.data) prior = prior_at_nodes(prompt.prior, image, frame, partition);
}

void Labelling::inherit(const Labelling& coarser) {
  const Plane<float> marginals = paint(coarser.partition.superpixels, coarser.probability);
  const int32_t* label = partition.superpixels.labels.data();
  coarse.assign(size(), 0);
  for (size_t i = 0; i < marginals.size(); ++i) coarse[label[i]] += marginals.data()[i];
  // A certain marginal would cut the node off from the other label for good.
  for (int i = 0; i < size(); ++i)
    coarse[i] = std::clamp(coarse[i] / partition.regions.places[i].cells, 0.1f, 0.9f);
}

void Labelling::fit_mixtures(const Settings& settings) {
  for (const int label : {0, 1}) {
    if (!prompt.refit && !prompt.mixtures[label].empty()) continue;
    const auto members = nodes_where(size(), [&](int i) { return labels[i] == label; });
    fit_mixture(partition.regions, members, settings.components[label], mixtures[label]);
  }
}

}  // namespace pgm
