#include "pipeline/edge.h"

#include "runtime/pool.h"

namespace pgm {

void refine_edge(const Planes<uint8_t>& colours, Logits& logits, const Logits* detail, const Band& band,
                 const Network& network, int threads) {
  struct Change {
    int32_t position;
    int8_t logit;
  };
  // Strips read each other's rows, so nothing is written until all are done.
  std::vector<std::vector<Change>> strips((logits.height() + kStripRows - 1) / kStripRows);
  int8_t* logit = logits.data();
  parallel_for(strips.size(), threads, [&](int strip) {
    auto [positions, features] =
        PGM_DISPATCH(describe_band)({colours, logits, detail}, band, strip * kStripRows);
    if (positions.empty()) return;
    const Tensor output = network.run(std::move(features));
    auto& changes = strips[strip];
    changes.resize(output.rows());
    for (int i = 0; i < output.rows(); ++i)
      changes[i] = {positions[i], quantise(logit[positions[i]] + kLogitScale * output[i][0])};
  });
  for (const auto& changes : strips) {
    for (const Change& change : changes) logit[change.position] = change.logit;
  }
}

}  // namespace pgm
