// Marks a formula that the CPU loops and the CUDA kernels share.
#pragma once

#ifdef __CUDACC__
#define PGM_FORMULA __host__ __device__ __forceinline__
#else
// Always inlined, so that each SIMD level gets its own copy.
#define PGM_FORMULA [[gnu::always_inline]] inline
#endif

// Unrolls a loop fully where its short length is known at compile time.
#ifdef __CUDACC__
#define PGM_UNROLL
#else
#define PGM_UNROLL _Pragma("GCC unroll 4")
#endif

// Marks a sequence of steps that a team of CPU or GPU threads runs together (kernels/team.h).
#ifdef __CUDACC__
#define PGM_STEPS __device__ __forceinline__
#else
#define PGM_STEPS PGM_FORMULA
#endif
