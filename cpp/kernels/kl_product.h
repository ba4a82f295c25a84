// KL(a || b) as a float64 product of a's moments and b's natural parameters. It has a quarter of the
// operations of record_kl, but cancels for similar Gaussians, so each entry comes with a bound on its error.
// For *.simd.cpp files only.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/gaussian_kl_jobs.h"
#include "kernels/lanes.h"
#include "kernels/scratch.h"

namespace pgm::PGM_LEVEL {

template <class T>
class KlProduct {
 public:
  static constexpr int kRows = 6, kColumns = 2 * kLanesOf<double>;

  KlProduct(const KlMatrix<0, T>& matrix, Scratch& scratch)
      : matrix_(matrix),
        terms_(matrix.layout.precision() + 2),
        centre_(matrix.layout.dimension()),
        unit_(matrix.layout.dimension()) {
    for (int row = 0; row < matrix.layout.dimension(); ++row) {
      for (int64_t i = 0; i < matrix.columns; ++i) {
        const T* record = matrix.b + i * matrix.layout.size();
        centre_[row] += double{record[row]} / matrix.columns;
        unit_[row] += double{record[variance_at(row)]} / matrix.columns;
      }
      unit_[row] = std::sqrt(unit_[row]);
    }
    for (int direction = 0; direction <= matrix.symmetric; ++direction) {
      rows_[direction] = factors(matrix.a, matrix.rows, kRows, direction == 1, scratch);
      columns_[direction] = factors(matrix.b, matrix.columns, kColumns, direction == 0, scratch);
    }
  }

  // Writes a whole block and returns true, unless one of its entries may be too far out.
  [[gnu::flatten]] bool fill_block(int64_t row, int64_t column) const {
    constexpr double kTolerance = std::max<double>(std::numeric_limits<T>::epsilon() / 8, 0x1p-30);
    const double most_error = 2 * terms_ * DBL_EPSILON / kTolerance;
    DoubleVec least[kVectors];
    for (int direction = 0; direction <= matrix_.symmetric; ++direction) {
      const double *a = rows_[direction] + row * length(), *b = columns_[direction] + column * length();
      const Sums kl = multiply(a, b, 0, terms_), magnitudes = multiply(a, b, terms_, length());
      auto is_sure = DoubleVec{} == 0;
      for (int i = 0; i < kVectors; ++i) {
        is_sure &= kl[i] > most_error * magnitudes[i];
        least[i] = direction ? smaller(kl[i], least[i]) : kl[i];
      }
      for (int lane = 0; lane < kLanesOf<double>; ++lane) {
        if (!is_sure[lane]) return false;
      }
    }
    for (int i = 0; i < kVectors; ++i) {
      T* out = matrix_.out + (row + i / 2) * matrix_.columns + column + i % 2 * kLanesOf<double>;
      for (int lane = 0; lane < kLanesOf<double>; ++lane) out[lane] = T(least[i][lane]);
    }
    return true;
  }

 private:
  static constexpr int kVectors = 2 * kRows;
  using Sums = std::array<DoubleVec, kVectors>;

  // After the terms of the divergence come three whose sum bounds all their magnitudes.
  int64_t length() const { return terms_ + 3; }
  int variance_at(int row) const { return matrix_.layout.covariance() + row * (row + 3) / 2; }

  static Sums multiply(const double* a, const double* b, int64_t begin, int64_t end) {
    Sums sums{};
    for (int64_t k = begin; k < end; ++k) {
#pragma GCC unroll 12
      for (int i = 0; i < kVectors; ++i)
        sums[i] += a[k * kRows + i / 2] * load<DoubleVec>(b + k * kColumns + i % 2 * kLanesOf<double>);
    }
    return sums;
  }

  // Of each whole group of records, interleaved.
  const double* factors(const T* records, int64_t count, int group, bool natural, Scratch& scratch) const {
    double* interleaved = scratch.take<double>(count * length());
    std::vector<double> own(length()), mean(centre_.size());
    for (int64_t i = 0; i < count - count % group; ++i) {
      const T* record = records + i * matrix_.layout.size();
      double reach = 0;  // bounds the norm of the second moments
      for (size_t row = 0; row < mean.size(); ++row) {
        mean[row] = record[row] - centre_[row];
        reach += (record[variance_at(row)] + mean[row] * mean[row]) / (unit_[row] * unit_[row]);
      }
      (this->*(natural ? &KlProduct::natural_parameters : &KlProduct::moments))(record, mean.data(), reach,
                                                                                own.data());
      double* to = interleaved + (i - i % group) * length() + i % group;
      for (int64_t k = 0; k < length(); ++k) to[k * group] = own[k];
    }
    return interleaved;
  }

  void moments(const T* record, const double* mean, double reach, double* out) const {
    const int d = matrix_.layout.dimension();
    out = std::copy_n(mean, d, out);
    const T* covariance = record + matrix_.layout.covariance();
    for (int row = 0; row < d; ++row) {
      for (int column = 0; column <= row; ++column) *out++ = *covariance++ + mean[row] * mean[column];
    }
    const double log_det = record[matrix_.layout.log_det()];
    std::ranges::copy(std::array{-log_det, 1., reach, 1., std::abs(log_det)}, out);
  }

  void natural_parameters(const T* record, const double* mean, double reach, double* out) const {
    const int d = matrix_.layout.dimension();
    const T *covariance = record + matrix_.layout.covariance(),
            *precision = record + matrix_.layout.precision();
    const double log_det = record[matrix_.layout.log_det()];
    double* linear = out;
    out = std::fill_n(linear, d, 0.);
    double constant = log_det, squares = 0;
    for (int row = 0; row < d; ++row) {
      double shifted = 0;
      for (int column = 0; column <= row; ++column) {
        const double weight = *out++ = *precision++, scaled = weight * unit_[row] * unit_[column];
        shifted += weight * mean[column];
        linear[column] -= weight * mean[row];
        constant -= weight * *covariance++;
        squares += scaled * scaled;
      }
      linear[row] -= shifted;
      constant += shifted * mean[row];
    }
    const double norm = 2 * std::sqrt(squares);
    std::ranges::copy(std::array{1., constant, norm, norm * reach + std::abs(log_det), 1.}, out);
  }

  KlMatrix<0, T> matrix_;
  int64_t terms_;
  std::vector<double> centre_, unit_;              // of each coordinate
  const double *rows_[2] = {}, *columns_[2] = {};  // for KL(a || b) and KL(b || a)
};

}  // namespace pgm::PGM_LEVEL
