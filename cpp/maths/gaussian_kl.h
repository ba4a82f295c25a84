// The KL divergence between Gaussians (Eq. 10-11), as
//   2 KL(a || b) = <inverse(S_b), S_a - S_b + (m_a - m_b)(m_a - m_b)'> + log det S_b - log det S_a.
// Taking the differences first makes KL(a || a) exactly zero, and keeps similar Gaussians accurate
// however far they lie from the origin.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "core/compare.h"

namespace pgm {

// A prepared Gaussian is a record of scalars: the mean; the covariance's lower triangle; the same triangle
// of its inverse, with the diagonal halved; half the log-determinant. kFixed = 0 takes any dimension.
template <int kFixed>
struct RecordLayout {
  int any_dimension = kFixed;

  PGM_FORMULA int dimension() const { return kFixed ? kFixed : any_dimension; }
  PGM_FORMULA int triangle() const { return dimension() * (dimension() + 1) / 2; }
  PGM_FORMULA int covariance() const { return dimension(); }
  PGM_FORMULA int precision() const { return dimension() + triangle(); }
  PGM_FORMULA int log_det() const { return dimension() + 2 * triangle(); }
  PGM_FORMULA int size() const { return log_det() + 1; }
};

enum GaussianFault { kSound, kMeanNotFinite, kNotSymmetric, kNotPositiveDefinite };

// Works out a record that will be stored as T, from a mean and a row-major covariance, and returns a
// GaussianFault. Real is double, or a vector of doubles with a Gaussian in each lane. `work` holds
// layout.precision() values.
template <class T, int kFixed, class Input, class Real, class Output, class Log>
PGM_FORMULA Real prepare_gaussian(RecordLayout<kFixed> layout, const Input& mean, const Input& covariance,
                                  Real* work, Output* record, const Log& log) {
  constexpr double kAsymmetry = 1e-4;  // of the two standard deviations' product: far above rounding
  constexpr double kLargest = sizeof(T) == 4 ? FLT_MAX : DBL_MAX;
  constexpr bool kProductFits = kFixed == 3 && sizeof(T) == 4;  // then one logarithm is enough
  const int d = layout.dimension();
  auto mean_finite = Real{} == 0, symmetric = mean_finite, definite = mean_finite;
  PGM_UNROLL
  for (int row = 0, k = 0; row < d; ++row) {
    record[row] = mean[row];
    mean_finite &= magnitude<Real>(mean[row]) <= kLargest;
    PGM_UNROLL
    for (int column = 0; column <= row; ++column, ++k) {
      const Real lower = covariance[row * d + column], gap = covariance[column * d + row] - lower;
      const Real scale = Real(covariance[row * d + row]) * covariance[column * d + column];
      symmetric &= gap * gap <= kAsymmetry * kAsymmetry * scale;
      record[layout.covariance() + k] = work[k] = lower + gap / 2;
    }
  }
  // The sweep operator: sweeping every pivot leaves minus the inverse, and the pivots are those of L D L'.
  Real* swept = work + layout.triangle();
  Real log_det{}, product = Real{} + 1;
  PGM_UNROLL
  for (int pivot = 0; pivot < d; ++pivot) {
    const int first = pivot * (pivot + 1) / 2;
    const Real value = work[first + pivot], inverse = 1 / value;
    definite &= value > (d * DBL_EPSILON) * magnitude<Real>(covariance[pivot * d + pivot]);
    kProductFits ? product *= value : log_det += log(value);
    PGM_UNROLL
    for (int i = 0; i < d; ++i) swept[i] = work[i < pivot ? first + i : i * (i + 1) / 2 + pivot];
    PGM_UNROLL
    for (int row = 0; row < d; ++row) {
      Real* line = work + row * (row + 1) / 2;
      const Real factor = swept[row] * inverse;
      for (int column = 0; column <= row; ++column) line[column] -= factor * swept[column];
    }
    PGM_UNROLL
    for (int i = 0; i < d; ++i) work[i < pivot ? first + i : i * (i + 1) / 2 + pivot] = swept[i] * inverse;
    work[first + pivot] = -inverse;
  }
  PGM_UNROLL
  for (int row = 0, k = 0; row < d; ++row) {
    PGM_UNROLL
    for (int column = 0; column <= row; ++column, ++k) {
      record[layout.precision() + k] = column == row ? -work[k] / 2 : -work[k];
      definite &= magnitude(work[k]) <= kLargest;
    }
  }
  record[layout.log_det()] = (kProductFits ? log(product) : log_det) / 2;
  Real fault = symmetric ? Real{} : Real{} + double(kNotSymmetric);
  fault = definite ? fault : Real{} + double(kNotPositiveDefinite);
  return mean_finite ? fault : Real{} + double(kMeanNotFinite);
}

// KL(a || b), or the smaller of the two directions. Either record may hold vectors, a Gaussian in each lane.
template <bool kSymmetric, int kFixed, class A, class B>
PGM_FORMULA auto record_kl(RecordLayout<kFixed> layout, const A& a, const B& b) {
  using Value = decltype(a[0] - b[0]);
  const int d = layout.dimension();
  Value forward = b[layout.log_det()] - a[layout.log_det()], backward = -forward;
  PGM_UNROLL
  for (int row = 0, k = 0; row < d; ++row) {
    const Value row_gap = a[row] - b[row];
    PGM_UNROLL
    for (int column = 0; column <= row; ++column, ++k) {
      const Value gap = a[column] - b[column];
      const Value spread = a[layout.covariance() + k] - b[layout.covariance() + k];
      forward += b[layout.precision() + k] * (row_gap * gap + spread);
      if (kSymmetric) backward += a[layout.precision() + k] * (row_gap * gap - spread);
    }
  }
  return positive_part(kSymmetric ? smaller(backward, forward) : forward);
}

// Edge divergences stay finite, so that they can be ranked and scaled.
inline constexpr float kMaxDivergence = 3e38f;

// Eq. 10 for two records of one table. Ordering the pair gives (i, j) and (j, i) the very same bits.
template <int kFixed, class T>
PGM_FORMULA float pair_kl(RecordLayout<kFixed> layout, const T* records, int64_t i, int64_t j) {
  const T *a = records + (i < j ? i : j) * layout.size(), *b = records + (i < j ? j : i) * layout.size();
  const T value = record_kl<true>(layout, a, b);
  return smaller(value, T(kMaxDivergence));
}

}  // namespace pgm
