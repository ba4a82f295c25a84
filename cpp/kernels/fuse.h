// The segmentation map times the class probability, in one pass, for float or double.
#pragma once

#include "core/simd.h"
#include "kernels/device.h"
#include "maths/fuse.h"

namespace pgm {

template <class T>
struct FuseInput {
  int64_t batch;
  ResizeAxis rows, columns;
  const T* seg_logits;    // (batch, rows.in, columns.in)
  const T* class_logits;  // (batch, 2)

  PGM_FORMULA bool resizes() const { return rows.in != rows.out || columns.in != columns.out; }
  PGM_FORMULA int64_t pixels_in() const { return int64_t(rows.in) * columns.in; }
  PGM_FORMULA int64_t pixels_out() const { return int64_t(rows.out) * columns.out; }
};

template <class T>
struct FuseGradients {
  const T* upstream;  // (batch, rows.out, columns.out)
  T* seg_logits;
  T* class_logits;
};

// `out` is (batch, rows.out, columns.out). Neither pass depends on the number of threads.
template <class T>
void fuse(const FuseInput<T>& input, T* out, const Target& target);
template <class T>
void fuse_backward(const FuseInput<T>& input, const FuseGradients<T>& gradients, const Target& target);

PGM_PER_LEVEL(template <class T> void fuse(const FuseInput<T>&, T* out, int threads); template <class T>
              void fuse_backward(const FuseInput<T>&, const FuseGradients<T>&, int threads);)

}  // namespace pgm
