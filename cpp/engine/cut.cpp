#include "engine/cut.h"

#include "core/stopwatch.h"
#include "edge/specks.h"
#include "engine/record.h"
#include "graph/score.h"

namespace pgm {
namespace {

// The partitions' vote, at the smallest pyramid level.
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

// Climbs the pyramid from its smallest level, and refines the edge at each.
Logits to_full_size(Logits logits, const View& view, const Engine& engine, Taps* taps) {
  const auto& levels = view.scene->pyramid->levels;
  const EdgeNetworks& networks = engine.model->edge;
  const bool refines = engine.settings.refine_edges;
  const int smallest = static_cast<int>(levels.size()) - 1;
  for (int level = smallest; level >= 0; --level) {
    const Planes<uint8_t>& colours = levels[level];
    if (level < smallest)
      logits = PGM_DISPATCH(double_logits)(logits, colours[0].width(), colours[0].height(), engine.threads);
    if (taps) taps->record("level_logits", logits).in_list = true;
    if (!refines) continue;

    if (level == smallest) {
      const Logits* detail = view.prediction ? &view.prediction->detail : nullptr;
      refine_edge(colours, logits, detail, kCoarseBand, networks.coarse, engine.threads);
      logits = PGM_DISPATCH(calm_doubt)(logits);
    } else {
      refine_edge(colours, logits, nullptr, kFineBand, networks.fine, engine.threads);
    }
  }
  if (refines) PGM_DISPATCH(remove_specks)(logits, 0.001f * view.scene->frame.box.area());
  return logits;
}

void clear_outside(Box box, Logits& logits) {
  for (int y = 0; y < logits.height(); ++y) {
    if (box.empty() || y < box.y0 || y >= box.y1) {
      std::fill_n(logits[y], logits.width(), -kCertain);
    } else {
      std::fill_n(logits[y], box.x0, -kCertain);
      std::fill_n(logits[y] + box.x1, logits.width() - box.x1, -kCertain);
    }
  }
}

// Applies the box, then transparency, then the marks, so that each overrules the one before.
void impose_prompt(Cut& cut, Box box, const Marks& marks) {
  Logits& logits = cut.logits;
  clear_outside(box.relative_to(cut.window), logits);
  const Plane<uint8_t>& opacity = cut.pixels->opacity;
  std::transform(opacity.data(), opacity.data() + opacity.size(), logits.data(), logits.data(),
                 [](uint8_t shown, int8_t logit) { return shown < 128 ? int8_t{-kCertain} : logit; });
  for (const Run& run : marks.runs) {
    const Box seen = run.box().clipped(cut.window);
    if (seen.empty()) continue;
    int8_t* row = logits[run.y - cut.window.y0] + (seen.x0 - cut.window.x0);
    std::transform(row, row + seen.width(), marks.map[run.y] + seen.x0, row, [](int8_t logit, int8_t mark) {
      return mark > 0 ? kCertain : mark < 0 ? int8_t{-kCertain} : logit;
    });
  }
}

Cut empty_cut(const ImageView& image) {
  Cut cut;
  cut.window = {0, 0, 1, 1};
  cut.logits = Logits(1, 1, -kCertain);
  cut.pixels = full_size_pixels(image, cut.window, 1);
  flag(cut, "empty", 0);
  return cut;
}

}  // namespace

bool has_object(const Logits& logits) {
  const int size = static_cast<int>(logits.size());
  return find_in_row(logits.data(), 0, size, [](auto logit) { return logit > 0; }) < size;
}

void flag(Cut& cut, const char* name, float highest_score) {
  cut.flags.push_back(name);
  cut.score = std::min(cut.score, highest_score);
}

Logits widened(const Logits& logits, Box window, Box wider) {
  if (wider == window) return logits.copy();
  Logits wide(wider.width(), wider.height(), -kCertain);
  const Box place = window.relative_to(wider);
  for (int y = 0; y < place.height(); ++y)
    std::copy_n(logits[y], place.width(), wide[place.y0 + y] + place.x0);
  return wide;
}

std::shared_ptr<const Pyramid> full_size_pixels(const ImageView& image, Box window, int threads) {
  return std::make_shared<Pyramid>(PGM_DISPATCH(build_pyramid)(image, window, INT64_MAX, threads));
}

Cut finish_cut(const Pass& pass, const Engine& engine, Taps* taps) {
  if (pass.labellings.empty()) return empty_cut(pass.image);
  const Stopwatch stopwatch(Stage::edge);
  const Labelling& first = pass.labellings.front();
  const Scene& scene = first.scene;
  const Prompt& prompt = pass.prompt;

  Logits voted = vote(pass.labellings);
  const float claimed_iou = soft_iou(voted);
  if (taps) record_pass(pass, claimed_iou, engine, *taps);
  Cut cut;
  cut.window = scene.frame.window;
  cut.frame_box = scene.frame.box;
  cut.logits = to_full_size(std::move(voted), pass.view, engine, taps);
  cut.pixels = scene.pyramid;
  cut.score = first.potentials->score(first, claimed_iou);
  cut.mixtures = first.mixtures;

  // Foreground marks may lie anywhere in the image.
  if (const Box wider = cut.window.joined(prompt.marks.foreground_bounds); wider != cut.window) {
    cut.logits = widened(cut.logits, cut.window, wider);
    cut.pixels = full_size_pixels(pass.image, wider, engine.threads);
    cut.window = wider;
  }
  const Box box = scene.frame.box.clipped(prompt.box.value_or(scene.frame.box));
  impose_prompt(cut, box, prompt.marks);
  // Where marks alone say which object is meant, a like object beside it is not.
  const bool marks_decide = !prompt.box && !prompt.prior.given() && !prompt.marks.foreground_bounds.empty();
  if (marks_decide && pass.view.prediction) PGM_DISPATCH(remove_unmarked_parts)(cut.logits);

  if (prompt.box == pass.image.bounds()) flag(cut, "whole_image", 1);
  if (std::min(box.width(), box.height()) < 8) flag(cut, "tiny_box", 0.5f);
  if (scene.flat) flag(cut, "flat_image", 0.5f);
  // A correction may rub out the whole object.
  if (prompt.prior.mask.logits || has_object(cut.logits)) return cut;

  std::fill_n(cut.logits.data(), cut.logits.size(), 1);
  impose_prompt(cut, box, prompt.marks);
  if (has_object(cut.logits)) {
    flag(cut, "filled_box", 0.3f);
  } else {
    flag(cut, "empty", 0);
  }
  return cut;
}

}  // namespace pgm
