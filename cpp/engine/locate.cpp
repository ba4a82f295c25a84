#include "engine/locate.h"

namespace pgm {
namespace {

// Scales a box on a map of width x height to the image, rounding outward.
Box enlarged(Box box, int64_t width, int64_t height, Box image) {
  return {int(box.x0 * int64_t{image.width()} / width), int(box.y0 * int64_t{image.height()} / height),
          int((box.x1 * int64_t{image.width()} + width - 1) / width),
          int((box.y1 * int64_t{image.height()} + height - 1) / height)};
}

struct Part {
  Box bounds;
  float cells = 0;
  bool marked = false;
};

std::vector<Part> foreground_parts(const Labelling& labelling) {
  const Regions& regions = labelling.partition.regions;
  std::vector<uint8_t> unvisited = labelling.labels;
  std::vector<Part> parts;
  std::vector<int> pending;
  for (int start = 0; start < regions.size(); ++start) {
    if (!unvisited[start]) continue;
    Part& part = parts.emplace_back();
    pending = {start};
    unvisited[start] = 0;
    while (!pending.empty()) {
      const int node = pending.back();
      pending.pop_back();
      const auto [cells, x, y, on_rim] = regions.places[node];
      const int radius = static_cast<int>(std::sqrt(cells) / 2);
      part.bounds = part.bounds.joined(Box{int(x), int(y), int(x) + 1, int(y) + 1}.grown(radius, radius));
      part.cells += cells;
      part.marked |= labelling.marked[1][node];
      for (int entry = regions.row_start[node]; entry < regions.row_start[node + 1]; ++entry) {
        if (std::exchange(unvisited[regions.neighbour[entry]], 0))
          pending.push_back(regions.neighbour[entry]);
      }
    }
  }
  return parts;
}

}  // namespace

Box with_margin(Box box, Box image) {
  if (box.empty()) return box;
  const auto margin = [](int size) { return 1 + static_cast<int>(0.08 * size); };
  return box.grown(margin(box.width()), margin(box.height())).clipped(image);
}

Box box_from_prior(const Prompt& prompt, Box image) {
  const Prior& prior = prompt.prior;
  std::vector<int32_t> columns(prior.width);
  Box found;
  for (int y = 0; y < prior.height; ++y) {
    const float* row = prior[y];
    int32_t any = 0;
    for (size_t x = 0; x < columns.size(); ++x) {
      columns[x] |= row[x] > 0.5f;
      any |= row[x] > 0.5f;
    }
    if (any) found = found.joined({0, y, prior.width, y + 1});
  }
  while (!found.empty() && !columns[found.x0]) ++found.x0;
  while (!found.empty() && !columns[found.x1 - 1]) --found.x1;
  return with_margin(enlarged(found, prior.width, prior.height, image).joined(prompt.marks.foreground_bounds),
                     image);
}

Box box_from_overview(const Labelling& overview, Box image) {
  const auto parts = foreground_parts(overview);
  float largest = 0;
  for (const Part& part : parts) largest = std::max(largest, part.cells);
  Box found;
  for (const Part& part : parts) {
    if (overview.any_marked[1] ? part.marked : part.cells >= largest / 4) found = found.joined(part.bounds);
  }
  const Frame& frame = overview.scene.frame;
  found = enlarged(found.clipped({0, 0, frame.width, frame.height}), frame.width, frame.height, image);
  found = found.joined(overview.prompt.marks.foreground_bounds);
  return found.empty() ? image : with_margin(found, image);
}

}  // namespace pgm
