#include "network/layers.h"

#include "core/compare.h"
#include "core/vec.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace pgm::PGM_LEVEL {
namespace {

// The vector of channels that starts at `first`. Channels come in eights, so a last one of 16 can be half
// empty.
struct Channels {
  ptrdiff_t first;
  [[maybe_unused]] uint16_t lanes;

  Channels(ptrdiff_t first, ptrdiff_t channels)
      : first(first), lanes(channels - first < kLanes ? 0xff : 0xffff) {}

#ifdef __AVX512F__
  Vec of(const float* row) const { return _mm512_maskz_loadu_ps(lanes, row + first); }
  void set(float* row, Vec value) const { _mm512_mask_storeu_ps(row + first, lanes, value); }
#else
  Vec of(const float* row) const { return load(row + first); }
  void set(float* row, Vec value) const { store(row + first, value); }
#endif
};

template <class Body>
[[gnu::always_inline]] inline void for_channels(ptrdiff_t channels, const Body& body) {
  for (ptrdiff_t first = 0; first < channels; first += kLanes) body(Channels(first, channels));
}

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr bool kManyRegisters = true;
#else
constexpr bool kManyRegisters = false;
#endif

// Each lane of a and b holds two 16-bit numbers, and gets both products added. All lanes of a are the same.
IntVec add_pair_products(IntVec sum, IntVec a, IntVec b) {
  using Shorts [[maybe_unused]] = int16_t __attribute__((vector_size(sizeof(IntVec))));
#if defined(__AVX512F__)
  return IntVec(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return sum + __builtin_ia32_pmaddwd256(std::bit_cast<Shorts>(a), std::bit_cast<Shorts>(b));
#elif defined(__SSE2__)
  return sum + __builtin_ia32_pmaddwd128(std::bit_cast<Shorts>(a), std::bit_cast<Shorts>(b));
#elif defined(__aarch64__)
  // NEON multiplies four numbers by one, so b's first halves go before its second halves. The rows of a block
  // share that shuffle.
  const int16x8_t pair = std::bit_cast<int16x8_t>(a);
  const int16x8_t pairs = std::bit_cast<int16x8_t>(b);
  const int16x8_t halves = __builtin_shufflevector(pairs, pairs, 0, 2, 4, 6, 1, 3, 5, 7);
  const int32x4_t with_first = vmlal_laneq_s16(std::bit_cast<int32x4_t>(sum), vget_low_s16(halves), pair, 0);
  return std::bit_cast<IntVec>(vmlal_high_laneq_s16(with_first, halves, pair, 1));
#else
  return sum + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

// Calls put(index, activated sum). The switch stands outside the loop, so that the sums stay in registers.
template <int kCount, class Put>
[[gnu::always_inline]] inline void activate(const Vec (&sums)[kCount], Activation activation,
                                            const Put& put) {
  const auto each = [&](auto function) {
#pragma GCC unroll 24
    for (int i = 0; i < kCount; ++i) put(i, function(sums[i]));
  };
  const auto gate = [](Vec x) { return clamp(x * (1.f / 6) + 0.5f, 0, 1); };
  switch (activation) {
    case Activation::none:
      return each([](Vec x) { return x; });
    case Activation::relu:
      return each([](Vec x) { return max(x, Vec{}); });
    case Activation::hardswish:
      return each([&](Vec x) { return x * gate(x); });
    case Activation::hardsigmoid:
      return each(gate);
  }
}

// Rows of floats, and how they meet a filter's weights.
struct FloatRows {
  const float* values;
  ptrdiff_t depth;

  static const Plane<float>& panels(const Filter& filter) { return filter.weights; }
  static Vec start(const Filter& filter, Channels outputs) { return outputs.of(filter.biases.data()); }
  static Vec finish(Vec sum, const Filter&, Channels) { return sum; }
  Vec add(Vec sum, ptrdiff_t at, const float* weights) const { return sum + values[at] * load(weights); }
};

// Rows rounded to multiples of `step`. `depth` counts pairs.
struct QuantisedRows {
  const int16_t* values;
  ptrdiff_t depth;
  float step;

  static const Plane<int32_t>& panels(const Filter& filter) { return filter.pairs; }
  static IntVec start(const Filter&, Channels) { return IntVec{}; }
  Vec finish(IntVec sum, const Filter& filter, Channels outputs) const {
    return __builtin_convertvector(sum, Vec) * (step * outputs.of(filter.scales.data())) +
           outputs.of(filter.biases.data());
  }
  IntVec add(IntVec sum, ptrdiff_t at, const int32_t* weights) const {
    int32_t pair;
    std::memcpy(&pair, values + 2 * at, sizeof pair);
    return add_pair_products(sum, pair + IntVec{}, load<IntVec>(weights));
  }
};

template <int kRows, int kVectors, class Rows>
[[gnu::flatten]] void multiply_block(const Rows input, int row, const Filter& filter, int first,
                                     float* output) {
  const ptrdiff_t depth = input.depth;
  const ptrdiff_t outputs = filter.outputs;
  // Only the last vector can be half empty, so the others are loaded and stored without a mask.
  const auto column = [&](int i) {
    const int start = first + i % kVectors * kLanes;
    return Channels(start, i % kVectors == kVectors - 1 ? outputs : start + kLanes);
  };
  decltype(input.panels(filter).data()) weights[kVectors];
  for (int i = 0; i < kVectors; ++i) {
    const size_t start = column(i).first;
    weights[i] = input.panels(filter)[start / kPanel] + start % kPanel;
  }
  decltype(input.start(filter, column(0))) sums[kRows * kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = input.start(filter, column(i));
  for (ptrdiff_t k = 0; k < depth; ++k) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] = input.add(sums[i], (row + i / kVectors) * depth + k, weights[i % kVectors] + k * kPanel);
  }
  Vec values[kRows * kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) values[i] = input.finish(sums[i], filter, column(i));
  activate(values, filter.activation,
           [&](int i, Vec value) { column(i).set(output + (row + i / kVectors) * outputs, value); });
}

template <int kRows, int kVectors, class Rows>
void multiply_columns(const Rows& input, int rows, const Filter& filter, int first, float* output) {
  int row = 0;
  for (; row + kRows <= rows; row += kRows)
    multiply_block<kRows, kVectors>(input, row, filter, first, output);
  for (; row < rows; ++row) multiply_block<1, kVectors>(input, row, filter, first, output);
}

// A block of sums must fit the registers. AVX-512 and NEON have 32. The other levels have 16, of which
// quantised rows need one more for their products.
template <class Rows>
void multiply_rows(const Rows& input, int rows, const Filter& filter, float* output) {
  constexpr bool kFewRegisters = !kManyRegisters && std::is_same_v<Rows, QuantisedRows>;
  constexpr int kRowsOfThree = kManyRegisters ? 6 : kFewRegisters ? 3 : 4;
  for (int first = 0, vectors; first < filter.outputs; first += vectors * kLanes) {
    const int left = (filter.outputs - first + kLanes - 1) / kLanes;
    vectors = left <= 3 ? left : left == 4 || kFewRegisters ? 2 : 3;  // 2 + 2 is faster than 3 + 1
    const auto columns = vectors == 3   ? multiply_columns<kRowsOfThree, 3, Rows>
                         : vectors == 2 ? multiply_columns<6, 2, Rows>
                                        : multiply_columns<8, 1, Rows>;
    columns(input, rows, filter, first, output);
  }
}

void multiply(const float* input, int rows, const Filter& filter, float* output) {
  if (!filter.pairs.size()) return multiply_rows(FloatRows{input, filter.depth()}, rows, filter, output);
  Plane<int16_t> quantised(filter.depth(), rows);
  int16_t* __restrict to = quantised.data();
  const size_t count = quantised.size();
  // The largest magnitude is found on the floats' bits, which sort the same way and let the loop vectorise.
  int32_t largest = std::bit_cast<int32_t>(1e-12f);
  for (size_t i = 0; i < count; ++i)
    largest = std::max(largest, std::bit_cast<int32_t>(input[i]) & INT32_MAX);
  const float steps_per_unit = filter.largest_input / std::bit_cast<float>(largest);
  for (size_t i = 0; i < count; ++i) to[i] = nearest_int16(input[i] * steps_per_unit);
  multiply_rows(QuantisedRows{to, filter.depth() / 2, 1 / steps_per_unit}, rows, filter, output);
}

// A ring buffer of the zero-padded input rows that one output row reads. It is small enough to stay in cache.
class PaddedRows {
 public:
  PaddedRows(const Tensor& input, int size)
      : input_(input),
        size_(size),
        ring_((input.width() + size - 1) * input.channels(), size, 0.f),
        next_(-(size / 2)) {}

  // Fills rows[0:size] with the rows centred on y, which must not decrease between calls.
  void around(int y, const float** rows) {
    const int pad = size_ / 2;
    const int length = input_.width() * input_.channels();
    for (; next_ <= y + pad; ++next_) {
      float* to = ring_[(next_ + pad) % size_] + pad * input_.channels();
      if (next_ >= input_.height())
        std::fill_n(to, length, 0.f);
      else if (next_ >= 0)
        std::copy_n(input_.at(next_, 0), length, to);
    }
    for (int k = 0; k < size_; ++k) rows[k] = ring_[(y + k) % size_];
  }

 private:
  const Tensor& input_;
  int size_;
  Plane<float> ring_;
  int next_;
};

Tensor output_for(const Tensor& input, const Filter& filter) {
  return {(input.height() - 1) / filter.stride + 1, (input.width() - 1) / filter.stride + 1, filter.outputs};
}

// Computes kCells cells of the output from (x, y) rightward, or as many as are left. Taps in the padding are
// skipped.
template <int kSize, int kStride, int kCells>
[[gnu::flatten]] void filter_cells(const Tensor& input, int x, int y, const Filter& filter, Tensor& output) {
  const ptrdiff_t channels = filter.outputs;
  const ptrdiff_t row_length = input.width() * channels;
  const int left = x * kStride - kSize / 2;
  const int top = y * kStride - kSize / 2;
  const int first_row = std::max(-top, 0);
  const int end_row = std::min(input.height() - top, kSize);
  const int first_column = -left;
  const int end_column = input.width() - left;
  const int cells = output.width() - x;
  const float* values = input.data();
  const float* taps = filter.weights.data();
  const float* biases = filter.biases.data();
  float* to = output.at(y, x);
  for_channels(channels, [&](const Channels c) {
    Vec sums[kCells];
    for (Vec& sum : sums) sum = c.of(biases);
#pragma GCC unroll 1
    for (int ky = first_row; ky < end_row; ++ky) {
      Vec weights[kSize];
      for (int kx = 0; kx < kSize; ++kx) weights[kx] = c.of(taps + (ky * kSize + kx) * channels);
      ptrdiff_t at = (top + ky) * row_length + left * channels;
#pragma GCC unroll 16
      for (int column = 0; column < (kCells - 1) * kStride + kSize; ++column, at += channels) {
        if (column < kSize / 2 && column < first_column) continue;
        if (column > kSize / 2 && column >= end_column) break;
        const Vec value = c.of(values + at);
#pragma GCC unroll 8
        for (int cell = 0; cell < kCells; ++cell) {
          const int kx = column - cell * kStride;
          if (kx >= 0 && kx < kSize) sums[cell] += value * weights[kx];
        }
      }
    }
    activate(sums, filter.activation, [&](int cell, Vec value) {
      if (cell < cells) c.set(to + cell * channels, value);
    });
  });
}

template <int kSize, int kStride>
Tensor filter_channels(const Tensor& input, const Filter& filter) {
  constexpr int kCells = 6;
  Tensor output = output_for(input, filter);
  for (int y = 0; y < output.height(); ++y) {
    for (int x = 0; x < output.width(); x += kCells)
      filter_cells<kSize, kStride, kCells>(input, x, y, filter, output);
  }
  return output;
}

}  // namespace

Tensor dense(const Tensor& input, const Filter& filter) {
  Tensor output = output_for(input, filter);
  if (filter.size == 1 && filter.stride == 1) {
    constexpr int kStrip = 72;
    for (int row = 0; row < input.rows(); row += kStrip) {
      multiply(input[row], std::min(kStrip, input.rows() - row), filter, output[row]);
    }
    return output;
  }
  PaddedRows padded(input, filter.size);
  Plane<float> patches(filter.depth(), output.width());
  const int run = filter.size * filter.inputs;
  const int step = filter.stride * filter.inputs;
  for (int y = 0; y < output.height(); ++y) {
    const float* rows[5];
    padded.around(y * filter.stride, rows);
    for (int ky = 0; ky < filter.size; ++ky) {
      for (int x = 0; x < output.width(); ++x) {
        float* to = patches[x] + ky * run;
        // The first layer copies 3 cells of 4 or 6 channels. A size known at compile time makes that inline.
        if (run == 12)
          std::memcpy(to, rows[ky] + x * step, 12 * sizeof(float));
        else if (run == 18)
          std::memcpy(to, rows[ky] + x * step, 18 * sizeof(float));
        else
          std::copy_n(rows[ky] + x * step, run, to);
      }
    }
    multiply(patches.data(), output.width(), filter, output.at(y, 0));
  }
  return output;
}

Tensor depthwise(const Tensor& input, const Filter& filter) {
  if (filter.size == 3)
    return (filter.stride == 1 ? filter_channels<3, 1> : filter_channels<3, 2>)(input, filter);
  return (filter.stride == 1 ? filter_channels<5, 1> : filter_channels<5, 2>)(input, filter);
}

void combine(Tensor& target, const Tensor& other, bool multiply) {
  const size_t length = other.size();
  const float* from = other.data();
  for (float *to = target.data(), *end = to + target.size(); to != end; to += length) {
    for_channels(length,
                 [&](Channels c) { c.set(to, multiply ? c.of(to) * c.of(from) : c.of(to) + c.of(from)); });
  }
}

Tensor channel_mean(const Tensor& input) {
  Tensor mean(1, 1, input.channels());
  for_channels(input.channels(), [&](Channels c) {
    Vec total{};
    for (int row = 0; row < input.rows(); ++row) total += c.of(input[row]);
    c.set(mean[0], total / float(input.rows()));
  });
  return mean;
}

Tensor centre(const Tensor& input, const Tensor& weights) {
  Tensor centred(input.height(), input.width(), input.channels());
  for_channels(input.channels(), [&](Channels c) {
    Vec total{};
    Vec weight = splat(1e-3f * input.rows());
    for (int row = 0; row < input.rows(); ++row) {
      total += c.of(input[row]) * c.of(weights[row]);
      weight += c.of(weights[row]);
    }
    const Vec mean = total / weight;
    for (int row = 0; row < input.rows(); ++row) c.set(centred[row], c.of(input[row]) - mean);
  });
  return centred;
}

std::vector<float> row_minimum(const Tensor& input) {
  std::vector<float> least(input.rows());
  for (int row = 0; row < input.rows(); ++row) {
    ShortVec lanes = load<ShortVec>(input[row]);
    for (int c = kShortLanes; c < input.channels(); c += kShortLanes)
      lanes = smaller(lanes, load<ShortVec>(input[row] + c));
    least[row] = lanes[0];
    for (int lane = 1; lane < kShortLanes; ++lane) least[row] = std::min(least[row], lanes[lane]);
  }
  return least;
}

Tensor double_size(const Tensor& input) {
  const int height = input.height();
  const int width = input.width();
  const int channels = input.channels();
  Tensor output(2 * height, 2 * width, channels);
  for (int y = 0; y < 2 * height; ++y) {
    const float* near = input.at(y / 2, 0);
    const float* far = input.at(std::clamp(y / 2 + y % 2 * 2 - 1, 0, height - 1), 0);
    for_channels(channels, [&](Channels c) {
      const auto column = [&](int x) {
        return 0.75f * c.of(near + x * channels) + 0.25f * c.of(far + x * channels);
      };
      Vec here = column(0);
      Vec left = here;
      float* to = output.at(y, 0);
      for (int x = 0; x < width; ++x, to += 2 * channels) {
        const Vec right = column(std::min(x + 1, width - 1));
        c.set(to, 0.75f * here + 0.25f * left);
        c.set(to + channels, 0.75f * here + 0.25f * right);
        left = here;
        here = right;
      }
    });
  }
  return output;
}

Tensor mix(const Tensor& nodes, const Graph& graph, const float* weights) {
  const int channels = nodes.channels();
  Tensor mixed(nodes.height(), nodes.width(), channels);
  for (int c = 0; c < channels; c += 2 * kLanes) {
    const Channels first(c, channels);
    const Channels second(c + kLanes < channels ? c + kLanes : c, channels);
    for (int i = 0; i < graph.nodes; ++i) {
      Vec low{}, high{};
      for (int entry = graph.row_start[i]; entry < graph.row_start[i + 1]; ++entry) {
        const float* from = nodes[graph.neighbour[entry]];
        low += weights[entry] * first.of(from);
        high += weights[entry] * second.of(from);
      }
      first.set(mixed[i], low);
      second.set(mixed[i], high);
    }
  }
  return mixed;
}

}  // namespace pgm::PGM_LEVEL
