#include "engine/network_predictor.h"

#include <cmath>

namespace pgm {
namespace {

constexpr int kBlock = 16;
constexpr int kPlaceChannels = 8;
constexpr int kSignedMarks = 4;  // The channel of the first input.
constexpr int kCellPrior = 5;

// The channels of a block after its place. Those of marks come in pairs: foreground, then background.
enum BlockChannel {
  kBesideMark = kPlaceChannels,
  kNearMark = kBesideMark + 2,
  kMeanPrior = kNearMark + 2,
  kHasPrior,
  kHasBox,
  kHasForeground,
  kBlockChannels
};

template <int kChannels>
Tensor colour_input(const Planes<float>& rgb, const Frame& frame) {
  // ImageNet's statistics, which the network's first weights were made for.
  constexpr float kMean[] = {123.675f, 116.28f, 103.53f};
  constexpr float kScale[] = {1 / 58.395f, 1 / 57.12f, 1 / 57.375f};
  const BoxCover cover(frame, frame.box);
  Tensor colours(frame.height, frame.width, kChannels);
  for (int y = 0; y < frame.height; ++y) {
    float* __restrict cell = colours.at(y, 0);
    const float* red = rgb[0][y];
    const float* green = rgb[1][y];
    const float* blue = rgb[2][y];
    for (int x = 0; x < frame.width; ++x) {
      cell[0] = (red[x] - kMean[0]) * kScale[0];
      cell[1] = (green[x] - kMean[1]) * kScale[1];
      cell[2] = (blue[x] - kMean[2]) * kScale[2];
      cell[3] = cover.at(x, y);
      std::fill(cell + kColourChannels, cell + kChannels, 0.f);
      cell += kChannels;
    }
  }
  return colours;
}

Tensor place_input(const Frame& frame, int channels) {
  const Box& box = frame.box;
  const Box& window = frame.window;
  const float aspect = std::clamp(std::log(float(box.width()) / box.height()), -2.f, 2.f);
  const float sides_at_border =
      (box.x0 == window.x0) + (box.y0 == window.y0) + (box.x1 == window.x1) + (box.y1 == window.y1);
  Tensor input(frame.height / kBlock, frame.width / kBlock, channels, 0.f);
  for (int y = 0; y < input.height(); ++y) {
    for (int x = 0; x < input.width(); ++x) {
      const float u = std::min(std::abs(frame.box_u(kBlock * x + kBlock / 2)), 1.5f);
      const float v = std::clamp(frame.box_v(kBlock * y + kBlock / 2), -1.5f, 1.5f);
      const float place[] = {u,     v,      std::abs(v),        std::max(u, std::abs(v)), u * u + v * v,
                             u * v, aspect, sides_at_border / 2};
      std::ranges::copy(place, input.at(y, x));
    }
  }
  return input;
}

// A single cell would be lost in the strided layers, so a mark becomes a small cone.
void add_mark(Tensor& cells, int x, int y, float sign) {
  constexpr int kRadius = 4;
  const Box around =
      Box{x, y, x + 1, y + 1}.grown(kRadius, kRadius).clipped({0, 0, cells.width(), cells.height()});
  for (int row = around.y0; row < around.y1; ++row) {
    for (int column = around.x0; column < around.x1; ++column) {
      const float height = 4 - 0.2f * ((row - y) * (row - y) + (column - x) * (column - x));
      float& value = cells.at(row, column)[kSignedMarks];
      if (height > std::abs(value)) value = sign * height;
    }
  }
}

// Tells every block how near the mark is.
void add_nearness(Tensor& blocks, int x, int y, int label_offset) {
  for (int row = 0; row < blocks.height(); ++row) {
    for (int column = 0; column < blocks.width(); ++column) {
      const float dx = ((column + 0.5f) * kBlock - x) / (blocks.width() * kBlock);
      const float dy = ((row + 0.5f) * kBlock - y) / (blocks.height() * kBlock);
      float* block = blocks.at(row, column) + label_offset;
      block[kBesideMark] = std::max(block[kBesideMark], 3 / (1 + 200 * (dx * dx + dy * dy)));
      block[kNearMark] = std::max(block[kNearMark], 2 / (1 + 12 * (dx * dx + dy * dy)));
    }
  }
}

void add_prompt(NetworkInputs& inputs, const Tensor& planes) {
  Tensor& blocks = inputs.blocks;
  bool has[kPromptPlanes] = {};
  // The first mark of each label in a block stands for the others, which bounds the work.
  Plane<std::array<bool, 2>> told(blocks.width(), blocks.height(), {});
  for (int y = 0; y < blocks.height() * kBlock; ++y) {
    for (int left = 0; left < blocks.width() * kBlock; left += kBlock) {
      float sums[kPromptPlanes] = {};
      for (int x = left; x < left + kBlock; ++x) {
        for (int plane = 0; plane < kPromptPlanes; ++plane) sums[plane] += planes.at(y, x)[plane];
        inputs.cells.at(y, x)[kCellPrior] = planes.at(y, x)[kSignedPrior];
      }
      for (int plane = 0; plane < kPromptPlanes; ++plane) has[plane] |= sums[plane] != 0;
      blocks.at(y / kBlock, left / kBlock)[kMeanPrior] += sums[kSignedPrior] / (kBlock * kBlock);
      for (const int offset : {0, 1}) {
        if (sums[kForegroundMarks + offset] == 0) continue;
        for (int x = left; x < left + kBlock; ++x) {
          if (planes.at(y, x)[kForegroundMarks + offset] == 0) continue;
          add_mark(inputs.cells, x, y, offset ? -1 : 1);
          if (!std::exchange(told[y / kBlock][left / kBlock][offset], true))
            add_nearness(blocks, x, y, offset);
        }
      }
    }
  }
  for (int i = 0; i < blocks.rows(); ++i) {
    blocks[i][kHasPrior] = has[kSignedPrior];
    blocks[i][kHasBox] = has[kBoxCover];
    blocks[i][kHasForeground] = has[kForegroundMarks];
  }
}

NetworkInputs unprompted_inputs(const Planes<float>& rgb, const Frame& frame) {
  return {colour_input<kPromptedChannels>(rgb, frame), place_input(frame, kBlockChannels)};
}

}  // namespace

NetworkInputs network_inputs(const Planes<float>& rgb, const Frame& frame, const Tensor* planes) {
  if (!planes) return {colour_input<kColourChannels>(rgb, frame), place_input(frame, kPlaceChannels)};
  NetworkInputs inputs = unprompted_inputs(rgb, frame);
  add_prompt(inputs, *planes);
  return inputs;
}

namespace {

NetworkInputs inputs_for(const Planes<float>& rgb, const Query& query, bool reads_marks) {
  if (!reads_marks) return network_inputs(rgb, query.frame, nullptr);
  const Prompt& prompt = query.prompt;
  if (!prompt.marks.runs.empty() || prompt.prior.given()) {
    const Tensor planes = prompt_planes(query, true);
    return network_inputs(rgb, query.frame, &planes);
  }
  // Of the prompt planes, the network would learn only whether there is a box.
  NetworkInputs inputs = unprompted_inputs(rgb, query.frame);
  const bool has_box = prompt.box && !prompt.box->clipped(query.frame.window).empty();
  for (int i = 0; i < inputs.blocks.rows(); ++i) inputs.blocks[i][kHasBox] = has_box;
  return inputs;
}

}  // namespace

std::vector<Tensor> NetworkPredictor::predict(std::span<const Query> queries) const {
  std::vector<Tensor> maps;
  for (const Query& query : queries) {
    const auto& rgb = *static_cast<const Planes<float>*>(query.encoding);
    auto [cells, blocks] = inputs_for(rgb, query, reads_marks());
    maps.push_back(network_.run(std::move(cells), std::move(blocks)));
  }
  return maps;
}

}  // namespace pgm
