// The predictor that runs in the core: one convolutional network from the weights file.
#pragma once

#include "engine/predictor.h"
#include "network/network.h"

namespace pgm {

// The network's first input has, for each cell, its three colours and its share inside the frame's box. A
// network that reads marks also takes the marks, widened and signed, and the prior.
inline constexpr int kColourChannels = 4;
inline constexpr int kPromptedChannels = 6;

struct NetworkInputs {
  Tensor cells;
  // For each block of 16 x 16 cells, its place in the frame's box; then what the prompt says of it.
  Tensor blocks;
};

// `prompt` is null for a network that reads no marks.
NetworkInputs network_inputs(const Planes<float>& rgb, const Frame& frame, const GridPrompt* prompt);

class NetworkPredictor final : public Predictor {
 public:
  explicit NetworkPredictor(Network network) : network_(std::move(network)) {}

  bool reads_marks() const override { return network_.inputs() == kPromptedChannels; }
  bool runs_in_core() const override { return true; }

  // The network sees the box from its first layer on, so an encoding is only the colours.
  std::vector<Encoding> encode(std::span<const GridColours> colours) const override {
    return {colours.begin(), colours.end()};
  }
  std::vector<Tensor> predict(std::span<const Query> queries) const override;

 private:
  Network network_;
};

}  // namespace pgm
