// The KL matrix. A thread takes one column and a few rows, so a warp's stores are contiguous and its loads
// of a row's record are one broadcast.
#include "cuda/launch.cuh"
#include "kernels/workspace.h"

namespace pgm::cuda {
namespace {

constexpr int kThreads = 256;

// In any other dimension than the fixed one, a single entry is work enough for a thread.
template <int kFixed>
constexpr int kRowsPerThread = kFixed ? 16 : 1;

// Loads as 16-byte words, and stays in registers.
template <class T>
struct alignas(16) ColourRecord {
  T values[16];
};

template <class T>
struct TransposedRecord {
  const T* first;
  int64_t stride;

  __device__ T operator[](int k) const { return first[k * stride]; }
};

__device__ int64_t first_index() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ int64_t index_stride() { return int64_t(gridDim.x) * blockDim.x; }

template <class T>
__global__ void transpose_kernel(const T* records, int64_t count, int size, T* transposed) {
  for (int64_t index = first_index(); index < count * size; index += index_stride())
    transposed[index] = records[index % count * size + index / count];
}

template <bool kSymmetric, int kFixed, class T>
__global__ void __launch_bounds__(kThreads) kl_kernel(KlMatrix<kFixed, T> matrix, int64_t items) {
  for (int64_t item = first_index(); item < items; item += index_stride()) {
    const int64_t first = item / matrix.columns * kRowsPerThread<kFixed>, column = item % matrix.columns;
    T* out = matrix.out + first * matrix.columns + column;
    if constexpr (kFixed == 3) {
      const auto* rows = reinterpret_cast<const ColourRecord<T>*>(matrix.a) + first;
      const ColourRecord<T> b = reinterpret_cast<const ColourRecord<T>*>(matrix.b)[column];
      const int count = smaller<int64_t>(kRowsPerThread<kFixed>, matrix.rows - first);
      for (int row = 0; row < count; ++row, out += matrix.columns) {
        const ColourRecord<T> a = rows[row];
        *out = record_kl<kSymmetric>(matrix.layout, a.values, b.values);
      }
    } else {
      *out = record_kl<kSymmetric>(matrix.layout, matrix.a + first * matrix.layout.size(),
                                   TransposedRecord<T>{matrix.b + column, matrix.columns});
    }
  }
}

}  // namespace

template <int kFixed, class T>
void kl_matrix(const KlMatrix<kFixed, T>& given, Stream stream) {
  const Launcher gpu(stream);
  const int threads = gpu.block_threads(kThreads), size = given.layout.size();
  const auto blocks = [&](int64_t items) { return gpu.blocks_for((items + threads - 1) / threads); };
  Workspace workspace({stream});
  KlMatrix<kFixed, T> matrix = given;
  if (!kFixed) {
    T* transposed = workspace.take<T>(given.columns * size);
    gpu.launch(transpose_kernel<T>, blocks(given.columns * size), threads, false, given.b, given.columns,
               size, transposed);
    matrix.b = transposed;
  }
  const int64_t items = (matrix.rows + kRowsPerThread<kFixed> - 1) / kRowsPerThread<kFixed> * matrix.columns;
  const auto kernel = matrix.symmetric ? kl_kernel<true, kFixed, T> : kl_kernel<false, kFixed, T>;
  gpu.launch(kernel, blocks(items), threads, false, matrix, items);
}

#define PGM_INSTANTIATE(kFixed, T) template void kl_matrix(const KlMatrix<kFixed, T>&, Stream);
PGM_EACH_RECORD_TYPE(PGM_INSTANTIATE)

}  // namespace pgm::cuda
