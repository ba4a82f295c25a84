#include "graph/labelling.h"

namespace pgm {
namespace {

// The grid cells under the pixels from `from` to `to` of the window.
std::pair<int, int> cells_under(int from, int to, int64_t pixels, int64_t cells) {
  // Of cells and pixels, each of the finer belongs to the coarser one at its centre.
  const auto cell_at = [&](int64_t pixel) { return int((2 * pixel + 1) * cells / (2 * pixels)); };
  const auto first_cell_in = [&](int64_t pixel) {
    return int((2 * pixel * cells + pixels - 1) / (2 * pixels));
  };
  if (cells > pixels) return {first_cell_in(from), first_cell_in(to)};
  return {cell_at(from), cell_at(to - 1) + 1};
}

// By label, whether each node holds a marked pixel.
std::array<std::vector<uint8_t>, 2> marks_at_nodes(const Marks& marks, const Frame& frame,
                                                   const Partition& partition) {
  const Box& window = frame.window;
  std::array<std::vector<uint8_t>, 2> marked;
  for (auto& nodes : marked) nodes.resize(partition.regions.size());
  // Rows of pixels that share their cells are merged first, with a bit for each label.
  std::vector<int8_t> merged(marks.runs.empty() ? 0 : window.width());
  std::pair<int, int> rows;
  const auto flush = [&] {
    for (int x = 0, end; x < std::ssize(merged); x = end) {
      const int8_t bits = merged[x];
      end = find_in_row(merged.data(), x, window.width(), [&](auto other) { return other != bits; });
      if (!bits) continue;
      const auto [left, right] = cells_under(x, end, window.width(), frame.width);
      for (int y = rows.first; y < rows.second; ++y) {
        for (const int32_t node : std::span(partition.superpixels.labels[y] + left, right - left))
          marked[0][node] |= bits & 1, marked[1][node] |= bits >> 1;
      }
    }
    std::ranges::fill(merged, 0);
  };
  for (const Run& run : marks.runs) {
    const Box seen = Box{run.x0, run.y, run.x1, run.y + 1}.clipped(window).relative_to(window);
    if (seen.empty()) continue;
    if (const auto next = cells_under(seen.y0, seen.y1, window.height(), frame.height); next != rows)
      flush(), rows = next;
    int8_t* to = merged.data() + seen.x0;
    std::transform(to, to + seen.width(), marks.map[run.y] + window.x0 + seen.x0, to,
                   [](int8_t bits, int8_t mark) { return bits | (mark < 0) | (mark > 0 ? 2 : 0); });
  }
  flush();
  return marked;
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
      marked(marks_at_nodes(prompt.marks, scene.frame, partition)),
      clamp(size()),
      labels(size()),
      unary(size()),
      mixtures(prompt.mixtures) {
  for (const int label : {0, 1}) any_marked[label] = std::ranges::max(marked[label]);
  for (int i = 0; i < size(); ++i) {
    const bool hidden = !partition.transparent.empty() && partition.transparent[i];
    clamp[i] = outside(i) || hidden ? -1 : marked[1][i] - marked[0][i];
  }
  if (prompt.prior.data) prior = prior_at_nodes(prompt.prior, image, scene.frame, partition);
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
