// The team (kernels/team.h) of one block, or of a whole cooperative grid.
#pragma once

#include <cooperative_groups.h>

#include "cuda/launch.cuh"
#include "kernels/workspace.h"

namespace pgm::cuda {

inline constexpr int kTeamThreads = 512;

// In shared memory for a block, and in global memory for a grid.
struct TeamMemory {
  static constexpr uint32_t kScanners = 1024;

  uint32_t totals[3];
  int32_t subtotals[kScanners];
};

class GpuTeam {
 public:
  __device__ GpuTeam(TeamMemory* memory, bool whole_grid)
      : memory_(memory),
        rank_(whole_grid ? blockIdx.x * blockDim.x + threadIdx.x : threadIdx.x),
        size_(whole_grid ? gridDim.x * blockDim.x : blockDim.x),
        whole_grid_(whole_grid) {
    if (rank_ == 0) memory_->totals[0] = 0;
    sync();
  }

  template <class Body>
  __device__ __forceinline__ void each(int count, const Body& body) const {
    for (uint32_t i = rank_; i < uint32_t(count); i += size_) body(int(i));
    sync();
  }

  template <class Body>
  __device__ __forceinline__ void scatter(int count, const Body& body) const {
    each(count, body);
  }
  __device__ static int32_t increment(int32_t* counter) { return atomicAdd(counter, 1); }

  template <class Body>
  __device__ __forceinline__ uint32_t max(int count, const Body& body) {
    return reduce<true>(count, body);
  }

  template <class Body>
  __device__ __forceinline__ uint32_t sum(int count, const Body& body) {
    return reduce<false>(count, body);
  }

  __device__ void scan(int32_t* counts, int count) const {
    const uint32_t scanners = smaller(smaller(size_, TeamMemory::kScanners), uint32_t(count) / 16 + 1);
    const bool scans = rank_ < scanners;
    const int begin = scans ? int64_t(count) * rank_ / scanners : 0;
    const int end = scans ? int64_t(count) * (rank_ + 1) / scanners : 0;
    int32_t total = 0;
    for (int i = begin; i < end; ++i) total += counts[i];
    if (scans) memory_->subtotals[rank_] = total;
    sync();
    total = 0;
    for (uint32_t other = 0; scans && other < rank_; ++other) total += memory_->subtotals[other];
    for (int i = begin; i < end; ++i) {
      const int32_t own = counts[i];
      counts[i] = total, total += own;
    }
    if (rank_ == scanners - 1) counts[count] = total;
    sync();
  }

 private:
  __device__ __forceinline__ void sync() const {
    if (whole_grid_) {
      cooperative_groups::this_grid().sync();
    } else {
      __syncthreads();
    }
  }

  // One barrier is enough because three totals take turns: while this one is gathered, slow threads may still
  // read the last one, and the next one is cleared.
  template <bool kMax, class Body>
  __device__ __forceinline__ uint32_t reduce(int count, const Body& body) {
    const auto combine = [](uint32_t a, uint32_t b) { return kMax ? (a > b ? a : b) : a + b; };
    uint32_t part = 0;
    for (uint32_t i = rank_; i < uint32_t(count); i += size_) part = combine(part, body(int(i)));
    part = warp_reduce(part, combine);
    uint32_t* total = memory_->totals + turn_;
    turn_ = turn_ == 2 ? 0 : turn_ + 1;
    if (part && threadIdx.x % warpSize == 0) kMax ? atomicMax(total, part) : atomicAdd(total, part);
    if (rank_ == 0) memory_->totals[turn_] = 0;
    sync();
    return *total;
  }

  TeamMemory* memory_;
  uint32_t rank_, size_, turn_ = 0;
  bool whole_grid_;
};

// With `jobs`, block b runs jobs[b]. Otherwise `only` runs: on the grid if there is `grid_memory`.
template <class Job>
__global__ void __launch_bounds__(kTeamThreads, 1)
    job_kernel(Job only, const Job* jobs, TeamMemory* grid_memory) {
  __shared__ TeamMemory block_memory;
  GpuTeam team(grid_memory ? grid_memory : &block_memory, grid_memory != nullptr);
  const Job job = jobs ? jobs[blockIdx.x] : only;
  job(team);
}

template <class Job>
void run_job(const Job& job, Stream stream) {
  const Launcher gpu(stream);
  const int threads = gpu.block_threads(kTeamThreads);
  if (job.size() <= kBlockJobSize)
    return gpu.launch(job_kernel<Job>, 1, threads, false, job, nullptr, nullptr);
  int resident = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, job_kernel<Job>, threads, 0),
        "size a launch");
  const int64_t blocks =
      std::min<int64_t>(std::max(resident, 1) * gpu.multiprocessors(), job.size() / threads);
  Workspace workspace({stream});
  gpu.launch(job_kernel<Job>, blocks, threads, true, job, nullptr, workspace.take<TeamMemory>(1));
}

template <class Job>
void run_small_jobs(const Job* jobs, size_t count, Stream stream) {
  const Launcher gpu(stream);
  gpu.launch(job_kernel<Job>, count, gpu.block_threads(kTeamThreads), false, Job{}, jobs, nullptr);
}

}  // namespace pgm::cuda

#define PGM_GPU_JOB(...)                             \
  template void run_job(const __VA_ARGS__&, Stream); \
  template void run_small_jobs(const __VA_ARGS__*, size_t, Stream)
