// Checked access to the arrays of one call: NumPy's by the buffer protocol, torch's and CuPy's by DLPack.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <deque>
#include <string>

#include "bindings/bindings.h"
#include "kernels/device.h"

namespace pgm {

// A C-contiguous array. It borrows the Python object, and must be destroyed with the GIL held.
class BorrowedArray {
 public:
  static constexpr int64_t kAny = -1;

  BorrowedArray(py::handle array, const char* name);
  BorrowedArray(const BorrowedArray&) = delete;
  ~BorrowedArray();

  int rank() const { return rank_; }
  int64_t size(int axis) const { return shape_.at(axis); }
  int gpu() const { return gpu_; }  // -1 for host memory

  template <class T>
  bool holds() const {
    return kind_ == kind_of<T>() && item_bytes_ == sizeof(T);
  }

  // Throws unless the type and shape are these, and the memory is writable where T is not const.
  template <class T>
  T* data(std::initializer_list<int64_t> shape) const {
    check(kind_of<T>(), sizeof(T), !std::is_const_v<T>, shape);
    return static_cast<T*>(data_);
  }

 private:
  template <class T>
  static char kind_of() {
    return std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
  }
  void describe_tensor(const DLTensor& tensor);
  void describe_buffer(py::handle array);
  void check(char kind, size_t item_bytes, bool writes, std::initializer_list<int64_t> shape) const;

  const char* name_;
  py::object owner_;
  Py_buffer buffer_{};
  void* data_ = nullptr;
  std::array<int64_t, 4> shape_{};
  size_t item_bytes_ = 0;
  int rank_ = 0;
  int gpu_ = -1;
  char kind_ = '?';
  bool contiguous_ = true;
  bool read_only_ = false;
};

// Holds a call's arrays, and checks that all lie on one device: a GPU if and only if there is a stream.
class Call {
 public:
  explicit Call(std::optional<uintptr_t> stream = {}, int threads = 1);

  const BorrowedArray& open(py::handle array, const char* name);

  template <class T>
  T* data(py::handle array, const char* name, std::initializer_list<int64_t> shape) {
    return open(array, name).data<T>(shape);
  }

  const Target& target() const { return target_; }

 private:
  std::deque<BorrowedArray> arrays_;
  Target target_;
};

// Throws std::invalid_argument if there are more than `limit` of something.
void check_limit(int64_t count, int64_t limit, const char* what);

}  // namespace pgm
