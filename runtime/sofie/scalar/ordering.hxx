// The order of values: equal ones keep theirs, and NaN is above every number.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

template <class T>
SOFIE_ANYWHERE bool is_below(T a, T b) {
  return a < b || (a == a && b != b);
}

// As in a dictionary.
template <class T>
SOFIE_ANYWHERE bool row_is_below(size_t width, const T* left, const T* right) {
  for (size_t column = 0; column < width; ++column) {
    if (is_below(left[column], right[column])) return true;
    if (is_below(right[column], left[column])) return false;
  }
  return false;
}

// Writes the first k > 0 of the positions below `count`, in order. A heap holds the best so far, the worst at its root.
template <class Precedes>
SOFIE_ANYWHERE void first_by_heap(size_t count, size_t k, std::int64_t* heap, const Precedes& precedes) {
  const auto is_before = [&](std::int64_t a, std::int64_t b) { return a < b ? !precedes(b, a) : precedes(a, b); };
  const auto sink = [&](std::int64_t position, size_t hole, size_t size) {
    for (size_t child; (child = 2 * hole + 1) < size; hole = child) {
      child += child + 1 < size && is_before(heap[child], heap[child + 1]);
      if (is_before(heap[child], position)) break;
      heap[hole] = heap[child];
    }
    heap[hole] = position;
  };
  for (size_t hole = k; hole-- > 0;) sink(static_cast<std::int64_t>(hole), hole, k);
  for (auto position = static_cast<std::int64_t>(k); position < static_cast<std::int64_t>(count); ++position) {
    if (precedes(position, heap[0])) sink(position, 0, k);
  }
  for (size_t size = k; size-- > 1;) {
    const std::int64_t last = heap[size];
    heap[size] = heap[0];
    sink(last, 0, size);
  }
}

}  // namespace
}  // namespace sofie_runtime
