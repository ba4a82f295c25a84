// Marks a formula that the CPU loops and the CUDA kernels share.
#pragma once

#ifdef __CUDACC__
#define PGM_FORMULA __host__ __device__ __forceinline__
#else
// Always inlined, so that each SIMD level gets its own copy.
#define PGM_FORMULA [[gnu::always_inline]] inline
#endif
