#include "kernels/fuse.h"

#include "kernels/cuda.h"

namespace pgm {

template <class T>
void fuse(const FuseInput<T>& input, T* out, const Target& target) {
  if (!target.stream) return PGM_DISPATCH(fuse<T>)(input, out, target.threads);
  if constexpr (kHasCuda) cuda::fuse(input, out, *target.stream);
}

template <class T>
void fuse_backward(const FuseInput<T>& input, const FuseGradients<T>& gradients, const Target& target) {
  if (!target.stream) return PGM_DISPATCH(fuse_backward<T>)(input, gradients, target.threads);
  if constexpr (kHasCuda) cuda::fuse_backward(input, gradients, *target.stream);
}

template void fuse(const FuseInput<float>&, float*, const Target&);
template void fuse(const FuseInput<double>&, double*, const Target&);
template void fuse_backward(const FuseInput<float>&, const FuseGradients<float>&, const Target&);
template void fuse_backward(const FuseInput<double>&, const FuseGradients<double>&, const Target&);

}  // namespace pgm
