// KL divergences between colour Gaussians.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/device.h"

namespace pgm {

struct Gaussian {
  float mean[3];
  float covariance[3][3];
};

// A Gaussian with its inverse and determinant worked out (maths/gaussian_kl.h). Prepare once, use often.
struct PreparedGaussian {
  float record[16];
};

struct IndexPair {
  int32_t first, second;
};

// Throws std::invalid_argument, naming the index, for a covariance that is not positive definite.
void prepare_gaussians(std::span<const Gaussian> gaussians, PreparedGaussian* prepared);

// out[i * b.size() + j] = KL(a[i] || b[j]), never negative. SIMD lanes run along b, which is repacked on
// each call: superpixels as a and all mixture components together as b is the fast way round.
void gaussian_kl(std::span<const PreparedGaussian> a, std::span<const PreparedGaussian> b, float* out,
                 Device device = Device::cpu, int threads = 1);

// out[k] = the smaller of the two KL divergences between the Gaussians of pairs[k] (Eq. 10).
void pair_kl(const PreparedGaussian* gaussians, std::span<const IndexPair> pairs, float* out);

// Gaussians of any dimension, in float or double, on the target of the call.
template <class T>
struct GaussianArrays {
  int32_t count, dimension;
  const T* means;        // (count, dimension)
  const T* covariances;  // (count, dimension, dimension)
  const char* suffix;    // errors speak of "means" and "covs" with this ending
};

inline constexpr int kMaxGaussians = 1 << 29, kMaxDimension = 4096;

// `out` is (a.count, b.count). `symmetric` takes the smaller of the two directions.
template <class T>
void gaussian_kl(const GaussianArrays<T>& a, const GaussianArrays<T>& b, bool symmetric, T* out,
                 const Target& target);

class Workspace;

// Checks the Gaussians and returns their records (maths/gaussian_kl.h).
template <class T>
const T* prepare_gaussians(const GaussianArrays<T>& gaussians, Workspace& workspace);

}  // namespace pgm
