// Orders positions by the values at them, on the CPU.
#pragma once

#include "sofie/cpu/kernel_helpers.hxx"
#include "sofie/cpu/map.hxx"
#include "sofie/scalar/ordering.hxx"
#include "sofie/simd/lane_bits.hxx"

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
// Gives false, and writes nothing, for a row that is empty or has a NaN.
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
  if (count == 0 || sum_of_lanes(nans) != 0.0f) return false;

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

// Deals a row's keys out to 2k groups or more, and gives the k-th lowest of their minima. At least k keys are no
// higher, and usually only a few more. A key is a value times `sign`, and a NaN counts for nothing here.
template <size_t Width>
SOFIE_INLINE inline float bound_of_first(size_t count, size_t k, float sign, const float* x) {
  using V = Floats<Width>;
  alignas(V) float minima[longest_counted_row];
  alignas(V) std::uint32_t ranks[2 * Width];
  const size_t groups = 2 * round_up(k, Width);
  for (size_t group = 0; group < groups; group += 2 * Width) {
    V low(infinity), high(infinity);
    for (size_t i = group; i + 2 * Width <= count; i += groups) {
      low = at_most(low, V::load(x + i) * sign);
      high = at_most(high, V::load(x + i + Width) * sign);
    }
    low.store(minima + group);
    high.store(minima + group + Width);
  }
  V bounds(-infinity);
  for (size_t group = 0; group < groups; group += 2 * Width) {
    count_lower<Width, 2>(groups, minima, minima + group, ranks);
    for (size_t i = 0; i < 2 * Width; i += Width) {
      const auto is_first = Bits<Width>(0u) - ((Bits<Width>::load(ranks + i) - static_cast<std::uint32_t>(k)) >> 31);
      bounds = at_least(bounds, where(is_first, V::load(minima + group + i), bounds));
    }
  }
  return combine_lanes<Max>(bounds);
}

// The part of a row that may be among its first k, in the row's order.
struct Candidates {
  size_t count;
  size_t positions[longest_counted_row];
  float values[longest_counted_row];

  // Takes each key that is not above the bound, and so each NaN. Gives false if they are too many.
  // Whether a key is taken cannot be predicted, so no branch asks.
  template <class Isa>
  SOFIE_INLINE bool gather(size_t length, float bound, float sign, const float* x) {
    constexpr size_t width = Isa::width, span = 32;
    using V = Floats<width>;
    std::uint32_t taken[longest_counted_row];
    size_t starts[longest_counted_row], spans = 0;
    for (size_t next = 0; next < length; next += span) {
      if (spans == longest_counted_row) return false;
      const size_t start = smaller(next, length - span);  // The last overlaps the one before.
      std::uint32_t above = 0;
      SOFIE_UNROLL
      for (size_t i = 0; i < span; i += width) above |= lane_bits(less(V(bound), V::load(x + start + i) * sign)) << i;
      const std::uint32_t bits = ~above >> (next - start);
      taken[spans] = bits;
      starts[spans] = next;
      spans += bits != 0;
    }
    size_t found = 0;
    for (size_t i = 0; i < spans; ++found) {
      if (found == longest_counted_row) return false;
      const std::uint32_t bits = taken[i], rest = bits & (bits - 1);
      positions[found] = starts[i] + static_cast<size_t>(__builtin_ctz(bits));
      values[found] = x[positions[found]];
      taken[i] = rest;
      i += rest == 0;
    }
    count = found;
    return true;
  }
};

// A long row is first narrowed down to its candidates. Gives false if the row needs the heap.
template <class Isa>
SOFIE_INLINE inline bool first_by_vectors(size_t count, size_t k, bool descending, const float* x, std::int64_t* y) {
  Candidates candidates;
  const size_t groups = 2 * round_up(k, Isa::width);
  const bool is_long = count >= 32 && groups <= longest_counted_row && count > smaller(2 * groups, longest_counted_row);
  const float sign = descending ? -1.0f : 1.0f;
  const bool is_narrowed =
      is_long && candidates.gather<Isa>(count, bound_of_first<Isa::width>(count, k, sign, x), sign, x);
  if (is_narrowed) count = candidates.count, x = candidates.values;
  if (count > longest_counted_row || !first_by_counting<Isa>(count, k, descending, x, y)) return false;
  for (size_t i = 0; is_narrowed && i < k; ++i) y[i] = static_cast<std::int64_t>(candidates.positions[y[i]]);
  return true;
}

// All instruction sets share it.
template <class T>
[[gnu::noinline]] void first_of_any_row(size_t count, size_t k, bool descending, const T* x, std::int64_t* y) {
  first_by_heap(count, k, y, [=](std::int64_t a, std::int64_t b) {
    return descending ? is_below(x[b], x[a]) : is_below(x[a], x[b]);
  });
}

template <class Layout, class T>
[[gnu::noinline]] void top_k(size_t rows, size_t count, size_t k, bool descending, const T* x, std::int64_t* y) {
  using Isa = typename Layout::Isa;
  if (k == 0) return;
  for (size_t row = 0; row < rows; ++row, x += count, y += k) {
    bool done = false;
    if constexpr (std::is_same_v<T, float>) {
      Isa::run([=, &done]() SOFIE_INLINE { done = first_by_vectors<Isa>(count, k, descending, x, y); });
    }
    if (!done) first_of_any_row(count, k, descending, x, y);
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
