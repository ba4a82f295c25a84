#include "engine/segment.h"

#include "core/pool.h"
#include "engine/locate.h"

namespace pgm {
namespace {

// One look at one job's image.
struct Pass {
  Job& job;
  Box box;
  std::shared_ptr<const Scene>& scene;
  std::vector<Labelling> labellings{};
  std::optional<Labelling> coarse{};
};

void label(std::span<Pass> passes, const Engine& engine, bool keep_pixels) {
  std::vector<std::shared_ptr<Scene>> built(passes.size());
  parallel_for(passes.size(), engine.threads, [&](int i) {
    Pass& pass = passes[i];
    if (pass.box.empty()) return;
    const Frame frame = frame_for(pass.box, pass.job.image.bounds(), engine.settings);
    if (pass.scene && pass.scene->frame == frame && pass.scene->learned() == engine.settings.learned) return;
    pass.scene.reset(), pass.job.memory.edges.clear();
    built[i] = std::make_shared<Scene>(
        build_scene(pass.job.image, frame, engine.settings, engine.model, engine.threads));
    if (!keep_pixels) built[i]->pyramid.reset();
    pass.scene = built[i];
  });
  std::vector<Scene*> scenes;
  for (const auto& scene : built) {
    if (scene) scenes.push_back(scene.get());
  }
  complete_scenes(scenes, engine);

  std::vector<Labelling*> at_coarse_scale, at_fine_scale;
  for (Pass& pass : passes) {
    if (pass.box.empty()) continue;
    for (int vote = 0; vote < std::ssize(pass.scene->partitions); ++vote) {
      Labelling labelling(*pass.scene, pass.scene->partitions[vote], pass.job.prompt,
                          pass.job.image.bounds());
      if (vote < engine.settings.votes)
        pass.labellings.push_back(std::move(labelling));
      else
        at_coarse_scale.push_back(&pass.coarse.emplace(std::move(labelling)));
    }
  }
  run_rounds(std::move(at_coarse_scale), engine);
  for (Pass& pass : passes) {
    for (Labelling& labelling : pass.labellings) {
      if (pass.coarse) labelling.inherit(*pass.coarse);
      at_fine_scale.push_back(&labelling);
    }
  }
  run_rounds(std::move(at_fine_scale), engine);
}

}  // namespace

void segment(std::span<Job> jobs, const Engine& engine) {
  std::vector<Pass> overviews, close_ups;
  for (Job& job : jobs) {
    const Prompt& prompt = job.prompt;
    const Box whole = job.image.bounds();
    // The colour potentials gain nothing from a closer look.
    const bool locate = !prompt.box && !prompt.prior.data && engine.settings.learned;
    overviews.push_back({job, locate ? whole : Box{}, job.memory.overview});
    close_ups.push_back({job,
                         prompt.box          ? *prompt.box
                         : prompt.prior.data ? box_from_prior(prompt, whole)
                                             : whole,
                         job.memory.close_up});
  }
  label(overviews, engine, false);
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!overviews[i].box.empty())
      close_ups[i].box = box_from_overview(overviews[i].labellings.front(), overviews[i].box);
  }
  label(close_ups, engine, true);
  parallel_for(jobs.size(), engine.threads, [&](int i) {
    jobs[i].cut = finish_cut(close_ups[i].labellings, jobs[i].image, engine, jobs[i].memory.edges);
  });
}

}  // namespace pgm
