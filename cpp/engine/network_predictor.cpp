#include "engine/network_predictor.h"

#include <cmath>
#include <numeric>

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
void add_mark(Tensor& cells, int x, int y, float sign, int radius) {
  const Box around =
      Box{x, y, x + 1, y + 1}.grown(radius, radius).clipped({0, 0, cells.width(), cells.height()});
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

bool is_surrounded(const Plane<uint8_t>& marks, int x, int y, int width, int height) {
  const uint8_t own = marks[y][x];
  return x > 0 && y > 0 && x + 1 < width && y + 1 < height && marks[y][x - 1] == own &&
         marks[y][x + 1] == own && marks[y - 1][x] == own && marks[y + 1][x] == own;
}

// Returns whether there is a foreground mark.
bool add_marks(NetworkInputs& inputs, const Plane<uint8_t>& marks) {
  bool has_foreground = false;
  // The first mark of each label in a block stands for the others, which bounds the work.
  Plane<std::array<bool, 2>> told(inputs.blocks.width(), inputs.blocks.height(), {});
  const auto is_marked = [](auto bits) { return bits != 0; };
  const int width = told.width() * kBlock;
  const int height = marks.size() ? told.height() * kBlock : 0;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; (x = find_in_row(marks[y], x, width, is_marked)) < width; ++x) {
      has_foreground |= marks[y][x] & 1;
      // Within a stroke, the neighbours' cones hide all but the tip.
      const int radius = is_surrounded(marks, x, y, width, height) ? 0 : 4;
      for (const int offset : {0, 1}) {
        if (!(marks[y][x] >> offset & 1)) continue;
        add_mark(inputs.cells, x, y, offset ? -1 : 1, radius);
        if (!std::exchange(told[y / kBlock][x / kBlock][offset], true))
          add_nearness(inputs.blocks, x, y, offset);
      }
    }
  }
  return has_foreground;
}

// Returns whether the prior says anything.
bool add_prior(NetworkInputs& inputs, const Plane<float>& signed_prior) {
  bool leans = false;
  for (int top = 0; top + kBlock <= signed_prior.height(); top += kBlock) {
    std::vector<float> columns(signed_prior.width());
    for (int y = top; y < top + kBlock; ++y) {
      const float* row = signed_prior[y];
      float* cells = inputs.cells.at(y, 0);
      for (size_t x = 0; x < columns.size(); ++x) columns[x] += row[x];
      for (size_t x = 0; x < columns.size(); ++x) cells[x * kPromptedChannels + kCellPrior] = row[x];
    }
    for (int x = 0; x < inputs.blocks.width(); ++x) {
      const float sum = std::reduce(&columns[x * kBlock], &columns[x * kBlock] + kBlock);
      inputs.blocks.at(top / kBlock, x)[kMeanPrior] = sum / (kBlock * kBlock);
      leans |= sum != 0;
    }
  }
  return leans;
}

}  // namespace

NetworkInputs network_inputs(const Planes<float>& rgb, const Frame& frame, const GridPrompt* prompt) {
  if (!prompt) return {colour_input<kColourChannels>(rgb, frame), place_input(frame, kPlaceChannels)};
  NetworkInputs inputs{colour_input<kPromptedChannels>(rgb, frame), place_input(frame, kBlockChannels)};
  const bool has_foreground = add_marks(inputs, prompt->marks);
  const bool has_prior = add_prior(inputs, prompt->signed_prior);
  for (int i = 0; i < inputs.blocks.rows(); ++i) {
    inputs.blocks[i][BlockChannel::kHasPrior] = has_prior;
    inputs.blocks[i][kHasBox] = prompt->has_box;
    inputs.blocks[i][kHasForeground] = has_foreground;
  }
  return inputs;
}

std::vector<Tensor> NetworkPredictor::predict(std::span<const Query> queries) const {
  std::vector<Tensor> maps;
  for (const Query& query : queries) {
    const auto& rgb = *static_cast<const Planes<float>*>(query.encoding);
    const GridPrompt prompt = reads_marks() ? grid_prompt(query) : GridPrompt{};
    auto [cells, blocks] = network_inputs(rgb, query.frame, reads_marks() ? &prompt : nullptr);
    maps.push_back(network_.run(std::move(cells), std::move(blocks)));
  }
  return maps;
}

}  // namespace pgm
