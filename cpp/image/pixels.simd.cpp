#include "image/pixels.h"

#include <cmath>

#include "core/pool.h"
#include "core/vec.h"
#include "image/lab.h"

namespace pgm::PGM_LEVEL {
namespace {

// A finite float16.
struct Half {
  int16_t bits;

  // Shifts the bits into a float's fields. The factor makes up for the two types' exponent biases, 15 and
  // 127.
  operator float() const { return std::bit_cast<float>(bits << 13 & 0x8fffffff) * 0x1p112f; }
};

// Maps a range of samples to 0..255. Doubles may hold a narrow range far from zero, which floats would lose.
template <class T>
struct ToByte {
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;
  Real black;
  Real scale;

  ToByte(double low, double high) : black(low), scale(255 / (high - low)) {}

  uint8_t operator()(T value) const {
    if constexpr (sizeof(T) == 1) return value;
    const Real scaled = (static_cast<Real>(value) - black) * scale + Real{0.5};
    return static_cast<uint8_t>(static_cast<int>(scaled > 0 ? (scaled < 255 ? scaled : 255) : 0));
  }
};

// With the channel count known at compile time, the loop becomes vector shuffles.
template <class T, int kChannels>
void split_packed(const T* __restrict pixels, int width, ToByte<T> colour, ToByte<T> opacity,
                  uint8_t* __restrict first, uint8_t* __restrict second, uint8_t* __restrict third,
                  uint8_t* __restrict fourth) {
  for (int x = 0; x < width; ++x, pixels += kChannels) {
    first[x] = colour(pixels[0]);
    if constexpr (kChannels > 1) {
      second[x] = colour(pixels[1]);
      third[x] = colour(pixels[2]);
    }
    if constexpr (kChannels > 3) fourth[x] = opacity(pixels[3]);
  }
}

template <class T>
void split_row(const ImageView& image, const char* row, int width, std::array<uint8_t*, 4> to) {
  const ToByte<T> colour(image.levels.black, image.levels.white);
  const ToByte<T> opacity(0, image.levels.opaque);
  const int channels = image.channels;
  const bool reversed = channels == 3 && image.channel_stride == -ptrdiff_t{sizeof(T)};  // a view of BGR
  const bool packed = image.pixel_stride == channels * ptrdiff_t{sizeof(T)} &&
                      (channels == 1 || reversed || image.channel_stride == sizeof(T));
  const T* pixels = reinterpret_cast<const T*>(row);
  // The second of two channels is the opacity.
  if (channels == 2) std::swap(to[1], to[3]);
  if (packed && reversed) {
    split_packed<T, 3>(pixels - 2, width, colour, opacity, to[2], to[1], to[0], nullptr);
  } else if (packed && channels != 2) {
    const auto split = channels == 1   ? split_packed<T, 1>
                       : channels == 3 ? split_packed<T, 3>
                                       : split_packed<T, 4>;
    split(pixels, width, colour, opacity, to[0], to[1], to[2], to[3]);
  } else {
    for (int c = 0; c < channels; ++c) {
      const char* from = row + c * image.channel_stride;
      const ptrdiff_t stride = image.pixel_stride;
      const ToByte<T> to_byte = channels % 2 == 0 && c == channels - 1 ? opacity : colour;
      for (int x = 0; x < width; ++x) to[c][x] = to_byte(*reinterpret_cast<const T*>(from + x * stride));
    }
  }
  if (channels == 2) std::swap(to[1], to[3]);
  if (channels < 3) {
    std::copy_n(to[0], width, to[1]);
    std::copy_n(to[0], width, to[2]);
  }
}

void halve_row(const Plane<uint8_t>& source, int y, uint8_t* __restrict to) {
  const uint8_t* __restrict upper = source[2 * y];
  const uint8_t* __restrict lower = source[std::min(2 * y + 1, source.height() - 1)];
  const int pairs = source.width() / 2;
  for (int x = 0; x < pairs; ++x) {
    to[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2;
  }
  if (source.width() % 2) to[pairs] = (upper[2 * pairs] + lower[2 * pairs] + 1) >> 1;
}

// For each output position, `count` source positions and their weights.
struct Taps {
  int count;
  std::vector<int> position;
  std::vector<float> weight;

  Taps(int source_size, float extent, int size) {
    const double step = double{extent} / size;
    const double radius = std::max(1.0, step);
    count = static_cast<int>(std::ceil(2 * radius));
    position.resize(static_cast<size_t>(size) * count);
    weight.resize(position.size());
    for (size_t i = 0; i < static_cast<size_t>(size); ++i) {
      const double centre = (i + 0.5) * step - 0.5;
      const int first = static_cast<int>(std::floor(centre - radius)) + 1;
      float total = 0;
      for (int k = 0; k < count; ++k) {
        position[i * count + k] = std::clamp(first + k, 0, source_size - 1);
        weight[i * count + k] = std::max(0.f, float(radius - std::abs(first + k - centre)));
        total += weight[i * count + k];
      }
      for (int k = 0; k < count; ++k) weight[i * count + k] /= total;
    }
  }
};

// Resamples vertically, which works on whole rows at a time, and writes the result transposed.
template <class T>
Plane<float> filter_and_transpose(const Plane<T>& source, float extent, int size) {
  const Taps taps(source.height(), extent, size);
  const int width = source.width();
  Plane<float> result(size, width);
  if (width < kLanes || size < kLanes) {
    std::fill_n(result.data(), result.size(), 0.f);
    for (size_t tap = 0; tap < taps.weight.size(); ++tap) {
      const int y = tap / taps.count;
      for (int x = 0; x < width; ++x) result[x][y] += taps.weight[tap] * source[taps.position[tap]][x];
    }
    return result;
  }
  // The last block of each axis overlaps the one before.
  std::vector<std::pair<const T*, float>> rows(kLanes * taps.count);
  for (int y = 0; y < size; y += kLanes) {
    const int top = std::min(y, size - kLanes);
    for (int k = 0; k < taps.count; ++k) {
      for (int r = 0; r < kLanes; ++r) {
        const size_t tap = static_cast<size_t>(top + r) * taps.count + k;
        rows[k * kLanes + r] = {source[taps.position[tap]], taps.weight[tap]};
      }
    }
    for (int x = 0; x < width; x += kLanes) {
      const int left = std::min(x, width - kLanes);
      Vec block[kLanes] = {};
      for (auto row = rows.begin(); row != rows.end(); row += kLanes) {
#pragma GCC unroll 16
        for (int r = 0; r < kLanes; ++r) block[r] += row[r].second * widen(row[r].first + left);
      }
      transpose(block);
      for (int c = 0; c < kLanes; ++c) store(result[left + c] + top, block[c]);
    }
  }
  return result;
}

template <class T>
Plane<float> stretch(const Plane<T>& source, float extent_x, float extent_y, int width, int height) {
  // The vertical pass goes first, unless that would make a huge intermediate from a long, thin plane.
  if (int64_t{source.width()} * height >
      8 * (int64_t{width} * source.height() + width * height + std::ssize(source))) {
    const auto narrowed = stretch(source, extent_x, source.height(), width, source.height());
    return stretch(narrowed, width, extent_y, width, height);
  }
  return filter_and_transpose(filter_and_transpose(source, extent_y, height), extent_x, width);
}

}  // namespace

void add_levels(Pyramid& pyramid, int64_t smallest, int threads) {
  int width = pyramid.levels.back()[0].width();
  int height = pyramid.levels.back()[0].height();
  while (int64_t{width} * height >= std::max<int64_t>(smallest, 2)) {
    width = (width + 1) / 2;
    height = (height + 1) / 2;
    auto half = make_planes<uint8_t>(width, height);
    for_rows(width, height, threads, [&](int y) {
      for (int c = 0; c < 3; ++c) halve_row(pyramid.levels.back()[c], y, half[c][y]);
    });
    pyramid.levels.push_back(std::move(half));
  }
}

Pyramid build_pyramid(const ImageView& image, Box window, int64_t smallest, int threads) {
  Pyramid pyramid;
  const int width = window.width();
  const int height = window.height();
  auto& full = pyramid.levels.emplace_back(make_planes<uint8_t>(width, height));
  auto& opacity = pyramid.opacity;
  if (image.channels % 2 == 0) opacity = Plane<uint8_t>(width, height);
  constexpr std::array kSplits = {split_row<uint8_t>, split_row<uint16_t>, split_row<Half>, split_row<float>,
                                  split_row<double>};
  const auto split = kSplits[static_cast<int>(image.sample)];
  // In a turned view the columns are contiguous. Narrow tiles then use all of a cache line before it is
  // evicted.
  const int tile = std::abs(image.pixel_stride) > std::abs(image.row_stride) ? 128 : width;
  for_strips(width, height, threads, [&](int top, int bottom) {
    for (int x = 0; x < width; x += tile) {
      for (int y = top; y < bottom; ++y) {
        const char* row =
            image.data + (window.y0 + y) * image.row_stride + (window.x0 + x) * image.pixel_stride;
        split(image, row, std::min(tile, width - x),
              {full[0][y] + x, full[1][y] + x, full[2][y] + x, opacity.size() ? opacity[y] + x : nullptr});
      }
    }
    // Colours hidden under full transparency must not sway the result.
    for (int c = 0; c < 3 && opacity.size(); ++c) {
      std::transform(opacity[top], opacity[bottom], full[c][top], full[c][top],
                     [](uint8_t shown, uint8_t colour) { return shown ? colour : uint8_t{128}; });
    }
  });
  uint8_t least_opacity = 255;
  for (size_t i = 0; i < opacity.size(); ++i) least_opacity = std::min(least_opacity, opacity.data()[i]);
  if (least_opacity == 255) opacity = {};

  add_levels(pyramid, smallest, threads);
  return pyramid;
}

Plane<float> resample_bytes(const Plane<uint8_t>& source, float extent_x, float extent_y, int width,
                            int height) {
  return stretch(source, extent_x, extent_y, width, height);
}

Plane<float> resample(const Plane<float>& source, float extent_x, float extent_y, int width, int height) {
  return stretch(source, extent_x, extent_y, width, height);
}

Planes<float> resample_window(const Pyramid& pyramid, int width, int height) {
  size_t level = pyramid.levels.size() - 1;
  while (level > 0 && pyramid.levels[level][0].size() < static_cast<size_t>(width) * height) --level;
  const Plane<uint8_t>& full = pyramid.levels[0][0];
  const float extent_x = std::ldexp(full.width(), -int(level));
  const float extent_y = std::ldexp(full.height(), -int(level));
  Planes<float> grid;
  for (int c = 0; c < 3; ++c)
    grid[c] = resample_bytes(pyramid.levels[level][c], extent_x, extent_y, width, height);
  return grid;
}

Planes<float> to_lab(const Planes<float>& rgb) {
  auto lab = make_planes<float>(rgb[0].width(), rgb[0].height());
  const float* red = rgb[0].data();
  const float* green = rgb[1].data();
  const float* blue = rgb[2].data();
  float* lightness = lab[0].data();
  float* a = lab[1].data();
  float* b = lab[2].data();
  const size_t count = rgb[0].size();
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (size_t i = 0; i < count; ++i) {
    const Lab colour = rgb_to_lab(red[i] * (1.f / 255), green[i] * (1.f / 255), blue[i] * (1.f / 255));
    lightness[i] = colour.lightness;
    a[i] = colour.a;
    b[i] = colour.b;
  }
  return lab;
}

Logits to_logits(const Plane<float>& scaled) {
  Logits logits(scaled.width(), scaled.height());
  const float* __restrict from = scaled.data();
  int8_t* __restrict to = logits.data();
  for (size_t i = 0, count = logits.size(); i < count; ++i) to[i] = quantise(from[i]);
  return logits;
}

}  // namespace pgm::PGM_LEVEL
