// Where a kernel runs.
#pragma once

namespace pgm {

enum class Device { cpu, cuda };

// Throws std::runtime_error, with the reason, unless kernels can run on the device.
void require_device(Device device);

}  // namespace pgm
