#pragma once

#include "kernels/team.h"
#include "maths/gaussian_kl.h"
#include "runtime/simd.h"

namespace pgm {

template <int kFixed, class T>
struct PrepareJob {
  RecordLayout<kFixed> layout;
  int32_t count;
  const T *means, *covariances;
  int64_t mean_stride, covariance_stride;
  T* records;
  double* work;  // layout.precision() values for each Gaussian; unused with a fixed dimension
  Fault* fault;  // its code is a GaussianFault

  int64_t size() const { return int64_t(count) * layout.dimension(); }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    const uint32_t first = team.max(count, [*this](int i) {
      double local[kFixed ? kFixed * (kFixed + 3) / 2 : 1];
      const GaussianFault found = prepare_gaussian(
          layout, means + i * mean_stride, covariances + i * covariance_stride,
          kFixed ? local : work + int64_t(i) * layout.precision(), records + int64_t(i) * layout.size());
      return found == GaussianFault::none ? 0u : uint32_t(count - i) << 2 | uint32_t(found);
    });
    publish(team, fault, Fault{int32_t(first & 3), count - int32_t(first >> 2)});
  }
};

// Not a job: each device has its own loop for it.
template <int kFixed, class T>
struct KlMatrix {
  RecordLayout<kFixed> layout;
  int64_t rows, columns;
  const T *a, *b;  // records
  bool symmetric;
  T* out;
};

PGM_PER_LEVEL(template <int kFixed, class T> void kl_matrix(const KlMatrix<kFixed, T>&, int threads);)

// Calls body(layout), with the dimension fixed at compile time for colours.
template <class Body>
auto with_layout(int dimension, const Body& body) {
  return dimension == 3 ? body(RecordLayout<3>{}) : body(RecordLayout<0>{dimension});
}

// Applies a macro to each (kFixed, T) that with_layout can lead to.
#define PGM_EACH_RECORD_TYPE(APPLY) APPLY(3, float) APPLY(3, double) APPLY(0, float) APPLY(0, double)

}  // namespace pgm
