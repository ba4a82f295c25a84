#include "edge/refine.h"

#include "core/pool.h"
#include "core/vec.h"

namespace pgm::PGM_LEVEL {
namespace {

constexpr int kDirections[8] = {-kSpan - 1, -kSpan, -kSpan + 1, -1, 1, kSpan - 1, kSpan, kSpan + 1};

// A tile and its halo as floats. Pixels past the border repeat it.
struct alignas(Vec) Patch {
  float values[kSpan * kSpan];

  template <class T>
  void read(const Plane<T>& plane, int left, int top, int halo_rows) {
    const int width = plane.width();
    const int first = left - kHalo;
    const int begin = std::max(-first, 0);
    const int end = std::min(width - first, kSpan);
    for (int row = -halo_rows; row < kTile + halo_rows; ++row) {
      const T* source = plane[std::clamp(top + row, 0, plane.height() - 1)] + (first + begin);
      T padded[kSpan];
      if (end - begin < kSpan) {
        std::memset(padded, source[0], kHalo);
        std::memset(padded + kHalo, source[end - begin - 1], kSpan - kHalo);
        std::memcpy(padded + begin, source, end - begin);
        source = padded;
      }
      for (int x = 0; x < kSpan; x += kLanes) store(values + (row + kHalo) * kSpan + x, widen(source + x));
    }
  }

  Vec operator[](int offset) const { return load(values + offset); }
};

struct Tile {
  Patch colour[3], logit, detail;
  Patch label;  // The logit, from -1 to 1.
};

IntVec in_band(const Patch& logit, int at, const Band& band) {
  Vec low = logit[at];
  Vec high = low;
  for (int ring = 0; ring < band.reach; ++ring) {
    for (const int direction : kDirections) {
      const Vec other = logit[at + direction * band.radii[ring]];
      low = min(low, other);
      high = max(high, other);
    }
  }
  return (high > -band.doubt) & (low <= band.doubt);
}

// Features 0 to 8 give, for each ring, its mean label, the mean label of its pixels of like colour, and how
// alike they are. Features 9 to 13 place the pixel's colour between the nearby foreground's and background's.
// The last two are its own logit and detail.
void describe(const Tile& tile, int at, const Band& band, Vec (&features)[kBandFeatures]) {
  const Vec centre[3] = {tile.colour[0][at], tile.colour[1][at], tile.colour[2][at]};
  // Far rings hold purer colours, so they weigh more. The running sums are rescaled after each ring, which in
  // the end leaves ring r with the weight kTrust[r].
  constexpr float kTrust[] = {0.1f, 0.3f, 0.9f, 1};
  constexpr float kLikeDistance = 400;
  Vec all[3] = {};
  Vec signed_all[3] = {};
  Vec weight{};
  Vec signed_weight{};
  Vec spread{};
  for (int ring = 0; ring < 3; ++ring) {
    Vec votes{}, like_votes{}, likeness{};
#pragma GCC unroll 8
    for (const int direction : kDirections) {
      const int there = at + direction * band.radii[ring];
      const Vec label = tile.label[there];
      const Vec sure = abs(label);
      Vec distance = splat(kLikeDistance);
      for (int c = 0; c < 3; ++c) {
        const Vec step = tile.colour[c][there] - centre[c];
        distance += step * step;
        all[c] += sure * step;
        signed_all[c] += label * step;
      }
      const Vec like = kLikeDistance * kLikeDistance / (distance * distance);
      votes += label;
      like_votes += like * label;
      likeness += like;
      weight += sure;
      spread += sure * distance;
    }
    features[3 * ring] = votes * (1.f / 8);
    features[3 * ring + 1] = like_votes / (likeness + 1e-4f);
    features[3 * ring + 2] = likeness * (1.f / 8);
    const float rescale = kTrust[ring] / kTrust[ring + 1];
    for (int c = 0; c < 3; ++c) {
      all[c] *= rescale;
      signed_all[c] *= rescale;
    }
    weight *= rescale;
    spread *= rescale;
    signed_weight = (signed_weight + votes) * rescale;
  }
  spread -= kLikeDistance * weight;
  // Both means are relative to the pixel's own colour.
  const Vec to_front = 1.f / (weight + signed_weight + 1e-3f);
  const Vec to_back = 1.f / (weight - signed_weight + 1e-3f);
  Vec gap{}, along{}, front_distance{}, back_distance{};
  for (int c = 0; c < 3; ++c) {
    const Vec front = (all[c] + signed_all[c]) * to_front;
    const Vec back = (all[c] - signed_all[c]) * to_back;
    gap += (front - back) * (front - back);
    along -= 0.5f * (front + back) * (front - back);
    front_distance += front * front;
    back_distance += back * back;
  }
  const Vec share = clamp(2.f * along / (gap + 10.f), -2, 2);
  const Vec clarity = gap / (gap + spread / (weight + 1e-3f) + 10.f);
  features[9] = share;
  features[10] = clarity;
  features[11] = share * clarity;
  features[12] = gap / (gap + 1000.f);
  features[13] = (back_distance - front_distance) / (back_distance + front_distance + 10.f);
  features[14] = tile.logit[at] * (1 / kSure);
  features[15] = tile.detail[at] * (1 / kSure);
}

}  // namespace

std::vector<int> tiles_near_edge(const Logits& logits, const Band& band, int top) {
  const int width = logits.width();
  const int radius = band.radii[band.reach - 1];
  const int first = std::max(top - radius, 0);
  const int last = std::min(top + kTile + radius, logits.height());
  // Each column's least and greatest logit over the rows in reach, with room for a last whole vector.
  Plane<int8_t> extremes(width + sizeof(ByteVec), 2);
  for (int x = 0; x < width; x += sizeof(ByteVec)) {
    ByteVec low = ByteVec{} + kCertain;
    ByteVec high = -low;
    for (int y = first; y < last; ++y) {
      ByteVec row{};
      if (x + int{sizeof row} <= width)
        row = load<ByteVec>(logits[y] + x);
      else
        std::memcpy(&row, logits[y] + x, width - x);
      low = low < row ? low : row;
      high = high > row ? high : row;
    }
    std::memcpy(extremes[0] + x, &low, sizeof low);
    std::memcpy(extremes[1] + x, &high, sizeof high);
  }
  std::vector<int> lefts;
  for (int left = 0; left < width; left += kTile) {
    int8_t low = kCertain;
    int8_t high = -kCertain;
    for (int x = std::max(left - radius, 0), end = std::min(left + kTile + radius, width); x < end; ++x) {
      low = std::min(low, extremes[0][x]);
      high = std::max(high, extremes[1][x]);
    }
    if (high > -band.doubt && low <= band.doubt) lefts.push_back(left);
  }
  return lefts;
}

BandPixels describe_band(const EdgeLevel& level, const Band& band, int top, const std::vector<int>& lefts) {
  if (lefts.empty()) return {};
  const int width = level.logits.width();
  const int rows = std::min(kTile, level.logits.height() - top);
  const int capacity = static_cast<int>(lefts.size()) * kTile * rows;
  BandPixels pixels{std::vector<int32_t>(capacity), Tensor(capacity, 1, kBandFeatures)};
  float* const rows_out = pixels.features.data();
  int32_t* const positions = pixels.positions.data();
  int count = 0;
  Tile tile;
  if (!level.detail) tile.detail = {};
  for (const int left : lefts) {
    for (int c = 0; c < 3; ++c) tile.colour[c].read(level.colours[c], left, top, band.radii[2]);
    tile.logit.read(level.logits, left, top, band.radii[2]);
    for (int at = (kHalo - band.radii[2]) * kSpan; at < (kHalo + kTile + band.radii[2]) * kSpan;
         at += kLanes) {
      store(tile.label.values + at, clamp(tile.logit[at] * (1 / kSure), -1, 1));
    }
    if (level.detail) tile.detail.read(*level.detail, left, top, 0);
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < kTile && left + x < width; x += kLanes) {
        const int at = (y + kHalo) * kSpan + kHalo + x;
        unsigned wanted = lane_bits(in_band(tile.logit, at, band));
        if (left + x + kLanes > width) wanted &= (1u << (width - left - x)) - 1;
        if (!wanted) continue;
        Vec features[kBandFeatures];
        describe(tile, at, band, features);
        for (int first = 0; first < kBandFeatures; first += kLanes) transpose(features + first);
        for (; wanted; wanted &= wanted - 1) {
          const int lane = std::countr_zero(wanted);
          for (int first = 0; first < kBandFeatures; first += kLanes)
            store(rows_out + count * kBandFeatures + first, features[first + lane]);
          positions[count++] = (top + y) * width + left + x + lane;
        }
      }
    }
  }
  pixels.positions.resize(count);
  pixels.features.keep_rows(count);
  return pixels;
}

Logits double_logits(const Logits& coarse, int width, int height, int threads) {
  Logits fine(width, height);
  const int last = coarse.width() - 1;
  for_rows(width, height, threads, [&](int y) {
    const int8_t* __restrict near = coarse[y / 2];
    const int8_t* __restrict far = coarse[std::clamp(y / 2 + y % 2 * 2 - 1, 0, coarse.height() - 1)];
    int8_t* __restrict to = fine[y];
    const auto column = [&](int x) { return int16_t(3 * near[x] + far[x] + 2); };
    to[0] = column(0) >> 2;
    for (int x = 0, end = last; x < end; ++x) {
      const int16_t left = column(x);
      const int16_t right = column(x + 1);
      // Two pixels as one little-endian word, which spares the vectors a shuffle.
      const uint16_t pair =
          (uint16_t(3 * left + right) >> 4 & 0xff) | (uint16_t(left + 3 * right) << 4 & 0xff00);
      std::memcpy(to + 2 * x + 1, &pair, 2);
    }
    if (width % 2 == 0) to[width - 1] = column(last) >> 2;
  });
  return fine;
}

Logits calm_doubt(const Logits& logits) {
  constexpr int16_t kDoubt = 25 * 0.75f * kLogitScale;
  const int width = logits.width();
  const int height = logits.height();
  Logits calm(width, height);
  Plane<int16_t> columns(width + 4, 2);
  int16_t* __restrict sums = columns[0] + 2;
  int16_t* __restrict magnitudes = columns[1] + 2;
  for (int y = 0; y < height; ++y) {
    std::fill_n(columns.data(), columns.size(), 0);
    for (int dy = -2; dy <= 2; ++dy) {
      const int8_t* __restrict row = logits[std::clamp(y + dy, 0, height - 1)];
      for (int x = 0; x < width; ++x) {
        sums[x] += row[x];
        magnitudes[x] += std::abs(row[x]);
      }
    }
    for (int16_t* row : {sums, magnitudes}) {
      std::fill_n(row - 2, 2, row[0]);
      std::fill_n(row + width, 2, row[width - 1]);
    }
    const int8_t* __restrict from = logits[y];
    int8_t* __restrict to = calm[y];
    for (int x = 0; x < width; ++x) {
      const auto around = [x](const int16_t* row) {
        return int16_t(row[x - 2] + row[x - 1] + row[x] + row[x + 1] + row[x + 2]);
      };
      // The offset of 128 keeps the dividend positive, so that the division rounds to nearest.
      const int8_t mean = int16_t(around(sums) + 12 + 25 * 128) / 25 - 128;
      const int8_t own = from[x];
      to[x] = around(magnitudes) < kDoubt ? mean : own;
    }
  }
  return calm;
}

}  // namespace pgm::PGM_LEVEL
