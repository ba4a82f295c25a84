// What the engine calls in cuda/. None of it is defined unless kHasCuda.
#pragma once

#include "kernels/device.h"
#include "kernels/fuse.h"

namespace pgm::cuda {

CudaState state();

template <class T>
void fuse(const FuseInput<T>& input, T* out, Stream stream);
template <class T>
void fuse_backward(const FuseInput<T>& input, const FuseGradients<T>& gradients, Stream stream);

}  // namespace pgm::cuda
