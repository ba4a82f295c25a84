// Sends jobs (team.h) to the CPU or the GPU.
#pragma once

#include <algorithm>
#include <vector>

#include "core/pool.h"
#include "core/simd.h"
#include "kernels/cuda.h"
#include "kernels/transfer.h"

namespace pgm {

PGM_PER_LEVEL(template <class Job> void run_job(const Job& job, int threads);)

// Runs a job whose arrays are on the target already.
template <class Job>
void run(const Job& job, const Target& target) {
  if (!target.stream) return PGM_DISPATCH(run_job<Job>)(job, target.threads);
  if constexpr (kHasCuda) cuda::run_job(job, *target.stream);
}

// Gives a job its working memory, where its other arrays can stay as they are.
struct InPlace {
  Workspace& workspace;

  void in(const void*, size_t) {}
  void in_out(void*, size_t) {}
  void out(void*, size_t) {}
  template <class T>
  void work(T*& array, size_t count) {
    array = workspace.take<T>(count);
  }
};

// Runs make_job(0) ... make_job(count - 1), whose arrays are in host memory and listed by job.arrays(list).
// On a GPU all the small ones share one launch.
template <class MakeJob>
void run_batch(size_t count, Device device, int threads, const MakeJob& make_job) {
  using Job = decltype(make_job(0));
  if (device == Device::cpu) {
    return parallel_for(count, threads, [&](int64_t index) {
      Workspace workspace({{}, threads});
      InPlace list{workspace};
      Job job = make_job(index);
      job.arrays(list);
      run(job, workspace.target());
    });
  }
  Transfer transfer;
  std::vector<Job> jobs;
  for (size_t index = 0; index < count; ++index) jobs.push_back(make_job(index));
  const auto is_small = [](const Job& job) { return job.size() <= cuda::kBlockJobSize; };
  const size_t small = std::partition(jobs.begin(), jobs.end(), is_small) - jobs.begin();
  for (Job& job : jobs) job.arrays(transfer);
  transfer.upload();
  Workspace& workspace = transfer.workspace();
  Job* batch = workspace.take<Job>(small);
  workspace.upload(batch, jobs.data(), small * sizeof(Job));
  if constexpr (kHasCuda) cuda::run_small_jobs(batch, small, *workspace.target().stream);
  for (size_t index = small; index < count; ++index) run(jobs[index], workspace.target());
  transfer.download();
}

}  // namespace pgm
