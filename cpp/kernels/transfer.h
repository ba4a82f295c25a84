#pragma once

#include <functional>

#include "kernels/workspace.h"

namespace pgm {

// Takes host arrays to the current GPU in one copy, and results back in another. Name each array by the
// pointer that a job holds: upload() redirects those pointers, so they must stay in place until then. Null
// pointers stay null.
class Transfer {
 public:
  Transfer();

  Workspace& workspace() { return workspace_; }

  template <class T>
  void in(const T*& array, size_t count) {
    if (array) add(kIn, array, count);
  }
  template <class T>
  void in_out(T*& array, size_t count) {
    if (array) add(kInOut, array, count);
  }
  template <class T>
  void out(T*& array, size_t count) {
    if (array) add(kOut, array, count);
  }
  template <class T>
  void work(T*& array, size_t count) {
    add(kWork, array, count);
  }

  void upload();
  void download();

 private:
  enum Role { kIn, kInOut, kOut, kWork };  // their order in memory, so that each copy is one range

  struct Array {
    Role role;
    void* host;
    size_t offset, bytes;
    std::function<void(void*)> redirect;
  };

  template <class T>
  void add(Role role, T*& array, size_t count) {
    constexpr size_t kAlignment = 16;
    arrays_.push_back({role, const_cast<std::remove_const_t<T>*>(array), bytes_[role], count * sizeof(T),
                       [&array](void* moved) { array = static_cast<T*>(moved); }});
    bytes_[role] += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
  }
  size_t start(int role) const;

  Workspace workspace_;
  std::vector<Array> arrays_;
  size_t bytes_[4] = {};
  char* on_gpu_ = nullptr;
};

}  // namespace pgm
