#include "kernels/cpu_team.h"
#include "kernels/lanes.h"
#include "kernels/pairwise_jobs.h"

namespace pgm::PGM_LEVEL {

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
PGM_CPU_JOB(WeightJob);
PGM_CPU_JOB(GraphJob);
PGM_CPU_JOB(ExpandJob);

}  // namespace pgm::PGM_LEVEL
