#include "kernels/fuse.h"

#include <algorithm>

#include "core/pool.h"
#include "kernels/lane_sigmoid.h"
#include "kernels/scratch.h"

namespace pgm::PGM_LEVEL {
namespace {

constexpr int64_t kTaskPixels = 1 << 15;

// The work is cut into bands of input rows. An output row belongs to the band of its upper input row.
template <class T>
struct Bands {
  int height, per_image;

  explicit Bands(const FuseInput<T>& input)
      : height(std::clamp<int64_t>(kTaskPixels * input.rows.in / input.pixels_out(), input.resizes() ? 16 : 1,
                                   kTaskPixels)),
        per_image((input.rows.in - 1) / height + 1) {}

  // Calls body(task, image, first row, number of rows).
  template <class Body>
  void each(const FuseInput<T>& input, int threads, const Body& body) const {
    if (input.batch * input.pixels_out() < 4 * kTaskPixels) threads = 1;
    parallel_for(input.batch * per_image, threads, [&](int64_t task) {
      const int first = task % per_image * height;
      body(task, task / per_image, first, std::min(height, input.rows.in - first));
    });
  }
};

// One row of output logits, mixed on the fly from two rows of the output's width.
template <class T>
struct MixedRow {
  Tap<T> tap;
  const T *low, *high;

  VecOf<T> operator()(int64_t x, int count) const {
    return tap.mix(load_first(low + x, count), load_first(high + x, count));
  }
};

template <class T>
struct PlainRow {
  const T* logits;

  VecOf<T> operator()(int64_t x, int count) const { return load_first(logits + x, count); }
};

// Resizes an image row by row, from the top down, widening each input row once.
template <class T>
class Resizer {
 public:
  Resizer(const FuseInput<T>& input, int64_t image, Scratch& scratch)
      : input_(input),
        logits_(input.seg_logits + image * input.pixels_in()),
        taps_(scratch.take<Tap<T>>(input.columns.out)),
        wide_(scratch.take<T>(2 * input.columns.out)) {
    for (int x = 0; x < input.columns.out; ++x) taps_[x] = input.columns.template tap<T>(x);
  }

  MixedRow<T> row(int y) {
    const Tap<T> tap = input_.rows.template tap<T>(y);
    return {tap, widen(tap.low), widen(tap.high)};
  }

  // Adds the transpose of widening to `out`.
  void narrow(const T* wide, T* out) const {
    for (int x = 0; x < input_.columns.out;) {
      const Tap<T> first = taps_[x];
      T low = 0, high = 0;
      for (; x < input_.columns.out && taps_[x].low == first.low; ++x)
        low += (1 - taps_[x].fraction) * wide[x], high += taps_[x].fraction * wide[x];
      out[first.low] += low, out[first.high] += high;
    }
  }

 private:
  const T* widen(int y) {
    T* wide = wide_ + y % 2 * input_.columns.out;
    if (held_[y % 2] == y) return wide;
    held_[y % 2] = y;
    const T* row = logits_ + int64_t(y) * input_.columns.in;
    for (int x = 0; x < input_.columns.out; ++x)
      wide[x] = taps_[x].mix(row[taps_[x].low], row[taps_[x].high]);
    return wide;
  }

  const FuseInput<T> input_;
  const T* logits_;
  Tap<T>* taps_;
  T* wide_;
  int held_[2] = {-1, -1};
};

template <class T, class Row>
[[gnu::flatten]] void fuse_row(Row logits, int64_t length, T presence, T* out) {
  for_lanes<T>(length, [&](int64_t x, auto count) {
    store_first(out + x, lane_sigmoid<T>(logits(x, count)) * presence, count);
  });
}

// Hands the logits' gradients to sink(x, count, gradient), and returns the sum of upstream * sigmoid.
template <class T, class Row, class Sink>
[[gnu::flatten]] double backward_row(Row logits, int64_t length, T presence, const T* upstream, Sink sink) {
  VecOf<T> sums{};
  for_lanes<T>(length, [&](int64_t x, auto count) {
    const VecOf<T> sigmoid = lane_sigmoid<T>(logits(x, count)), weight = load_first(upstream + x, count);
    sums += weight * sigmoid;
    sink(x, count, logit_gradient(weight, sigmoid, presence));
  });
  T total = 0;
  for (int lane = 0; lane < kLanesOf<T>; ++lane) total += sums[lane];
  return total;
}

// A band also visits the output rows that reach it from the row above, so that bands write nothing in common.
template <class T>
double backward_resized_band(const FuseInput<T>& input, const FuseGradients<T>& gradients, int64_t image,
                             int first, int rows) {
  Scratch scratch;
  Resizer<T> resizer(input, image, scratch);
  const int width = input.columns.out;
  const T probability = presence(input.class_logits + 2 * image);
  T *upper = scratch.take<T>(width), *lower = scratch.take<T>(width);
  std::fill_n(upper, width, 0);
  double total = 0;
  for (int source = std::max(first - 1, 0); source < first + rows; ++source) {
    std::fill_n(lower, width, 0);
    const int end = input.rows.first_reaching(source + 1);
    for (int y = input.rows.first_reaching(source); y < end; ++y) {
      const MixedRow<T> row = resizer.row(y);
      const T up = row.tap.weight_of(source), down = row.tap.weight_of(source + 1);
      const T* upstream = gradients.upstream + (image * input.rows.out + y) * width;
      const double sum =
          backward_row(row, width, probability, upstream, [=](int64_t x, int count, auto gradient) {
            store_first(upper + x, load_first(upper + x, count) + up * gradient, count);
            store_first(lower + x, load_first(lower + x, count) + down * gradient, count);
          });
      if (source >= first) total += sum;
    }
    if (source >= first) {
      T* out = gradients.seg_logits + (image * input.rows.in + source) * input.columns.in;
      std::fill_n(out, input.columns.in, 0);
      // Shrinking leaves many rows out.
      if (input.rows.first_reaching(source - 1) < end) resizer.narrow(upper, out);
    }
    std::swap(upper, lower);
  }
  return total;
}

}  // namespace

template <class T>
void fuse(const FuseInput<T>& input, T* out, int threads) {
  const int64_t width = input.columns.out;
  prefer_huge_pages(out, input.batch * input.pixels_out() * sizeof(T));
  Bands<T>(input).each(input, threads, [&](int64_t, int64_t image, int first, int rows) {
    const T probability = presence(input.class_logits + 2 * image);
    if (!input.resizes()) {
      const int64_t offset = image * input.pixels_out() + first * width;
      return fuse_row(PlainRow<T>{input.seg_logits + offset}, rows * width, probability, out + offset);
    }
    Scratch scratch;
    Resizer<T> resizer(input, image, scratch);
    for (int y = input.rows.first_reaching(first), end = input.rows.first_reaching(first + rows); y < end;
         ++y)
      fuse_row(resizer.row(y), width, probability, out + image * input.pixels_out() + y * width);
  });
}

template <class T>
void fuse_backward(const FuseInput<T>& input, const FuseGradients<T>& gradients, int threads) {
  prefer_huge_pages(gradients.seg_logits, input.batch * input.pixels_in() * sizeof(T));
  const Bands<T> bands(input);
  Scratch scratch;
  double* sums = scratch.take<double>(input.batch * bands.per_image);
  bands.each(input, threads, [&](int64_t task, int64_t image, int first, int rows) {
    if (input.resizes()) {
      sums[task] = backward_resized_band(input, gradients, image, first, rows);
      return;
    }
    const int64_t width = input.columns.out, offset = image * input.pixels_out() + first * width;
    T* out = gradients.seg_logits + offset;
    sums[task] =
        backward_row(PlainRow<T>{input.seg_logits + offset}, rows * width,
                     presence(input.class_logits + 2 * image), gradients.upstream + offset,
                     [=](int64_t x, int count, auto gradient) { store_first(out + x, gradient, count); });
  });
  for (int64_t image = 0; image < input.batch; ++image) {
    double total = 0;
    for (int band = 0; band < bands.per_image; ++band) total += sums[image * bands.per_image + band];
    class_gradient(input.class_logits + 2 * image, T(total), gradients.class_logits + 2 * image);
  }
}

template void fuse(const FuseInput<float>&, float*, int);
template void fuse(const FuseInput<double>&, double*, int);
template void fuse_backward(const FuseInput<float>&, const FuseGradients<float>&, int);
template void fuse_backward(const FuseInput<double>&, const FuseGradients<double>&, int);

}  // namespace pgm::PGM_LEVEL
