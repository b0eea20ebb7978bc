// Storage for the tensors of a call, and for those of loading.
#pragma once

#include "sofie/core/thread_memory.hxx"

namespace sofie_runtime {
namespace {

// The tensors that are needed only while the weights are loaded.
class Temporaries {
 public:
  explicit Temporaries(size_t count) : slots_(new Array<char>[count]) {}
  Temporaries(const Temporaries&) = delete;
  ~Temporaries() { delete[] slots_; }

  template <class T>
  [[gnu::noinline]] T* make(size_t slot, size_t count) {
    slots_[slot] = Array<char>(count * sizeof(T));
    return reinterpret_cast<T*>(static_cast<char*>(slots_[slot]));
  }
  [[gnu::noinline]] void free(size_t slot) { slots_[slot] = {}; }

 private:
  Array<char>* slots_;
};

[[gnu::cold, gnu::noinline]] inline void grow(Buffer& memory, size_t count) {
  memory = {};  // First, so that the old and the new are never held together.
  memory = Buffer(count);
}

template <class User>
Buffer& scratch_memory() {
  static char user;
  sofie_workspace* const lent = lent_workspace();
  return (lent ? room_in(*lent, &user) : memory_of_this_thread<User>()).buffer;
}

// Borrows the caller's or this thread's memory for one call, and divides it into slots. It grows to fit the largest
// call so far. Borrowing leaves none behind, so a call that a task scheduler nests inside this one gets its own. A
// kernel that needs scratch memory during a model's call names itself as the user, to have its own.
template <size_t Slots, class User = void>
class Scratch {
 public:
  explicit Scratch(const size_t (&counts)[Slots]) : home_(scratch_memory<User>()), held_(std::move(home_)) {
    constexpr size_t cache_line = 16;
    size_t total = 0;
    for (size_t count : counts) total += round_up(count, cache_line);
    if (held_.size() < total) grow(held_, total);
    float* next = held_;
    for (size_t slot = 0; slot < Slots; ++slot) {
      slots_[slot] = next;
      next += round_up(counts[slot], cache_line);
    }
  }
  ~Scratch() { home_ = std::move(held_); }

  template <class T>
  T* as(size_t slot) const {
    return reinterpret_cast<T*>(slots_[slot]);
  }
  float* operator[](size_t slot) const { return slots_[slot]; }

 private:
  Buffer& home_;
  Buffer held_;
  float* slots_[Slots];
};

// The size of a slot for elements of another type.
template <class T>
constexpr size_t room_for(size_t count) {
  return divide_up(count * sizeof(T), sizeof(float));
}

constexpr size_t largest(std::initializer_list<size_t> counts) {
  size_t result = 0;
  for (size_t count : counts) result = larger(result, count);
  return result;
}

}  // namespace
}  // namespace sofie_runtime
