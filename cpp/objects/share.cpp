#include "objects/share.h"

#include "core/pool.h"
#include "edge/refine.h"

namespace pgm {
namespace {

// Fields are stored at half the logits' scale, for their wider range. Bids count in 32nds, so that a
// stored logit adds its share of one half as it is.
constexpr float kFieldScale = kLogitScale / 2;
constexpr int16_t kBidsPerFieldStep = 4;
static_assert(kBidsPerFieldStep * kFieldScale * kShareOfOwnLogit == kLogitScale);

constexpr int16_t kNoBid = -4096;

// The field of each pixel of the window.
Logits field_at_pixels(const Contender& contender, std::vector<float> field, int threads) {
  for (float& value : field) value *= kFieldScale;
  const auto& levels = contender.pyramid.levels;
  Logits pixels = to_smallest_level(paint(contender.partition.superpixels, field), contender.pyramid);
  for (auto level = levels.rbegin() + 1; level != levels.rend(); ++level)
    pixels = PGM_DISPATCH(double_logits)(pixels, (*level)[0].width(), (*level)[0].height(), threads);
  return pixels;
}

int16_t bid_of(int8_t field, int8_t logit) {
  constexpr int16_t kLimit = kSure;
  const int16_t bid = kBidsPerFieldStep * field + std::clamp<int16_t>(logit, -kLimit, +kLimit);
  return logit == -kCertain ? kNoBid : bid;
}

// What the rivals offer for the pixels of one row.
struct Offers {
  // Twice the highest bid, plus one if it would win a tie.
  std::vector<int16_t> bid;
  std::vector<int8_t> logit;

  void clear(int width) {
    bid.assign(width, 2 * kNoBid);
    logit.assign(width, -kCertain);
  }

  void add(int start, int count, const int8_t* __restrict fields, const int8_t* __restrict logits,
           bool wins_ties) {
    int16_t* __restrict best_bid = bid.data() + start;
    int8_t* __restrict best_logit = logit.data() + start;
    for (int x = 0; x < count; ++x) {
      best_bid[x] = std::max<int16_t>(best_bid[x], 2 * bid_of(fields[x], logits[x]) + wins_ties);
      best_logit[x] = std::max(best_logit[x], logits[x]);
    }
  }
};

// The winner is as sure as the best claim and its lead both allow. A loser is at most as sure as its bid is
// short.
int8_t settled(int8_t own, int8_t field, int16_t rival_bid, int8_t rival_logit) {
  const int16_t best_claim = std::max(own, rival_logit);
  const int16_t lead = 2 * bid_of(field, own) - rival_bid;
  const int16_t margin = lead >> 2;  // As a logit.
  const int16_t won = std::min<int16_t>(best_claim, margin + 1);
  const int16_t lost = std::min<int16_t>(own, std::max<int16_t>(margin, -kConfident));
  const int16_t contested = lead >= 0 ? won : lost;
  return best_claim <= 0 || own == -kCertain ? own : contested;
}

Logits settle(int object, std::span<const Contender> contenders, std::span<const Logits> fields) {
  const Claim& claim = *contenders[object].claim;
  const Box& box = claim.box;
  Logits logits = claim.logits.copy();
  Offers offers;
  for (int y = box.y0; y < box.y1; ++y) {
    const auto row_from = [y](int x, auto& plane, const Claim& owner) {
      return plane[y - owner.window.y0] + (x - owner.window.x0);
    };
    Box disputed;
    for (const int rival : contenders[object].rivals) {
      const Claim& other = *contenders[rival].claim;
      const Box overlap = Box{box.x0, y, box.x1, y + 1}.clipped(other.box);
      if (overlap.empty()) continue;
      if (disputed.empty()) offers.clear(box.width());
      disputed = disputed.joined(overlap);
      offers.add(overlap.x0 - box.x0, overlap.width(), row_from(overlap.x0, fields[rival], other),
                 row_from(overlap.x0, other.logits, other), rival < object);
    }
    if (disputed.empty()) continue;
    int8_t* __restrict row = row_from(disputed.x0, logits, claim);
    const int8_t* field = row_from(disputed.x0, fields[object], claim);
    const int16_t* rival_bid = &offers.bid[disputed.x0 - box.x0];
    const int8_t* rival_logit = &offers.logit[disputed.x0 - box.x0];
    const int width = disputed.width();
    for (int x = 0; x < width; ++x) row[x] = settled(row[x], field[x], rival_bid[x], rival_logit[x]);
  }
  return logits;
}

}  // namespace

std::vector<Logits> share_pixels(std::span<const Contender> contenders,
                                 std::span<const std::vector<float>> fields, int threads) {
  std::vector<Logits> pixel_fields(contenders.size());
  parallel_for(contenders.size(), threads, [&](int k) {
    if (!contenders[k].rivals.empty()) pixel_fields[k] = field_at_pixels(contenders[k], fields[k], threads);
  });
  std::vector<Logits> shared(contenders.size());
  parallel_for(contenders.size(), threads, [&](int k) {
    if (!contenders[k].rivals.empty()) shared[k] = settle(k, contenders, pixel_fields);
  });
  return shared;
}

}  // namespace pgm
