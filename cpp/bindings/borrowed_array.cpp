#include "bindings/borrowed_array.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace pgm {
namespace {

// The start of what a DLPack capsule named "dltensor" points to.
struct DlTensor {
  void* data;
  int32_t device_type, device_id, rank;
  uint8_t type_code, type_bits;
  uint16_t type_lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

enum DlDevice { kDlCpu = 1, kDlCuda = 2, kDlPinned = 3, kDlManaged = 13 };

#ifdef PGM_EMULATED_CUDA
constexpr bool kGpuReadsHostMemory = true;
#else
constexpr bool kGpuReadsHostMemory = false;
#endif

char kind_of_format(const char* format) {
  if (std::strlen(format) != 1) return '?';
  return std::strchr("fd", *format) ? 'f' : std::strchr("bhilq", *format) ? 'i' : *format == 'B' ? 'u' : '?';
}

std::string describe(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape)
    text += (text.empty() ? "" : ", ") + (size == BorrowedArray::kAny ? "any" : std::to_string(size));
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace

BorrowedArray::BorrowedArray(py::handle array, const char* name)
    : name_(name), owner_(py::reinterpret_borrow<py::object>(array)) {
  if (PyCapsule_IsValid(array.ptr(), "dltensor")) {
    // The capsule is not consumed, so it keeps the memory alive and releases it itself.
    const auto& tensor = *static_cast<const DlTensor*>(PyCapsule_GetPointer(array.ptr(), "dltensor"));
    if (tensor.device_type == kDlCuda || tensor.device_type == kDlManaged) {
      gpu_ = tensor.device_id;
    } else if (tensor.device_type != kDlCpu && tensor.device_type != kDlPinned) {
      throw py::value_error(std::string(name) + " must be on the CPU or a CUDA device");
    }
    data_ = tensor.data ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
    rank_ = tensor.rank;
    item_bytes_ = tensor.type_bits / 8;
    if (tensor.type_code < 3 && tensor.type_lanes == 1) kind_ = "iuf"[tensor.type_code];
    std::copy_n(tensor.shape, std::min<int>(rank_, shape_.size()), shape_.begin());
    int64_t items = 1;
    for (int axis = rank_ - 1; axis >= 0; items *= tensor.shape[axis--])
      contiguous_ &= !tensor.strides || tensor.shape[axis] == 1 || tensor.strides[axis] == items;
    contiguous_ = items == 0 || (contiguous_ && data_);
  } else {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS_RO)) throw py::error_already_set();
    data_ = buffer_.buf;
    rank_ = buffer_.ndim;
    item_bytes_ = buffer_.itemsize;
    kind_ = kind_of_format(buffer_.format);
    std::copy_n(buffer_.shape, std::min<int>(rank_, shape_.size()), shape_.begin());
    contiguous_ = PyBuffer_IsContiguous(&buffer_, 'C');
  }
}

BorrowedArray::~BorrowedArray() { PyBuffer_Release(&buffer_); }

void BorrowedArray::check(char kind, size_t item_bytes, bool writes,
                          std::initializer_list<int64_t> shape) const {
  const auto must = [&](const std::string& text) { return std::string(name_) + " must " + text; };
  const auto fits = [](int64_t wanted, int64_t size) { return wanted == kAny || wanted == size; };
  if (rank_ != int(shape.size()) || !std::equal(shape.begin(), shape.end(), shape_.begin(), fits)) {
    const std::string got = rank_ > int(shape_.size()) ? std::to_string(rank_) + " dimensions"
                                                       : describe({shape_.data(), size_t(rank_)});
    throw py::value_error(must("have shape " + describe(shape) + ", got " + got));
  }
  if (kind != kind_ || item_bytes != item_bytes_) {
    const std::string family = kind == 'f' ? "float" : kind == 'i' ? "int" : "uint";
    throw py::type_error(must("have dtype " + family + std::to_string(8 * item_bytes)));
  }
  if (!contiguous_ || reinterpret_cast<uintptr_t>(data_) % item_bytes)
    throw py::value_error(must("be contiguous and aligned"));
  if (writes && buffer_.readonly) throw py::value_error(must("be writable"));
}

Call::Call(std::optional<uintptr_t> stream, int threads) : target_{{}, threads} {
  if (!stream) return;
  require_device(Device::cuda);
  target_.stream = Stream{0, reinterpret_cast<void*>(*stream)};
}

const BorrowedArray& Call::open(py::handle array, const char* name) {
  const BorrowedArray& tensor = arrays_.emplace_back(array, name);
  const bool misplaced = target_.stream ? tensor.gpu() < 0 && !kGpuReadsHostMemory : tensor.gpu() >= 0;
  if (misplaced || tensor.gpu() != arrays_.front().gpu())
    throw py::value_error(std::string("mixed devices: ") + name + " is not on the device of this call");
  if (tensor.gpu() >= 0) target_.stream->device = tensor.gpu();
  return tensor;
}

void check_limit(int64_t count, int64_t limit, const char* what) {
  if (count > limit)
    throw std::invalid_argument(std::string(what) + " must be at most " + std::to_string(limit) + ", got " +
                                std::to_string(count));
}

}  // namespace pgm
