#include "engine/correction.h"

#include <cmath>

#include "core/stopwatch.h"
#include "edge/amend.h"
#include "edge/specks.h"
#include "engine/locate.h"

namespace pgm {
namespace {

// The IoU of the two masks, over a sample of the rows. The proposal lies within the amended mask's plane.
float agreement(const Logits& amended, const Logits& proposal, Box place) {
  int64_t both = 1;
  int64_t either = 1;
  for (int y = 0; y < place.height(); y += 1 + place.height() / 128) {
    const int8_t* ours = amended[place.y0 + y] + place.x0;
    const int8_t* theirs = proposal[y];
    for (int x = 0; x < place.width(); ++x) {
      both += (ours[x] > 0) & (theirs[x] > 0);
      either += (ours[x] > 0) | (theirs[x] > 0);
    }
  }
  return float(both) / either;
}

int64_t area_of(const Logits& logits) {
  return std::count_if(logits.data(), logits.data() + logits.size(), [](int8_t logit) { return logit > 0; });
}

}  // namespace

Box box_for_correction(const Correction& correction, Box shown_object, Box image) {
  const Box needed = correction.foreground ? shown_object.joined(correction.stroke_place) : shown_object;
  const Box snug = with_margin(needed, image);
  const Box& kept = correction.frame_box;
  // Keeping the frame keeps its encoding, unless the mask has shrunk to a small part of it.
  if (!kept.empty() && kept.joined(needed) == kept) return 2 * snug.area() < kept.area() ? snug : kept;
  return needed == shown_object ? snug : Box{};
}

Cut cut_of_mask(const PlacedMask& shown, const ImageView& image, int threads) {
  Cut cut;
  cut.window = shown.window;
  cut.logits = shown.logits->copy();
  cut.pixels = full_size_pixels(image, cut.window, threads);
  cut.score = 1;
  if (!has_object(cut.logits)) flag(cut, "empty", 0);
  return cut;
}

Box apply_correction(Cut& cut, const PlacedMask& shown, const Correction& correction, const Marks& marks,
                     const ImageView& image, int threads) {
  const Stopwatch stopwatch(Stage::edge);
  const Box window = cut.window.joined(shown.window).joined(correction.stroke_place);
  const Box place = cut.window.relative_to(window);
  if (!correction.foreground)
    PGM_DISPATCH(reject_doubted_parts)(*shown.logits, cut.logits, cut.window.relative_to(shown.window));
  Logits logits;
  const auto amend_within = [&](Box trusted) {
    logits = widened(*shown.logits, shown.window, window);
    return amend(logits, cut.logits, place, trusted, correction.stroke,
                 correction.stroke_place.relative_to(window), correction.foreground);
  };
  Box changed = amend_within(cut.frame_box.relative_to(window));
  // A stroke on an object of one colour leaves the model nothing to keep. The user wants some of it, though.
  const bool may_vanish = !correction.foreground && marks.foreground_bounds.empty();
  if (may_vanish && 10 * area_of(logits) < area_of(*shown.logits)) changed = amend_within({});
  // The score is the proposal's. Where the two masks differ, either is as likely to be the wrong one.
  cut.score *= std::sqrt(agreement(logits, cut.logits, place));
  if (window != cut.window) cut.pixels = full_size_pixels(image, window, threads);
  cut.window = window;
  cut.logits = std::move(logits);
  if (!has_object(cut.logits)) flag(cut, "empty", 0);
  return changed.moved(window.x0, window.y0);
}

}  // namespace pgm
