#include "engine/cut.h"

#include "core/stopwatch.h"
#include "edge/specks.h"
#include "graph/score.h"

namespace pgm {
namespace {

Logits to_full_size(Logits logits, const Scene& scene, const Engine& engine,
                    std::vector<RefinedLevel>& edges) {
  const auto& levels = scene.pyramid->levels;
  const bool refines = engine.settings.refine_edges;
  edges.resize(levels.size());
  const auto refine = [&](int level, const Logits* detail, const Band& band, const Network& network) {
    edges[level] =
        refine_edge(levels[level], logits, detail, band, network, engine.threads, std::move(edges[level]));
  };
  int level = static_cast<int>(levels.size()) - 1;
  if (refines) {
    refine(level, scene.detail.size() ? &scene.detail : nullptr, kCoarseBand, engine.model.coarse_edge);
    logits = PGM_DISPATCH(calm_doubt)(logits);
  }
  while (level-- > 0) {
    logits = PGM_DISPATCH(double_logits)(logits, levels[level][0].width(), levels[level][0].height(),
                                         engine.threads);
    if (refines) refine(level, nullptr, kFineBand, engine.model.fine_edge);
  }
  if (refines) PGM_DISPATCH(remove_specks)(logits, 0.001f * scene.frame.box.area());
  return logits;
}

// Foreground marks may lie anywhere in the image.
void widen(Cut& cut, Box window, const ImageView& image, int threads) {
  if (window == cut.window) return;
  Logits wide(window.width(), window.height(), -kCertain);
  const Box old = cut.window.relative_to(window);
  for (int y = 0; y < old.height(); ++y) std::copy_n(cut.logits[y], old.width(), wide[old.y0 + y] + old.x0);
  cut.window = window, cut.logits = std::move(wide);
  cut.pixels = std::make_shared<Pyramid>(PGM_DISPATCH(build_pyramid)(image, window, INT64_MAX, threads));
}

// In rising order of authority: the box, transparency, the marks.
void impose_prompt(Cut& cut, Box box, const Marks& marks) {
  Logits& logits = cut.logits;
  box = box.relative_to(cut.window);
  for (int y = 0; y < logits.height(); ++y) {
    const bool crosses = y >= box.y0 && y < box.y1;
    std::fill(logits[y], logits[y] + (crosses ? box.x0 : box.x1), -kCertain);
    std::fill(logits[y] + box.x1, logits[y] + logits.width(), -kCertain);
  }
  const Plane<uint8_t>& opacity = cut.pixels->opacity;
  std::transform(opacity.data(), opacity.data() + opacity.size(), logits.data(), logits.data(),
                 [](uint8_t shown, int8_t logit) { return shown < 128 ? int8_t{-kCertain} : logit; });
  for (const Run& run : marks.runs) {
    const Box seen = Box{run.x0, run.y, run.x1, run.y + 1}.clipped(cut.window);
    if (seen.empty()) continue;
    int8_t* row = logits[run.y - cut.window.y0] + (seen.x0 - cut.window.x0);
    std::transform(row, row + seen.width(), marks.map[run.y] + seen.x0, row, [](int8_t logit, int8_t mark) {
      return mark > 0 ? kCertain : mark < 0 ? int8_t{-kCertain} : logit;
    });
  }
}

bool has_object(const Logits& logits) {
  const int size = static_cast<int>(logits.size());
  return find_in_row(logits.data(), 0, size, [](auto logit) { return logit > 0; }) < size;
}

Cut empty_cut(const ImageView& image) {
  const Box corner{0, 0, 1, 1};
  return {corner,
          Logits(1, 1, -kCertain),
          std::make_shared<Pyramid>(PGM_DISPATCH(build_pyramid)(image, corner, 2, 1)),
          0,
          {"empty"},
          {}};
}

}  // namespace

Logits vote(std::span<const Labelling> labellings) {
  const auto painted = [&](const Labelling& labelling, auto value_of) {
    std::vector<float> values(labelling.size());
    std::ranges::transform(labelling.probability, values.begin(), value_of);
    return paint(labelling.partition.superpixels, values);
  };
  const Pyramid& pyramid = *labellings[0].scene.pyramid;
  if (labellings.size() == 1) {
    return to_smallest_level(painted(labellings[0], [](float p) { return kLogitScale * log_odds(p); }),
                             pyramid);
  }
  // The majority decides. The probabilities, worth less than one vote in all, break a tie.
  const float votes = static_cast<float>(labellings.size());
  const auto ballot = [&](float p) { return ((p > 0.5f) + 0.9f * p / votes) / (votes + 0.9f); };
  Plane<float> share = painted(labellings[0], ballot);
  for (const Labelling& labelling : labellings.subspan(1)) {
    const Plane<float> more = painted(labelling, ballot);
    for (size_t i = 0; i < share.size(); ++i) share.data()[i] += more.data()[i];
  }
  for (float& value : std::span(share.data(), share.size()))
    value = kLogitScale * log_odds(std::min(value, 1.f));
  return to_smallest_level(share, pyramid);
}

Cut finish_cut(std::span<const Labelling> labellings, const ImageView& image, const Engine& engine,
               std::vector<RefinedLevel>& edges) {
  if (labellings.empty()) return empty_cut(image);
  const Stopwatch stopwatch(Stage::edge);
  const Labelling& first = labellings.front();
  const Scene& scene = first.scene;
  const Box box = scene.frame.box;
  const Marks& marks = first.prompt.marks;

  Logits coarse = vote(labellings);
  float score = soft_iou(coarse);
  if (engine.settings.learned) score = logistic(engine.model.score.run(score_features(first, score))[0][0]);
  Cut cut{scene.frame.window, to_full_size(std::move(coarse), scene, engine, edges), scene.pyramid, score, {},
          first.mixtures};
  widen(cut, cut.window.joined(marks.foreground_bounds), image, engine.threads);
  impose_prompt(cut, box, marks);

  const auto doubt = [&](const char* flag, float highest_score) {
    cut.flags.push_back(flag), cut.score = std::min(cut.score, highest_score);
  };
  if (first.prompt.box == image.bounds()) doubt("whole_image", 1);
  if (std::min(box.width(), box.height()) < 8) doubt("tiny_box", 0.5f);
  if (scene.flat) doubt("flat_image", 0.5f);
  if (!has_object(cut.logits)) {
    std::fill_n(cut.logits.data(), cut.logits.size(), 1);
    impose_prompt(cut, box, marks);
    if (has_object(cut.logits))
      doubt("filled_box", 0.3f);
    else
      doubt("empty", 0);
  }
  return cut;
}

}  // namespace pgm
