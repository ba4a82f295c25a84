#pragma once

#include "core/simd.h"
#include "kernels/team.h"
#include "maths/gaussian_kl.h"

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

  // The largest of these is that of the first faulty Gaussian.
  PGM_FORMULA uint32_t fault_key(int index, double code) const {
    return code ? uint32_t(count - index) << 2 | uint32_t(code) : 0;
  }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    const uint32_t key = prepare_all(team, *this);
    publish(team, fault, Fault{int32_t(key & 3), count - int32_t(key >> 2)});
  }
};

// Returns the largest fault key. The CPU has a SIMD overload.
template <class Team, int kFixed, class T>
PGM_STEPS uint32_t prepare_all(Team& team, PrepareJob<kFixed, T> job) {
  return team.max(job.count, [=](int i) {
    double local[kFixed ? kFixed * (kFixed + 3) / 2 : 1];
    return job.fault_key(
        i, prepare_gaussian<T>(
               job.layout, job.means + i * job.mean_stride, job.covariances + i * job.covariance_stride,
               kFixed ? local : job.work + int64_t(i) * job.layout.precision(),
               job.records + int64_t(i) * job.layout.size(), [](double x) { return log(x); }));
  });
}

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
