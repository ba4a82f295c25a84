// ANet's fusion, sigmoid(resized logits) * softmax(class logits)[1], and its derivatives.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"

namespace pgm {

// Keeps the integers below within 32 bits.
inline constexpr int kMaxResizeSide = 32767;

// The two input samples that an output sample mixes.
template <class T>
struct Tap {
  int low, high;
  T fraction;  // the weight of `high`

  template <class Value>
  PGM_FORMULA Value mix(Value at_low, Value at_high) const {
    return (1 - fraction) * at_low + fraction * at_high;
  }
  PGM_FORMULA T weight_of(int sample) const {
    return (sample == low ? 1 - fraction : 0) + (sample == high ? fraction : 0);
  }
};

// One axis of a bilinear resize between pixel centres (torch's align_corners=False). Positions are exact
// fractions, so the forward and backward passes always agree on which samples meet.
struct ResizeAxis {
  int in, out;

  template <class T>
  PGM_FORMULA Tap<T> tap(int sample) const {
    const int position = (2 * sample + 1) * in - out;  // in units of 1 / (2 out)
    const int low = position > 0 ? position / (2 * out) : 0;
    const T fraction = position > 0 ? T(position - low * 2 * out) / T(2 * out) : 0;
    return {low, low + 1 < in ? low + 1 : low, fraction};
  }

  // The first output sample whose `low` is at least `sample`, or `out` if there is none.
  PGM_FORMULA int first_reaching(int sample) const {
    if (sample <= 0) return 0;
    return sample >= in ? out : ((2 * sample + 1) * out + in - 1) / (2 * in);
  }
};

template <class T>
PGM_FORMULA T logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

// softmax(logits)[1]
template <class T>
PGM_FORMULA T presence(const T* class_logits) {
  return logistic(class_logits[1] - class_logits[0]);
}

// The gradient of a resized logit, given its sigmoid.
template <class Value, class T>
PGM_FORMULA Value logit_gradient(Value upstream, Value sigmoid, T presence) {
  return upstream * sigmoid * (presence - presence * sigmoid);
}

// `weighted_sum` is the sum of upstream * sigmoid over the image.
template <class T>
PGM_FORMULA void class_gradient(const T* class_logits, T weighted_sum, T* gradient) {
  gradient[1] = weighted_sum * presence(class_logits) * logistic(class_logits[0] - class_logits[1]);
  gradient[0] = -gradient[1];
}

}  // namespace pgm
