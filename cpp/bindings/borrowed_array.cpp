#include "bindings/borrowed_array.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace pgm {
namespace {

#ifdef PGM_EMULATED_CUDA
constexpr bool kGpuReadsHostMemory = true;
#else
constexpr bool kGpuReadsHostMemory = false;
#endif

// Null unless the object is a capsule of that name.
template <class T>
const T* capsule_pointer(py::handle object, const char* name) {
  if (!PyCapsule_IsValid(object.ptr(), name)) return nullptr;
  return static_cast<const T*>(PyCapsule_GetPointer(object.ptr(), name));
}

char kind_of_dtype(DLDataType dtype) {
  if (dtype.lanes != 1) return '?';
  return dtype.code == kDLFloat ? 'f' : dtype.code == kDLInt ? 'i' : dtype.code == kDLUInt ? 'u' : '?';
}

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
  // A capsule is not consumed, so it keeps the memory alive and releases it itself.
  if (const auto* managed = capsule_pointer<DLManagedTensorVersioned>(array, "dltensor_versioned")) {
    if (managed->version.major != DLPACK_MAJOR_VERSION)
      throw py::buffer_error(std::string(name) + " has the unknown DLPack version " +
                             std::to_string(managed->version.major));
    read_only_ = managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
    describe_tensor(managed->dl_tensor);
  } else if (const auto* unversioned = capsule_pointer<DLManagedTensor>(array, "dltensor")) {
    describe_tensor(unversioned->dl_tensor);
  } else {
    describe_buffer(array);
  }
}

void BorrowedArray::describe_tensor(const DLTensor& tensor) {
  const DLDeviceType device = tensor.device.device_type;
  if (device == kDLCUDA || device == kDLCUDAManaged) {
    gpu_ = tensor.device.device_id;
  } else if (device != kDLCPU && device != kDLCUDAHost) {
    throw py::value_error(std::string(name_) + " must be on the CPU or a CUDA device");
  }
  data_ = tensor.data ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  rank_ = tensor.ndim;
  item_bytes_ = tensor.dtype.bits / 8;
  kind_ = kind_of_dtype(tensor.dtype);
  std::copy_n(tensor.shape, std::min<int>(rank_, shape_.size()), shape_.begin());
  int64_t items = 1;
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    contiguous_ &= !tensor.strides || tensor.shape[axis] == 1 || tensor.strides[axis] == items;
    items *= tensor.shape[axis];
  }
  contiguous_ = items == 0 || (contiguous_ && data_);
}

void BorrowedArray::describe_buffer(py::handle array) {
  if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS_RO)) throw py::error_already_set();
  data_ = buffer_.buf;
  rank_ = buffer_.ndim;
  item_bytes_ = buffer_.itemsize;
  kind_ = kind_of_format(buffer_.format);
  std::copy_n(buffer_.shape, std::min<int>(rank_, shape_.size()), shape_.begin());
  contiguous_ = PyBuffer_IsContiguous(&buffer_, 'C');
  read_only_ = buffer_.readonly;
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
  if (writes && read_only_) throw py::value_error(must("be writable"));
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
