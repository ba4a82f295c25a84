// Where a kernel runs.
#pragma once

#include <optional>
#include <string>

namespace pgm {

#ifdef PGM_HAS_CUDA
inline constexpr bool kHasCuda = true;
#else
inline constexpr bool kHasCuda = false;
#endif

// For data in host memory: with `cuda`, a kernel copies it to the current GPU and its results back.
enum class Device { cpu, cuda };

// Throws std::runtime_error, with the reason, unless kernels can run on the device.
void require_device(Device device);

struct Stream {
  int device;
  void* handle;  // a cudaStream_t
};

// For data that stays where it is: in GPU memory if there is a stream, else in host memory.
struct Target {
  std::optional<Stream> stream;
  int threads = 1;
};

struct CudaState {
  int devices = 0;
  std::string version;  // of the toolkit; empty in a build without CUDA
  std::string problem;  // why there is no device
};

CudaState cuda_state();

}  // namespace pgm
