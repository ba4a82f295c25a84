// The one launcher: device scope, launch shape and error check.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "kernels/cuda.h"

namespace pgm::cuda {

void check(cudaError_t status, const char* action);

// Makes a stream's device the current one for a while.
class Launcher {
 public:
  explicit Launcher(Stream stream);
  Launcher(const Launcher&) = delete;
  ~Launcher();

  cudaStream_t stream() const { return static_cast<cudaStream_t>(stream_.handle); }
  int multiprocessors() const { return attribute(cudaDevAttrMultiProcessorCount); }
  int block_threads(int wanted) const { return std::min(wanted, attribute(cudaDevAttrMaxThreadsPerBlock)); }

  // For kernels that stride over their work: enough blocks to fill the GPU several times, and no idle ones.
  int blocks_for(int64_t pieces) const { return int(std::min<int64_t>(pieces, 32 * multiprocessors())); }

  // In a cooperative launch all blocks are resident at once, and may wait for each other.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, bool cooperative,
              Arguments... arguments) const {
    if (!blocks) return;
    cudaLaunchAttribute together{};
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(blocks), config.blockDim = dim3(threads), config.stream = stream();
    config.attrs = &together, config.numAttrs = cooperative;
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
  }

 private:
  int attribute(cudaDeviceAttr which) const;

  Stream stream_;
  int previous_ = 0;
};

// Every thread of the warp must call this, and gets the result.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
  for (int distance = warpSize / 2; distance; distance /= 2)
    value = combine(value, __shfl_xor_sync(0xffffffffu, value, distance));
  return value;
}

}  // namespace pgm::cuda
