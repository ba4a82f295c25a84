#include "edge/refine.h"

#include "core/pool.h"

namespace pgm {

void refine_edge(const Planes<uint8_t>& colours, Logits& logits, const Logits* detail, const Band& band,
                 const Network& network, int threads) {
  struct Changes {
    std::vector<int32_t> positions;
    std::vector<int8_t> logits;
  };
  std::vector<Changes> strips((logits.height() + kTile - 1) / kTile);
  int8_t* logit = logits.data();
  parallel_for(strips.size(), threads, [&](int strip) {
    const int top = strip * kTile;
    const std::vector<int> lefts = PGM_DISPATCH(tiles_near_edge)(logits, band, top);
    auto [positions, features] = PGM_DISPATCH(describe_band)({colours, logits, detail}, band, top, lefts);
    if (positions.empty()) return;
    const Tensor output = network.run_rows(std::move(features));
    std::vector<int8_t> refined(positions.size());
    for (int i = 0; i < output.rows(); ++i)
      refined[i] = quantise(logit[positions[i]] + kLogitScale * output[i][0]);
    strips[strip] = {std::move(positions), std::move(refined)};
  });
  // Strips read each other's logits, so nothing is written until all are done.
  for (const Changes& changes : strips) {
    for (size_t i = 0; i < changes.positions.size(); ++i) logit[changes.positions[i]] = changes.logits[i];
  }
}

}  // namespace pgm
