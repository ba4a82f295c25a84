#include "kernels/device.h"

#include <stdexcept>

#include "kernels/cuda.h"

namespace pgm {

CudaState cuda_state() {
  if constexpr (kHasCuda) return cuda::state();
  return {
      .version = "",
      .problem = "pgmcore was built without CUDA; reinstall it on Linux with a GPU, and nvcc on the PATH"};
}

void require_device(Device device) {
  if (device == Device::cpu) return;
  const CudaState state = cuda_state();
  if (!state.devices) throw std::runtime_error("device 'cuda' is not available: " + state.problem);
}

}  // namespace pgm
