// Runs a network from the weights file, so that its architecture is written only where it is trained.
#pragma once

#include <span>

#include "network/layers.h"

namespace pgm {

enum class Operation { input, dense, depthwise, add, multiply, mean, double_size, mix, centre };

// One row of a network's table. Step i makes value i from the values `source` and `other`.
struct Step {
  int32_t operation, source, other, inputs, outputs, size, stride, activation;
};

class Network {
 public:
  // The filters' weights and biases follow each other in the order of the steps. Throws
  // std::invalid_argument for a table that does not fit them. With `eight_bits`, each output's weights are
  // multiples of a 127th of the largest, and a row's result may depend slightly on its neighbours.
  Network(std::span<const Step> steps, std::span<const float> weights, std::span<const float> biases,
          bool eight_bits);

  // The channels of the first input.
  int inputs() const { return inputs_; }

  // Returns the last value. `graph` and its entry weights are for mix steps.
  Tensor run(Tensor input, Tensor second_input = {}, const Graph& graph = {},
             const float* mixing = nullptr) const;

  // For a list of nodes, edges or pixels. The output has as many rows, and at least 8 channels.
  Tensor run_rows(Tensor input, const Graph& graph = {}, const float* mixing = nullptr) const;

 private:
  std::vector<Step> steps_;
  std::vector<Filter> filters_;
  std::vector<int> last_use_;  // For each value, the last step that reads it.
  int inputs_ = 0;
};

}  // namespace pgm
