#include "kernels/cpu_team.h"
#include "kernels/lanes.h"
#include "kernels/pairwise_jobs.h"

namespace pgm::PGM_LEVEL {

// A neighbour in each lane. Nothing branches on the length of a row that fits one vector, as most do.
static void rank_row(const CpuTeam&, const NeighbourJob<3, float>& job, int node) {
  constexpr int kSize = sizeof(PreparedGaussian) / sizeof(float);
  const int begin = job.graph.row_start[node], degree = job.graph.row_start[node + 1] - begin;
  const int32_t* neighbour = job.graph.neighbour + begin;
  float* divergence = job.divergence + begin;
  ShortIntVec bits{}, others{}, lanes;
  for (int first = 0; first < degree; first += kShortLanes) {
    int entry[kShortLanes];  // spare lanes repeat the last entry
    const float* records[kShortLanes];
#pragma GCC unroll 8
    for (int lane = 0; lane < kShortLanes; ++lane) {
      entry[lane] = std::min(first + lane, degree - 1);
      others[lane] = neighbour[entry[lane]];
      records[lane] = job.records + int64_t(neighbour[entry[lane]]) * kSize;
    }
    ShortVec theirs[kSize];
#pragma GCC unroll 4
    for (int k = 0; k < kSize; k += kShortLanes) {
      for (int lane = 0; lane < kShortLanes; ++lane) theirs[k + lane] = load<ShortVec>(records[lane] + k);
      transpose(theirs + k);
    }
    const ShortVec kl = smaller(record_kl<true>(job.layout, job.records + int64_t(node) * kSize, theirs),
                                kMaxDivergence - ShortVec{});
#pragma GCC unroll 8
    for (int lane = 0; lane < kShortLanes; ++lane) divergence[entry[lane]] = kl[lane];
    bits = std::bit_cast<ShortIntVec>(kl) & INT32_MAX;
  }
  if (degree > kShortLanes || degree <= job.neighbours || job.neighbours < 1) {
    job.cutoff[node] = cutoff_key(divergence, neighbour, degree, job.neighbours);
    return;
  }
  for (int lane = 0; lane < kShortLanes; ++lane) lanes[lane] = lane;
  bits = lanes < degree ? bits : INT32_MAX;
  ShortIntVec rank{};
#pragma GCC unroll 8
  for (int lane = 0; lane < kShortLanes; ++lane)  // a true comparison is -1
    rank -= bits[lane] + (others[lane] < others) < bits;
  const ShortIntVec chosen = (rank == job.neighbours - 1) & lanes;
  int k = 0;
  for (int lane = 0; lane < kShortLanes; ++lane) k = std::max(k, chosen[lane]);
  job.cutoff[node] = similarity_key(divergence[k], neighbour[k]);
}

static void weigh_entries(CpuTeam& team, const WeightProblem& problem, const float* divergence, float rate) {
  team.ranges(problem.graph.entries(), [&](int begin, int end) __attribute__((flatten)) {
    const WeightProblem p = problem;
    for_lanes<float>(end - begin, [&](int64_t offset, auto count) {
      const int64_t e = begin + offset;
      const auto [same, differ] = edge_weights(load_first(divergence + e, count) * rate,
                                               load_bytes(p.kept + e, count), [](Vec x) { return exp(x); });
      store_first(p.same + e, same, count);
      if (p.differ) store_first(p.differ + e, differ, count);
    });
  });
}

#define PGM_INSTANTIATE(kFixed, T)      \
  PGM_CPU_JOB(NeighbourJob<kFixed, T>); \
  PGM_CPU_JOB(BandwidthJob<kFixed, T>);
PGM_EACH_RECORD_TYPE(PGM_INSTANTIATE)
#undef PGM_INSTANTIATE
PGM_CPU_JOB(WeightJob);
PGM_CPU_JOB(GraphJob);
PGM_CPU_JOB(ExpandJob);

}  // namespace pgm::PGM_LEVEL
