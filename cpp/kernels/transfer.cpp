#include "kernels/transfer.h"

#include <cstring>
#include <numeric>

#include "kernels/cuda.h"

namespace pgm {
namespace {

Target current_gpu() {
  require_device(Device::cuda);
  if constexpr (kHasCuda) return {cuda::thread_stream()};
  return {};
}

}  // namespace

Transfer::Transfer() : workspace_(current_gpu()) {}

size_t Transfer::start(int role) const { return std::accumulate(bytes_, bytes_ + role, size_t(0)); }

void Transfer::upload() {
  on_gpu_ = workspace_.take<char>(start(kWork + 1));
  Scratch scratch;
  char* packed = scratch.take<char>(start(kOut));
  for (const Array& array : arrays_) {
    const size_t offset = start(array.role) + array.offset;
    if (array.role <= kInOut) std::memcpy(packed + offset, array.host, array.bytes);
    array.redirect(on_gpu_ + offset);
  }
  workspace_.upload(on_gpu_, packed, start(kOut));
}

void Transfer::download() {
  const size_t first = start(kInOut), bytes = start(kWork) - first;
  Scratch scratch;
  char* packed = scratch.take<char>(bytes);
  workspace_.download(packed, on_gpu_ + first, bytes);
  for (const Array& array : arrays_)
    if (array.role == kInOut || array.role == kOut)
      std::memcpy(array.host, packed + (start(array.role) + array.offset - first), array.bytes);
}

}  // namespace pgm
