// A value that a loop carries from one step to the next.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

// Two buffers take turns, so a step never overwrites what it reads and nothing is copied between steps.
template <class T>
class State {
 public:
  const T* current;
  T* next;

  State(const T* initial, T* result, T* spare) : current(initial), next(result), result_(result), other_(spare) {}

  void advance() {
    current = next;
    std::swap(next, other_);
  }

  void finish(size_t count) const {
    if (current != result_ && count > 0) std::memcpy(result_, current, count * sizeof(T));
  }

  // For memory on a device.
  template <class Workspace>
  void finish(Workspace& work, size_t count) const {
    if (current != result_) work.copy(result_, current, count);
  }

 private:
  T* result_;
  T* other_;
};

}  // namespace
}  // namespace sofie_runtime
