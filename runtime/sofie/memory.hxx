// Aligned storage for weights and for the tensors of a call.
#pragma once

#include "vec.hxx"

namespace sofie_runtime {
namespace {

// Uninitialised floats that start on a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t count) : data_(static_cast<float*>(::operator new(count * sizeof(float), alignment))) {}

  operator float*() { return data_.get(); }
  operator const float*() const { return data_.get(); }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Free {
    void operator()(float* data) const { ::operator delete(data, alignment); }
  };
  std::unique_ptr<float, Free> data_;
};

struct ThreadMemory {
  Buffer buffer;
  size_t capacity = 0;
};

inline ThreadMemory& memory_of_this_thread() {
  thread_local ThreadMemory memory;
  return memory;
}

// Borrows this thread's memory for one call, and divides it into slots. It grows to fit the largest call so far.
// Borrowing leaves none behind, so a call that a task scheduler nests inside this one gets its own.
template <size_t Slots>
class Scratch {
 public:
  explicit Scratch(const size_t (&counts)[Slots]) : home_(memory_of_this_thread()), held_(std::exchange(home_, {})) {
    constexpr size_t cache_line = 16;
    size_t total = 0;
    for (size_t count : counts) total += round_up(count, cache_line);
    if (held_.capacity < total) {
      held_ = {};
      held_ = {Buffer(total), total};
    }
    float* next = held_.buffer;
    for (size_t slot = 0; slot < Slots; ++slot) {
      slots_[slot] = next;
      next += round_up(counts[slot], cache_line);
    }
  }
  ~Scratch() { home_ = std::move(held_); }

  float* operator[](size_t slot) const { return slots_[slot]; }

 private:
  ThreadMemory& home_;
  ThreadMemory held_;
  float* slots_[Slots];
};

constexpr size_t largest(std::initializer_list<size_t> counts) {
  size_t result = 0;
  for (size_t count : counts) result = larger(result, count);
  return result;
}

}  // namespace
}  // namespace sofie_runtime
