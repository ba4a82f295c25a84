#include "engine/segment.h"

#include "core/pool.h"
#include "engine/locate.h"

namespace pgm {
namespace {

void drop_foreign_work(Cache& cache, const Engine& engine) {
  if (cache.model == engine.model && cache.settings == engine.settings) return;
  cache = {{}, {}, engine.model, engine.settings, cache.transposed};
}

// The paper's method gains nothing from a closer look.
bool needs_overview(const Job& job, const Engine& engine) {
  return !job.frame_box && !job.prompt.box && !job.prompt.prior.data && engine.method->predictor();
}

// A close-up through the overview's own window need not encode it again.
void share_encoding(const View& overview, Pass& close_up, const Engine& engine) {
  const Box window = engine.method->frame(close_up.box, close_up.image.bounds()).window;
  if (overview.encoded.window == window) close_up.view.encoded = overview.encoded;
}

}  // namespace

Box first_box(const Job& job) {
  if (job.frame_box) return *job.frame_box;
  if (job.prompt.box) return *job.prompt.box;
  if (job.prompt.prior.data) return box_from_prior(job.prompt, job.image.bounds());
  return job.image.bounds();
}

void segment(std::span<Job> jobs, const Engine& engine) {
  std::vector<Pass> overviews;
  std::vector<Pass> close_ups;
  for (Job& job : jobs) {
    drop_foreign_work(job.cache, engine);
    const Box overview_box = needs_overview(job, engine) ? job.image.bounds() : Box{};
    overviews.push_back({job.image, job.prompt, overview_box, job.cache.overview, /*keeps_pixels=*/false});
    close_ups.push_back({job.image, job.prompt, first_box(job), job.cache.close_up, /*keeps_pixels=*/true});
  }
  run_passes(overviews, engine);
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (overviews[i].labellings.empty()) continue;
    close_ups[i].box = box_from_overview(overviews[i].labellings.front(), overviews[i].box);
    share_encoding(overviews[i].view, close_ups[i], engine);
  }
  run_passes(close_ups, engine);
  parallel_for(jobs.size(), engine.threads, [&](int i) {
    Taps* taps = jobs[i].taps ? &*jobs[i].taps : nullptr;
    jobs[i].cut = finish_cut(close_ups[i], engine, taps);
  });
}

}  // namespace pgm
