#include "pipeline/pixels.h"

#include <cmath>

#include "maths/lab.h"
#include "runtime/pool.h"
#include "runtime/vec.h"

namespace pgm::PGM_LEVEL {
namespace {

template <class T>
uint8_t to_byte(T value, float scale) {
  if constexpr (sizeof(T) == 1) return value;
  const float scaled = value * scale + 0.5f;
  return static_cast<uint8_t>(static_cast<int>(scaled > 0 ? (scaled < 255 ? scaled : 255) : 0));
}

// With the channel count known at compile time, the loop becomes vector shuffles.
template <class T, int kChannels>
void split_packed(const T* __restrict pixels, int width, float scale, uint8_t* __restrict first,
                  uint8_t* __restrict second, uint8_t* __restrict third, uint8_t* __restrict fourth) {
  for (int x = 0; x < width; ++x, pixels += kChannels) {
    first[x] = to_byte(pixels[0], scale);
    if constexpr (kChannels > 1) second[x] = to_byte(pixels[1], scale), third[x] = to_byte(pixels[2], scale);
    if constexpr (kChannels > 3) fourth[x] = to_byte(pixels[3], scale);
  }
}

template <class T>
void split_row(const ImageView& image, const char* row, int width, std::array<uint8_t*, 4> to) {
  const float scale = 255 / image.white;
  const int channels = image.channels;
  const bool reversed = channels == 3 && image.channel_stride == -ptrdiff_t{sizeof(T)};  // a view of BGR
  const bool packed = image.pixel_stride == channels * ptrdiff_t{sizeof(T)} &&
                      (channels == 1 || reversed || image.channel_stride == sizeof(T));
  const T* pixels = reinterpret_cast<const T*>(row);
  if (channels == 2) std::swap(to[1], to[3]);
  if (packed && reversed) {
    split_packed<T, 3>(pixels - 2, width, scale, to[2], to[1], to[0], nullptr);
  } else if (packed && channels != 2) {
    const auto split = channels == 1   ? split_packed<T, 1>
                       : channels == 3 ? split_packed<T, 3>
                                       : split_packed<T, 4>;
    split(pixels, width, scale, to[0], to[1], to[2], to[3]);
  } else {
    for (int c = 0; c < channels; ++c) {
      const char* from = row + c * image.channel_stride;
      const ptrdiff_t stride = image.pixel_stride;
      for (int x = 0; x < width; ++x)
        to[c][x] = to_byte(*reinterpret_cast<const T*>(from + x * stride), scale);
    }
  }
  if (channels == 2) std::swap(to[1], to[3]);
  if (channels < 3) std::copy_n(to[0], width, to[1]), std::copy_n(to[0], width, to[2]);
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
    const double step = double{extent} / size, radius = std::max(1.0, step);
    count = static_cast<int>(std::ceil(2 * radius));
    position.resize(static_cast<size_t>(size) * count), weight.resize(position.size());
    for (size_t i = 0; i < static_cast<size_t>(size); ++i) {
      const double centre = (i + 0.5) * step - 0.5;
      const int first = static_cast<int>(std::floor(centre - radius)) + 1;
      float total = 0;
      for (int k = 0; k < count; ++k) {
        position[i * count + k] = std::clamp(first + k, 0, source_size - 1);
        total += weight[i * count + k] = std::max(0.0, 1 - std::abs(first + k - centre) / radius);
      }
      for (int k = 0; k < count; ++k) weight[i * count + k] /= total;
    }
  }
};

// Filters down the columns, where a tap is a whole row, and writes the result transposed.
template <class T>
Plane<float> filter_and_transpose(const Plane<T>& source, float extent, int size) {
  const Taps taps(source.height(), extent, size);
  const int width = source.width();
  Plane<float> result(size, width), rows(width, kLanes);
  for (int top = 0; top < size; top += kLanes) {
    const int count = std::min(kLanes, size - top);
    for (int r = 0; r < count; ++r) {
      float* __restrict row = rows[r];
      std::fill_n(row, width, 0.f);
      for (size_t k = static_cast<size_t>(top + r) * taps.count, end = k + taps.count; k < end; ++k) {
        const T* __restrict from = source[taps.position[k]];
        const float weight = taps.weight[k];
        if (weight == 0) continue;
        for (int x = 0; x < width; ++x) row[x] += weight * from[x];
      }
    }
    int x = 0;
    for (; count == kLanes && x + kLanes <= width; x += kLanes) {
      Vec block[kLanes];
      for (int r = 0; r < kLanes; ++r) block[r] = load(rows[r] + x);
      transpose(block);
      for (int c = 0; c < kLanes; ++c) store(result[x + c] + top, block[c]);
    }
    for (; x < width; ++x) {
      for (int r = 0; r < count; ++r) result[x][top + r] = rows[r][x];
    }
  }
  return result;
}

}  // namespace

Pyramid build_pyramid(const ImageView& image, Box window, int64_t smallest, int threads) {
  Pyramid pyramid;
  int width = window.width(), height = window.height();
  auto& full = pyramid.levels.emplace_back(make_planes<uint8_t>(width, height));
  auto& opacity = pyramid.opacity;
  if (image.channels % 2 == 0) opacity = Plane<uint8_t>(width, height);
  const auto split = image.sample == Sample::uint8    ? split_row<uint8_t>
                     : image.sample == Sample::uint16 ? split_row<uint16_t>
                                                      : split_row<float>;
  for_rows(width, height, threads, [&](int y) {
    const char* row = image.data + (window.y0 + y) * image.row_stride + window.x0 * image.pixel_stride;
    split(image, row, width, {full[0][y], full[1][y], full[2][y], opacity[y]});
    // Colours hidden under full transparency must not sway the result.
    for (int c = 0; c < 3 && opacity.size(); ++c) {
      const uint8_t* __restrict shown = opacity[y];
      uint8_t* __restrict colour = full[c][y];
      for (int x = 0, end = opacity.width(); x < end; ++x) colour[x] = shown[x] ? colour[x] : 128;
    }
  });
  uint8_t least_opacity = 255;
  for (size_t i = 0; i < opacity.size(); ++i) least_opacity = std::min(least_opacity, opacity.data()[i]);
  if (least_opacity == 255) opacity = {};

  while (int64_t{width} * height >= std::max<int64_t>(smallest, 2)) {
    width = (width + 1) / 2, height = (height + 1) / 2;
    auto half = make_planes<uint8_t>(width, height);
    for_rows(width, height, threads, [&](int y) {
      for (int c = 0; c < 3; ++c) halve_row(pyramid.levels.back()[c], y, half[c][y]);
    });
    pyramid.levels.push_back(std::move(half));
  }
  return pyramid;
}

Plane<float> resample_bytes(const Plane<uint8_t>& source, float extent_x, float extent_y, int width,
                            int height) {
  return filter_and_transpose(filter_and_transpose(source, extent_y, height), extent_x, width);
}

Plane<float> resample(const Plane<float>& source, float extent_x, float extent_y, int width, int height) {
  return filter_and_transpose(filter_and_transpose(source, extent_y, height), extent_x, width);
}

Planes<float> resample_window(const Pyramid& pyramid, int width, int height) {
  size_t level = pyramid.levels.size() - 1;
  while (level > 0 && pyramid.levels[level][0].size() < static_cast<size_t>(width) * height) --level;
  const Plane<uint8_t>& full = pyramid.levels[0][0];
  const float extent_x = std::ldexp(full.width(), -int(level)),
              extent_y = std::ldexp(full.height(), -int(level));
  Planes<float> grid;
  for (int c = 0; c < 3; ++c)
    grid[c] = resample_bytes(pyramid.levels[level][c], extent_x, extent_y, width, height);
  return grid;
}

Planes<float> to_lab(const Planes<float>& rgb) {
  auto lab = make_planes<float>(rgb[0].width(), rgb[0].height());
  const float *red = rgb[0].data(), *green = rgb[1].data(), *blue = rgb[2].data();
  float *lightness = lab[0].data(), *a = lab[1].data(), *b = lab[2].data();
  const size_t count = rgb[0].size();
#pragma GCC ivdep
  for (size_t i = 0; i < count; ++i) {
    const Lab colour = rgb_to_lab(red[i] * (1.f / 255), green[i] * (1.f / 255), blue[i] * (1.f / 255));
    lightness[i] = colour.lightness, a[i] = colour.a, b[i] = colour.b;
  }
  return lab;
}

}  // namespace pgm::PGM_LEVEL
