#include "kernels/cpu_team.h"
#include "kernels/gaussian_kl_jobs.h"
#include "kernels/kl_product.h"
#include "kernels/lanes.h"

namespace pgm::PGM_LEVEL {
namespace {

constexpr int64_t kTaskRows = 60, kStripBytes = 16 << 10, kParallelTerms = 1 << 19;
constexpr int64_t kWorthFactoring = 100;  // Gaussians in each set

// A vector for each of N output rows, so that their sums overlap in the pipeline and share b's loads.
template <class T, int N>
struct Stack {
  VecOf<T> row[N];

  template <class Make>
  [[gnu::always_inline]] static Stack of(const Make& make) {
    Stack stack;
#pragma GCC unroll 4
    for (int r = 0; r < N; ++r) stack.row[r] = make(r);
    return stack;
  }

  friend Stack operator+(Stack a, Stack b) {
    return of([&](int r) { return a.row[r] + b.row[r]; });
  }
  friend Stack operator-(Stack a, Stack b) {
    return of([&](int r) { return a.row[r] - b.row[r]; });
  }
  friend Stack operator*(Stack a, Stack b) {
    return of([&](int r) { return a.row[r] * b.row[r]; });
  }
  friend Stack operator-(Stack a) {
    return of([&](int r) { return -a.row[r]; });
  }
  friend Stack smaller(Stack a, Stack b) {
    return of([&](int r) { return pgm::smaller(a.row[r], b.row[r]); });
  }
  friend Stack positive_part(Stack a) {
    return of([&](int r) { return pgm::positive_part(a.row[r]); });
  }
  void operator+=(Stack other) { *this = *this + other; }
};

// N consecutive records, each spread over all lanes.
template <class T, int N>
struct RowRecords {
  const T* first;
  int size;

  Stack<T, N> operator[](int k) const {
    return Stack<T, N>::of([&](int r) { return first[r * size + k] - VecOf<T>{}; });
  }
};

// A record in each lane.
template <class T, int N>
struct ColumnRecords {
  const VecOf<T>* tile;

  Stack<T, N> operator[](int k) const {
    return Stack<T, N>::of([&](int) { return tile[k]; });
  }
};

template <bool kSymmetric, int N, int kFixed, class T>
[[gnu::flatten]] void fill_rows(KlMatrix<kFixed, T> matrix, const VecOf<T>* tiles, int64_t begin, int64_t end,
                                int64_t first_column, int64_t columns) {
  const int size = matrix.layout.size();
  for (int64_t row = begin; row < end; row += N) {
    T* out = matrix.out + row * matrix.columns + first_column;
    const RowRecords<T, N> a{matrix.a + row * size, size};
    for_lanes<T>(columns, [&](int64_t column, auto count) {
      const ColumnRecords<T, N> b{tiles + uint64_t(column) / kLanesOf<T> * size};
      const Stack<T, N> kl = record_kl<kSymmetric>(matrix.layout, a, b);
#pragma GCC unroll 4
      for (int r = 0; r < N; ++r) store_first(out + r * matrix.columns + column, kl.row[r], count);
    });
  }
}

// Works through b in strips that stay in the first-level cache.
template <bool kSymmetric, int kFixed, class T>
void fill_task(const KlMatrix<kFixed, T>& matrix, const VecOf<T>* tiles, int64_t begin, int64_t end) {
  // Both directions of four rows fit only in AVX-512's 32 registers.
  constexpr int kRows = kSymmetric && (kFixed || kLanes < 16) ? 2 : kFixed ? 3 : 4;
  const int64_t size = matrix.layout.size(), middle = end - (end - begin) % kRows;
  const int64_t strip = std::max<int64_t>(kStripBytes / (size * sizeof(Vec)), 1) * kLanesOf<T>;
  for (int64_t column = 0; column < matrix.columns; column += strip) {
    const VecOf<T>* first = tiles + column / kLanesOf<T> * size;
    const int64_t columns = std::min(strip, matrix.columns - column);
    fill_rows<kSymmetric, kRows>(matrix, first, begin, middle, column, columns);
    fill_rows<kSymmetric, 1>(matrix, first, middle, end, column, columns);
  }
}

// Takes each block from the product if that is accurate there. `begin` is a multiple of a block's height.
template <bool kSymmetric, class T>
void fill_task(const KlMatrix<0, T>& matrix, const VecOf<T>* tiles, int64_t begin, int64_t end,
               const KlProduct<T>& product) {
  constexpr int kRows = KlProduct<T>::kRows, kColumns = KlProduct<T>::kColumns;
  static_assert(kTaskRows % kRows == 0);
  const int64_t middle = end - (end - begin) % kRows;
  for (int64_t column = 0; column < matrix.columns; column += kColumns) {
    const VecOf<T>* first = tiles + column / kLanesOf<T> * matrix.layout.size();
    const int64_t columns = std::min<int64_t>(kColumns, matrix.columns - column);
    for (int64_t row = begin; row < middle; row += kRows) {
      if (columns < kColumns || !product.fill_block(row, column))
        fill_rows<kSymmetric, kSymmetric ? 2 : 3>(matrix, first, row, row + kRows, column, columns);
    }
    fill_rows<kSymmetric, 1>(matrix, first, middle, end, column, columns);
  }
}

// The same value of a few Gaussians, one in each lane.
template <class T>
struct AcrossGaussians {
  const T* of[kLanesOf<double>];

  DoubleVec operator[](int k) const {
    return from_lanes<DoubleVec>([&](int lane) { return double{of[lane][k]}; });
  }
};

}  // namespace

template <int kFixed, class T>
static uint32_t prepare_all(CpuTeam& team, PrepareJob<kFixed, T> job) {
  constexpr int kWidth = kLanesOf<double>;
  // Spare lanes would multiply the memory that a few huge Gaussians need.
  if (!kFixed && job.count < kWidth) return pgm::prepare_all(team, job);
  return team.max((job.count + kWidth - 1) / kWidth, [=](int group) {
    int64_t index[kWidth];  // spare lanes repeat the last Gaussian
    AcrossGaussians<T> means, covariances;
    for (int lane = 0; lane < kWidth; ++lane) {
      index[lane] = std::min(group * kWidth + lane, job.count - 1);
      means.of[lane] = job.means + index[lane] * job.mean_stride;
      covariances.of[lane] = job.covariances + index[lane] * job.covariance_stride;
    }
    const auto prepare = [&](DoubleVec* work, DoubleVec* record) {
      const DoubleVec faults =
          prepare_gaussian<T>(job.layout, means, covariances, work, record, [](DoubleVec x) {
            for (int lane = 0; lane < kLanesOf<double>; ++lane) x[lane] = std::log(x[lane]);
            return x;
          });
      uint32_t key = 0;
      for (int lane = 0; lane < kWidth; ++lane) {
        T* out = job.records + index[lane] * job.layout.size();
        for (int k = 0; k < job.layout.size(); ++k) out[k] = record[k][lane];
        key = std::max(key, job.fault_key(index[lane], faults[lane]));
      }
      return key;
    };
    if constexpr (kFixed == 3) {
      DoubleVec work[9], record[16];
      return prepare(work, record);
    }
    Scratch scratch;
    return prepare(scratch.take<DoubleVec>(job.layout.precision()),
                   scratch.take<DoubleVec>(job.layout.size()));
  });
}

template <int kFixed, class T>
void kl_matrix(const KlMatrix<kFixed, T>& matrix, int threads) {
  if constexpr (!kFixed) {
    // Short loops are slow unless unrolled. A record is the same whether or not its dimension is fixed.
    const auto unrolled = [&]<int kKnown>(RecordLayout<kKnown> layout) {
      kl_matrix(KlMatrix<kKnown, T>{layout, matrix.rows, matrix.columns, matrix.a, matrix.b, matrix.symmetric,
                                    matrix.out},
                threads);
    };
    if (matrix.layout.dimension() == 1) return unrolled(RecordLayout<1>{});
    if (matrix.layout.dimension() == 2) return unrolled(RecordLayout<2>{});
    if (matrix.layout.dimension() == 4) return unrolled(RecordLayout<4>{});
  }
  constexpr int kWidth = kLanesOf<T>;
  const int64_t size = matrix.layout.size(), padded = (matrix.columns + kWidth - 1) / kWidth * kWidth;
  Scratch scratch;
  VecOf<T>* tiles = scratch.take<VecOf<T>>(padded / kWidth * size);
  for (int64_t column = 0; column < padded; ++column) {
    const T* record = matrix.b + std::min(column, matrix.columns - 1) * size;
    T* lane = reinterpret_cast<T*>(tiles + column / kWidth * size) + column % kWidth;
    for (int k = 0; k < size; ++k) lane[k * kWidth] = record[k];
  }
  prefer_huge_pages(matrix.out, matrix.rows * matrix.columns * sizeof(T));
  if (matrix.rows * padded < kParallelTerms / size) threads = 1;
  const auto fill = [&](const auto&... product) {
    parallel_for((matrix.rows + kTaskRows - 1) / kTaskRows, threads, [&](int64_t task) {
      const int64_t begin = task * kTaskRows, end = std::min(begin + kTaskRows, matrix.rows);
      matrix.symmetric ? fill_task<true>(matrix, tiles, begin, end, product...)
                       : fill_task<false>(matrix, tiles, begin, end, product...);
    });
  };
  if constexpr (!kFixed) {
    if (std::min(matrix.rows, matrix.columns) >= kWorthFactoring) return fill(KlProduct<T>(matrix, scratch));
  }
  fill();
}

#define PGM_INSTANTIATE(kFixed, T)    \
  PGM_CPU_JOB(PrepareJob<kFixed, T>); \
  template void kl_matrix(const KlMatrix<kFixed, T>&, int);
PGM_EACH_RECORD_TYPE(PGM_INSTANTIATE)
#undef PGM_INSTANTIATE

}  // namespace pgm::PGM_LEVEL
