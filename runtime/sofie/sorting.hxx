// Sorts the positions of a row by its values. Equal values keep their order, and NaN is above every number.
#pragma once

#include "memory.hxx"

namespace sofie_runtime {
namespace {

// The positions from 0 to count, by a merge sort. `room` holds 2 * count.
template <class Precedes>
const size_t* sorted_positions(size_t count, size_t* room, const Precedes& precedes) {
  size_t *order = room, *merged = room + count;
  for (size_t index = 0; index < count; ++index) order[index] = index;
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t start = 0; start < count; start += 2 * run) {
      const size_t middle = smaller(start + run, count), end = smaller(middle + run, count);
      for (size_t left = start, right = middle, next = start; next < end; ++next) {
        const bool from_right = left == middle || (right < end && precedes(order[right], order[left]));
        merged[next] = order[from_right ? right++ : left++];
      }
    }
    std::swap(order, merged);
  }
  return order;
}

template <class T>
bool is_below(T a, T b) {
  return a < b || (a == a && b != b);
}

template <class T>
void top_k(size_t rows, size_t count, size_t k, bool largest, const T* x, std::int64_t* y) {
  const Scratch<1, struct TopK> room({room_for<size_t>(2 * count)});
  for (size_t row = 0; row < rows; ++row, x += count, y += k) {
    const size_t* order = sorted_positions(count, room.template as<size_t>(0), [&](size_t a, size_t b) {
      return largest ? is_below(x[b], x[a]) : is_below(x[a], x[b]);
    });
    for (size_t rank = 0; rank < k; ++rank) y[rank] = static_cast<std::int64_t>(order[rank]);
  }
}

}  // namespace
}  // namespace sofie_runtime
