#include "engine/segment.h"

#include "core/pool.h"
#include "edge/amend.h"
#include "engine/locate.h"

namespace pgm {
namespace {

void drop_foreign_work(Cache& cache, const Engine& engine) {
  if (cache.model == engine.model && cache.settings == engine.settings) return;
  cache = {{}, {}, engine.model, engine.settings};
}

// A close-up through the overview's own window need not encode it again.
void share_encoding(const View& overview, Pass& close_up, const Engine& engine) {
  const Box window = engine.method->frame(close_up.box, close_up.image.bounds()).window;
  if (overview.encoded.window == window) close_up.view.encoded = overview.encoded;
}

Box shown_object(const Job& job) {
  const PlacedMask& shown = job.prompt.prior.mask;
  return shown.logits ? object_bounds(*shown.logits).moved(shown.window.x0, shown.window.y0) : Box{};
}

// A job, and where to look for its object.
struct Attempt {
  Job& job;
  std::optional<Box> box;  // Of the frame. Without one, an overview finds it.
  Box least;               // The found box holds at least this.
  Box cramped{};           // Afterwards: the room that the object needs, if it ran into the frame's box.
};

// The box, with more room on each side that `found` touches. Empty if there is none to give.
Box room_beyond(Box found, Box box, Box image) {
  if (found.empty()) return {};
  const Box roomy = box.grown(box.width() / 4 + 1, box.height() / 4 + 1).clipped(image);
  const Box needed{found.x0 > box.x0 ? box.x0 : roomy.x0, found.y0 > box.y0 ? box.y0 : roomy.y0,
                   found.x1 < box.x1 ? box.x1 : roomy.x1, found.y1 < box.y1 ? box.y1 : roomy.y1};
  return needed == box ? Box{} : needed;
}

void finish(Attempt& attempt, Pass& close_up, const Engine& engine) {
  Job& job = attempt.job;
  if (job.taps) job.taps.emplace();  // A second attempt starts them anew.
  job.cut = finish_cut(close_up, engine, job.taps ? &*job.taps : nullptr);
  // Where the engine chose the frame, it may have left the object too little room.
  const bool may_grow = !job.prompt.box && !job.frame_box && !job.prompt.prior.data;
  Box added;
  if (job.correction) {
    const Box changed = apply_correction(job.cut, job.prompt.prior.mask, *job.correction, job.prompt.marks,
                                         job.image, engine.threads);
    if (job.correction->foreground) added = changed;
  } else if (may_grow) {
    added = object_bounds(job.cut.logits).moved(job.cut.window.x0, job.cut.window.y0);
  }
  if (may_grow) attempt.cramped = room_beyond(added, close_up.box, job.image.bounds());
}

void run_attempts(std::span<Attempt> attempts, const Engine& engine) {
  std::vector<Pass> overviews;
  std::vector<Pass> close_ups;
  for (const auto& [job, box, least, cramped] : attempts) {
    const Box whole = job.image.bounds();
    // The paper's method gains nothing from a closer look.
    const Box overview_box = !box && engine.method->predictor() ? whole : Box{};
    overviews.push_back({job.image, job.prompt, overview_box, job.cache.overview, /*keeps_pixels=*/false});
    close_ups.push_back(
        {job.image, job.prompt, box.value_or(whole), job.cache.close_up, /*keeps_pixels=*/true});
  }
  run_passes(overviews, engine);
  for (size_t i = 0; i < attempts.size(); ++i) {
    if (overviews[i].labellings.empty()) continue;
    close_ups[i].box =
        box_from_overview(overviews[i].labellings.front(), overviews[i].box).joined(attempts[i].least);
    share_encoding(overviews[i].view, close_ups[i], engine);
  }
  run_passes(close_ups, engine);
  parallel_for(attempts.size(), engine.threads, [&](int i) {
    if (!overviews[i].labellings.empty())
      close_ups[i].labellings.front().overview = &overviews[i].labellings.front();
    finish(attempts[i], close_ups[i], engine);
  });
}

}  // namespace

std::optional<Box> given_box(const Job& job) {
  if (job.frame_box) return job.frame_box;
  if (job.prompt.box) return job.prompt.box;
  if (job.prompt.prior.data) return box_from_prior(job.prompt, job.image.bounds());
  if (!job.correction) return std::nullopt;
  const Box box = box_for_correction(*job.correction, shown_object(job), job.image.bounds());
  return box.empty() && job.correction->foreground ? std::nullopt : std::optional(box);
}

void segment(std::span<Job> jobs, const Engine& engine) {
  std::vector<Attempt> attempts;
  for (Job& job : jobs) {
    drop_foreign_work(job.cache, engine);
    if (job.correction && job.correction->stroke_place.empty()) {
      job.cut = cut_of_mask(job.prompt.prior.mask, job.image, engine.threads);
      continue;
    }
    const std::optional<Box> box = given_box(job);
    attempts.push_back({job, box, box ? Box{} : with_margin(shown_object(job), job.image.bounds())});
  }
  run_attempts(attempts, engine);

  std::vector<Attempt> second_attempts;
  for (const Attempt& attempt : attempts) {
    if (!attempt.cramped.empty()) second_attempts.push_back({attempt.job, std::nullopt, attempt.cramped});
  }
  run_attempts(second_attempts, engine);
}

}  // namespace pgm
