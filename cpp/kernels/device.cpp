#include "kernels/device.h"

#include <stdexcept>

namespace pgm {

void require_device(Device device) {
  if (device == Device::cuda) throw std::runtime_error("CUDA is not available: pgmcore was built without it");
}

}  // namespace pgm
