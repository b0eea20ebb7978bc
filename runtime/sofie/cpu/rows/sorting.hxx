// Orders positions by the values at them, on the CPU.
#pragma once

#include "sofie/cpu/kernel_helpers.hxx"
#include "sofie/scalar/ordering.hxx"

namespace sofie_runtime {
namespace {

// For each key in some vectors from `own` on, how many of the `count` keys are below it.
template <size_t Width, size_t Vectors>
SOFIE_INLINE inline void count_lower(size_t count, const float* keys, const float* own, std::uint32_t* ranks) {
  Floats<Width> held[Vectors];
  Bits<Width> lower[Vectors];
  SOFIE_UNROLL
  for (size_t v = 0; v < Vectors; ++v) {
    held[v] = Floats<Width>::load(own + v * Width);
    lower[v] = Bits<Width>(0u);
  }
  for (size_t rival = 0; rival < count; ++rival) {
    const Floats<Width> key(keys[rival]);
    SOFIE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) lower[v] = lower[v] - less(key, held[v]);  // True is -1.
  }
  SOFIE_UNROLL
  for (size_t v = 0; v < Vectors; ++v) lower[v].store(ranks + v * Width);
}

constexpr size_t longest_counted_row = 256;

// A value's rank is the number of values that beat it. Counting takes quadratic time, but no branch depends on data.
// Gives false, and writes nothing, for a row with a NaN.
template <class Isa>
SOFIE_INLINE inline bool first_by_counting(size_t count, size_t k, bool descending, const float* x, std::int64_t* y) {
  constexpr size_t width = Isa::width;
  using V = Floats<width>;
  alignas(V) float keys[longest_counted_row];
  alignas(V) std::uint32_t ranks[longest_counted_row], ties[longest_counted_row];
  std::int64_t order[longest_counted_row];

  V nans(0.0f);
  for_each_vector<Isa>(count, [&](auto at) SOFIE_INLINE {
    const V key = at.load(x) * V(descending ? -1.0f : 1.0f);
    key.store(keys + at.column);
    Bits<width>(0u).store(ties + at.column);
    nans = where(equal(key, key), nans, key);
  });
  if (sum_of_lanes(nans) != 0.0f) return false;

  size_t first = 0;
  const auto while_filled = [&](auto vectors) SOFIE_INLINE {
    for (; first + (vectors - 1) * width < count; first += vectors * width) {
      count_lower<width, decltype(vectors)::value>(count, keys, keys + first, ranks + first);
    }
  };
  while_filled(fixed<5>);
  while_filled(fixed<3>);
  while_filled(fixed<1>);

  // Equal values have one rank, and take the places from there on in turn.
  for (size_t i = 0; i < count; ++i) order[ranks[i] + ties[ranks[i]]++] = static_cast<std::int64_t>(i);
  std::memcpy(y, order, k * sizeof *y);
  return true;
}

template <class Layout, class T>
void top_k(size_t rows, size_t count, size_t k, bool descending, const T* x, std::int64_t* y) {
  using Isa = typename Layout::Isa;
  if (k == 0) return;
  for (size_t row = 0; row < rows; ++row, x += count, y += k) {
    bool done = false;
    if constexpr (std::is_same_v<T, float>) {
      if (count <= longest_counted_row && count <= 4 * Isa::width * k) {
        Isa::run([=, &done]() SOFIE_INLINE { done = first_by_counting<Isa>(count, k, descending, x, y); });
      }
    }
    if (done) continue;
    first_by_heap(count, k, y, [=](std::int64_t a, std::int64_t b) {
      return descending ? is_below(x[b], x[a]) : is_below(x[a], x[b]);
    });
  }
}

template <class T>
void order_rows(size_t rows, size_t width, const T* x, std::int64_t* y) {
  if (rows == 0) return;
  first_by_heap(rows, rows, y, [=](std::int64_t a, std::int64_t b) {
    return row_is_below(width, x + static_cast<size_t>(a) * width, x + static_cast<size_t>(b) * width);
  });
}

}  // namespace
}  // namespace sofie_runtime
