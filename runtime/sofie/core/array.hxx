// Aligned storage.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

// Uninitialised elements that start on a cache line.
template <class T>
class Array {
 public:
  Array() = default;
  [[gnu::noinline]] explicit Array(size_t count)
      : data_(static_cast<T*>(::operator new(count * sizeof(T), alignment))), size_(count) {}
  Array(Array&& other) noexcept : data_(other.data_), size_(other.size_) { other.data_ = nullptr, other.size_ = 0; }
  // The other is left with the old elements, and frees them.
  Array& operator=(Array&& other) noexcept {
    T* const data = data_;
    const size_t size = size_;
    data_ = other.data_, size_ = other.size_;
    other.data_ = data, other.size_ = size;
    return *this;
  }
  ~Array() {
    if (data_) ::operator delete(data_, alignment);
  }

  operator T*() { return data_; }
  operator const T*() const { return data_; }
  size_t size() const { return size_; }

 private:
  static constexpr std::align_val_t alignment{64};
  T* data_ = nullptr;
  size_t size_ = 0;
};

template <class T>
Array<T> zeros(size_t count) {
  Array<T> result(count);
  std::memset(result, 0, count * sizeof(T));
  return result;
}

using Buffer = Array<float>;

}  // namespace
}  // namespace sofie_runtime
