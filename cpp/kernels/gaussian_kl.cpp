#include "kernels/gaussian_kl.h"

#include <stdexcept>

#include "kernels/gaussian_kl_jobs.h"
#include "kernels/run.h"

namespace pgm {
namespace {

void report(Fault fault, const char* suffix) {
  if (!fault.code) return;
  const std::string item = std::string(suffix) + "[" + std::to_string(fault.index) + "]";
  switch (fault.code) {
    case kMeanNotFinite:
      throw std::invalid_argument("means" + item + " is not finite");
    case kNotSymmetric:
      throw std::invalid_argument("covs" + item + " is not symmetric");
    default:
      throw std::invalid_argument("covs" + item +
                                  " is not positive definite; if it is finite but singular, add a small "
                                  "constant to its diagonal");
  }
}

template <int kFixed, class T>
void kl_matrix(const KlMatrix<kFixed, T>& matrix, const Target& target) {
  if (!matrix.rows || !matrix.columns) return;
  if (!target.stream) return PGM_DISPATCH(kl_matrix<kFixed, T>)(matrix, target.threads);
  if constexpr (kHasCuda) cuda::kl_matrix(matrix, *target.stream);
}

}  // namespace

void prepare_gaussians(std::span<const Gaussian> gaussians, PreparedGaussian* prepared) {
  if (gaussians.empty()) return;
  constexpr int kStride = sizeof(Gaussian) / sizeof(float);
  const auto* means = reinterpret_cast<const float*>(gaussians.data());
  Fault fault;
  run(PrepareJob<3, float>{{},
                           int32_t(gaussians.size()),
                           means,
                           means + 3,
                           kStride,
                           kStride,
                           reinterpret_cast<float*>(prepared),
                           nullptr,
                           &fault},
      {});
  report(fault, "");
}

template <class T>
const T* prepare_gaussians(const GaussianArrays<T>& gaussians, Workspace& workspace) {
  return with_layout(gaussians.dimension, [&]<int kFixed>(RecordLayout<kFixed> layout) {
    const size_t count = gaussians.count;
    const int64_t d = gaussians.dimension;
    const PrepareJob<kFixed, T> job{layout,
                                    gaussians.count,
                                    gaussians.means,
                                    gaussians.covariances,
                                    d,
                                    d * d,
                                    workspace.take<T>(count * layout.size()),
                                    kFixed ? nullptr : workspace.take<double>(count * layout.precision()),
                                    workspace.take<Fault>(1)};
    run(job, workspace.target());
    if (!workspace.recording()) report(workspace.read(job.fault), gaussians.suffix);
    return job.records;
  });
}

void gaussian_kl(std::span<const PreparedGaussian> a, std::span<const PreparedGaussian> b, float* out,
                 Device device, int threads) {
  KlMatrix<3, float> matrix{{},
                            int64_t(a.size()),
                            int64_t(b.size()),
                            reinterpret_cast<const float*>(a.data()),
                            reinterpret_cast<const float*>(b.data()),
                            false,
                            out};
  if (device == Device::cpu) return kl_matrix(matrix, {{}, threads});
  Transfer transfer;
  transfer.in(matrix.a, a.size() * matrix.layout.size());
  transfer.in(matrix.b, b.size() * matrix.layout.size());
  transfer.out(matrix.out, a.size() * b.size());
  transfer.upload();
  kl_matrix(matrix, transfer.workspace().target());
  transfer.download();
}

template <class T>
void gaussian_kl(const GaussianArrays<T>& a, const GaussianArrays<T>& b, bool symmetric, T* out,
                 const Target& target) {
  Workspace workspace(target);
  const T* rows = prepare_gaussians(a, workspace);
  const T* columns = prepare_gaussians(b, workspace);
  with_layout(a.dimension, [&]<int kFixed>(RecordLayout<kFixed> layout) {
    kl_matrix(KlMatrix<kFixed, T>{layout, a.count, b.count, rows, columns, symmetric, out}, target);
  });
}

void pair_kl(const PreparedGaussian* gaussians, std::span<const IndexPair> pairs, float* out) {
  const auto* records = reinterpret_cast<const float*>(gaussians);
  for (const auto [first, second] : pairs) *out++ = pair_kl(RecordLayout<3>{}, records, first, second);
}

template const float* prepare_gaussians(const GaussianArrays<float>&, Workspace&);
template const double* prepare_gaussians(const GaussianArrays<double>&, Workspace&);
template void gaussian_kl(const GaussianArrays<float>&, const GaussianArrays<float>&, bool, float*,
                          const Target&);
template void gaussian_kl(const GaussianArrays<double>&, const GaussianArrays<double>&, bool, double*,
                          const Target&);

}  // namespace pgm
