// The layers of the small networks. Every output has a multiple of 8 channels.
#pragma once

#include <vector>

#include "core/graph.h"
#include "core/simd.h"
#include "core/tensor.h"

namespace pgm {

enum class Activation { none, relu, hardswish, hardsigmoid };

inline constexpr int kPanel = 16;

// A convolution with zero padding of size / 2.
struct Filter {
  int inputs = 0;
  int outputs = 0;
  int size = 1;
  int stride = 1;
  Activation activation = Activation::none;
  // Dense: panels of kPanel outputs one after another, each as (size * size * inputs, kPanel). Zeros fill the
  // last. Depthwise: (size * size, outputs).
  Plane<float> weights;
  std::vector<float> biases;

  // In place of `weights`, for a quantised dense filter: each int32 holds two 16-bit weights.
  Plane<int32_t> pairs{};
  std::vector<float> scales{};  // For each output, what one step of its weights is worth.
  float largest_input = 0;      // Inputs are scaled to at most this, so that no int32 sum overflows.

  int depth() const { return size * size * inputs; }
};

// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
[[gnu::always_inline]] inline int16_t nearest_int16(float value) {
  return static_cast<int16_t>(__builtin_bit_cast(int32_t, value + 12582912.f));
}

// `weights` is (outputs, size, size, inputs) for a dense filter, (outputs, size, size) for a depthwise one.
void pack_dense(Filter& filter, const float* weights);
// For 8-bit weights and an even depth. Each strip of inputs is then quantised to about 16 bits of its largest
// value, so that one instruction does twice as many products.
void pack_dense_quantised(Filter& filter, const float* weights);
void pack_depthwise(Filter& filter, const float* weights);

PGM_PER_LEVEL(Tensor dense(const Tensor& input, const Filter& filter);

              // Size 3 or 5, stride 1 or 2.
              Tensor depthwise(const Tensor& input, const Filter& filter);

              // Adds or multiplies in place, by a tensor of the same shape or by one row.
              void combine(Tensor& target, const Tensor& other, bool multiply);

              Tensor channel_mean(const Tensor& input);

              // Subtracts from each channel its mean, weighted by the same channel of `weights`.
              Tensor centre(const Tensor& input, const Tensor& weights);

              // The least channel of each row.
              std::vector<float> row_minimum(const Tensor& input);

              // Bilinear, with cell centres aligned and the border repeated.
              Tensor double_size(const Tensor& input);

              // Each node's sum of its neighbours' rows, weighted by CSR entry.
              Tensor mix(const Tensor& nodes, const Graph& graph, const float* weights);)

}  // namespace pgm
