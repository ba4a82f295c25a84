#include "pipeline/edge.h"

#include "runtime/pool.h"

namespace pgm {

std::vector<std::vector<BandValue>> evaluate_band(const EdgeLevel& level, const Band& band,
                                                  const Network& network, int threads) {
  std::vector<std::vector<BandValue>> strips((level.logits.height() + kStripRows - 1) / kStripRows);
  parallel_for(strips.size(), threads, [&](int strip) {
    BandPixels pixels = PGM_DISPATCH(describe_band)(level, band, strip * kStripRows);
    if (pixels.positions.empty()) return;
    const Tensor output = network.run(std::move(pixels.features));
    strips[strip].resize(pixels.positions.size());
    for (size_t i = 0; i < pixels.positions.size(); ++i)
      strips[strip][i] = {pixels.positions[i], output[i][0]};
  });
  return strips;
}

void refine_edge(const Planes<uint8_t>& colours, Logits& logits, const Logits* detail, const Band& band,
                 const Network& network, int threads) {
  int8_t* logit = logits.data();
  for (const auto& strip : evaluate_band({colours, logits, detail}, band, network, threads)) {
    for (const auto [position, change] : strip)
      logit[position] = quantise(logit[position] + kLogitScale * change);
  }
}

}  // namespace pgm
