// The fused operator. Blocks stride over tiles, each within one image. No float is added atomically, so the
// gradients are the same on every run.
#include "cuda/launch.cuh"
#include "kernels/workspace.h"

namespace pgm::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kPerThread = 4;  // independent loads in flight

// Every thread of the block must call this; thread 0 gets the result.
template <class T>
__device__ T block_sum(T value) {
  __shared__ T of_warp[32];
  value = warp_reduce(value, [](T a, T b) { return a + b; });
  if (threadIdx.x % warpSize == 0) of_warp[threadIdx.x / warpSize] = value;
  __syncthreads();
  if (threadIdx.x == 0)
    for (unsigned warp = 1; warp < blockDim.x / warpSize; ++warp) value += of_warp[warp];
  __syncthreads();
  return value;
}

template <class T>
__device__ T resized_logit(const T* logits, int width, Tap<T> row, Tap<T> column) {
  const T *low = logits + row.low * width, *high = logits + row.high * width;
  return row.mix(column.mix(low[column.low], low[column.high]),
                 column.mix(high[column.low], high[column.high]));
}

template <bool kResizes, class T>
__global__ void __launch_bounds__(kThreads) fuse_kernel(FuseInput<T> input, int64_t tiles_per_image, T* out) {
  const int64_t pixels = input.pixels_out();
  for (int64_t tile = blockIdx.x; tile < input.batch * tiles_per_image; tile += gridDim.x) {
    const int64_t image = tile / tiles_per_image;
    const int64_t first = tile % tiles_per_image * kPerThread * blockDim.x + threadIdx.x;
    const T* logits = input.seg_logits + image * input.pixels_in();
    T values[kPerThread];
    for (int k = 0; k < kPerThread; ++k) {
      const int64_t pixel = smaller<int64_t>(first + k * blockDim.x, pixels - 1);
      if constexpr (kResizes) {
        const int y = int(pixel) / input.columns.out, x = int(pixel) % input.columns.out;
        values[k] = resized_logit(logits, input.columns.in, input.rows.template tap<T>(y),
                                  input.columns.template tap<T>(x));
      } else {
        values[k] = logits[pixel];
      }
    }
    const T probability = presence(input.class_logits + 2 * image);
    for (int k = 0; k < kPerThread; ++k) {
      const int64_t pixel = first + k * blockDim.x;
      if (pixel < pixels) out[image * pixels + pixel] = logistic(values[k]) * probability;
    }
  }
}

// Gathers from the output pixels that an input pixel takes part in. An output pixel's weights sum to one, so
// over all input pixels `sum` grows by the image's sum of upstream * sigmoid.
template <class T>
__device__ T gathered_gradient(const FuseInput<T>& input, const T* logits, const T* upstream, T probability,
                               int pixel, T& sum) {
  const int row = pixel / input.columns.in, column = pixel % input.columns.in;
  const int left = input.columns.first_reaching(column - 1), right = input.columns.first_reaching(column + 1);
  T gradient = 0;
  for (int y = input.rows.first_reaching(row - 1), end = input.rows.first_reaching(row + 1); y < end; ++y) {
    const Tap<T> down = input.rows.template tap<T>(y);
    for (int x = left; x < right; ++x) {
      const Tap<T> across = input.columns.template tap<T>(x);
      const T weight = down.weight_of(row) * across.weight_of(column) * upstream[y * input.columns.out + x];
      const T sigmoid = logistic(resized_logit(logits, input.columns.in, down, across));
      gradient += logit_gradient(weight, sigmoid, probability), sum += weight * sigmoid;
    }
  }
  return gradient;
}

// Tiles cover the input. With a resize a thread has one pixel, as each then takes a loop.
template <bool kResizes, class T>
__global__ void __launch_bounds__(kThreads)
    seg_gradient_kernel(FuseInput<T> input, FuseGradients<T> gradients, int64_t tiles_per_image,
                        T* tile_sums) {
  constexpr int kCount = kResizes ? 1 : kPerThread;
  const int64_t pixels = input.pixels_in();
  for (int64_t tile = blockIdx.x; tile < input.batch * tiles_per_image; tile += gridDim.x) {
    const int64_t image = tile / tiles_per_image,
                  first = tile % tiles_per_image * kCount * blockDim.x + threadIdx.x;
    const T *logits = input.seg_logits + image * pixels,
            *upstream = gradients.upstream + image * input.pixels_out();
    const T probability = presence(input.class_logits + 2 * image);
    T* out = gradients.seg_logits + image * pixels;
    T sum = 0;
    if constexpr (kResizes) {
      if (first < pixels)
        out[first] = gathered_gradient(input, logits, upstream, probability, int(first), sum);
    } else {
      T values[kCount], weights[kCount];
      for (int k = 0; k < kCount; ++k) {
        const int64_t pixel = smaller<int64_t>(first + k * blockDim.x, pixels - 1);
        values[k] = logits[pixel], weights[k] = upstream[pixel];
      }
      for (int k = 0; k < kCount; ++k) {
        const int64_t pixel = first + k * blockDim.x;
        const T sigmoid = logistic(values[k]);
        if (pixel < pixels)
          out[pixel] = logit_gradient(weights[k], sigmoid, probability), sum += weights[k] * sigmoid;
      }
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) tile_sums[tile] = sum;
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    class_gradient_kernel(FuseInput<T> input, int64_t tiles_per_image, const T* tile_sums, T* gradient) {
  for (int64_t image = blockIdx.x; image < input.batch; image += gridDim.x) {
    T sum = 0;
    for (int64_t tile = threadIdx.x; tile < tiles_per_image; tile += blockDim.x)
      sum += tile_sums[image * tiles_per_image + tile];
    sum = block_sum(sum);
    if (threadIdx.x == 0) class_gradient(input.class_logits + 2 * image, sum, gradient + 2 * image);
  }
}

}  // namespace

template <class T>
void fuse(const FuseInput<T>& input, T* out, Stream stream) {
  const Launcher gpu(stream);
  const int threads = gpu.block_threads(kThreads);
  const int64_t tiles = (input.pixels_out() - 1) / (kPerThread * threads) + 1;
  const auto kernel = input.resizes() ? fuse_kernel<true, T> : fuse_kernel<false, T>;
  gpu.launch(kernel, gpu.blocks_for(input.batch * tiles), threads, false, input, tiles, out);
}

template <class T>
void fuse_backward(const FuseInput<T>& input, const FuseGradients<T>& gradients, Stream stream) {
  const Launcher gpu(stream);
  const int threads = gpu.block_threads(kThreads);
  const int64_t tiles = (input.pixels_in() - 1) / ((input.resizes() ? 1 : kPerThread) * threads) + 1;
  Workspace workspace({stream});
  T* sums = workspace.take<T>(input.batch * tiles);
  const auto kernel = input.resizes() ? seg_gradient_kernel<true, T> : seg_gradient_kernel<false, T>;
  gpu.launch(kernel, gpu.blocks_for(input.batch * tiles), threads, false, input, gradients, tiles, sums);
  gpu.launch(class_gradient_kernel<T>, gpu.blocks_for(input.batch), threads, false, input, tiles, sums,
             gradients.class_logits);
}

template void fuse(const FuseInput<float>&, float*, Stream);
template void fuse(const FuseInput<double>&, double*, Stream);
template void fuse_backward(const FuseInput<float>&, const FuseGradients<float>&, Stream);
template void fuse_backward(const FuseInput<double>&, const FuseGradients<double>&, Stream);

}  // namespace pgm::cuda
