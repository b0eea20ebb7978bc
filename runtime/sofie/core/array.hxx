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
  Array(Array&& other) noexcept { *this = std::move(other); }
  Array& operator=(Array&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  explicit Array(size_t count) : data_(static_cast<T*>(::operator new(count * sizeof(T), alignment))), size_(count) {}

  operator T*() { return data_.get(); }
  operator const T*() const { return data_.get(); }
  size_t size() const { return size_; }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, alignment); }
  };
  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
};

using Buffer = Array<float>;

}  // namespace
}  // namespace sofie_runtime
