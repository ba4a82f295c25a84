// The interface that cuda/ implements. None of it is defined unless kHasCuda. Every function checks its CUDA
// calls, throwing std::bad_alloc or std::runtime_error, and leaves the current device as it was.
#pragma once

#include <cstddef>

#include "kernels/device.h"
#include "kernels/fuse.h"
#include "kernels/gaussian_kl_jobs.h"

namespace pgm::cuda {

CudaState state();

// This thread's own stream on its current device.
Stream thread_stream();
bool recording(Stream stream);

void* allocate(size_t bytes, Stream stream);
void release(void* memory, Stream stream) noexcept;
// Both wait for the stream.
void upload(void* to, const void* from, size_t bytes, Stream stream);
void download(void* to, const void* from, size_t bytes, Stream stream);

// A job up to this size gets one block, and a larger one the whole GPU. Either way it is one launch.
inline constexpr int64_t kBlockJobSize = 8192;

template <class Job>
void run_job(const Job& job, Stream stream);
// One launch, with a block for each job. `jobs` is in GPU memory.
template <class Job>
void run_small_jobs(const Job* jobs, size_t count, Stream stream);

template <int kFixed, class T>
void kl_matrix(const KlMatrix<kFixed, T>& matrix, Stream stream);

template <class T>
void fuse(const FuseInput<T>& input, T* out, Stream stream);
template <class T>
void fuse_backward(const FuseInput<T>& input, const FuseGradients<T>& gradients, Stream stream);

}  // namespace pgm::cuda
