// The logistic function on a vector of floats or doubles. For *.simd.cpp files only.
#pragma once

#include <limits>
#include <numbers>

#include "core/compare.h"
#include "kernels/lanes.h"

namespace pgm::PGM_LEVEL {

// exp(r) is close to (even + odd) / (even - odd), Pade's approximant, for |r| <= ln(2) / 2. These are the
// coefficients of `even` and of `odd` / r in r^2, highest first: good to 6e-9 and to 2e-19.
template <class T>
struct Exponential;
template <>
struct Exponential<float> {
  using Bits = uint32_t __attribute__((vector_size(sizeof(Vec))));
  static constexpr float kEven[] = {1. / 10, 1}, kOdd[] = {1. / 120, 1. / 2}, kLimit = 80;
};
template <>
struct Exponential<double> {
  using Bits = uint64_t __attribute__((vector_size(sizeof(Vec))));
  static constexpr double kEven[] = {1. / 665280, 1. / 792, 5. / 44, 1},
                          kOdd[] = {1. / 15840, 1. / 66, 1. / 2}, kLimit = 700;
};

template <class T, size_t kCount>
VecOf<T> polynomial(const T (&coefficients)[kCount], VecOf<T> x) {
  VecOf<T> value = coefficients[0] - VecOf<T>{};
  for (size_t k = 1; k < kCount; ++k) value = value * x + coefficients[k];
  return value;
}

inline DoubleVec min(DoubleVec a, DoubleVec b) { return smaller(a, b); }
inline DoubleVec max(DoubleVec a, DoubleVec b) { return larger(a, b); }

// With -x = n ln(2) + r, the sigmoid is 1 / (1 + 2^n exp(r)), so it and the exponential share one division.
// A NaN comes through, as mixed-precision training watches for it.
template <class T>
VecOf<T> lane_sigmoid(VecOf<T> x) {
  using Exp = Exponential<T>;
  constexpr int kFraction = std::numeric_limits<T>::digits - 1;
  // Adding this leaves the nearest integer, plus the exponent's bias, in the low bits.
  constexpr T kRound = T(3ull << (kFraction - 1)) + (std::numeric_limits<T>::max_exponent - 1);
  x = min(Exp::kLimit - VecOf<T>{}, max(-Exp::kLimit - VecOf<T>{}, x));
  const VecOf<T> shifted = kRound - x * std::numbers::log2e_v<T>;
  const VecOf<T> r = (kRound - shifted) * std::numbers::ln2_v<T> - x;
  const VecOf<T> power = std::bit_cast<VecOf<T>>(std::bit_cast<typename Exp::Bits>(shifted) << kFraction);
  const VecOf<T> even = polynomial(Exp::kEven, r * r), odd = r * polynomial(Exp::kOdd, r * r);
  return (even - odd) / (even - odd + power * (even + odd));
}

}  // namespace pgm::PGM_LEVEL
