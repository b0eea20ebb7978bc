// The inner loop of every matrix product.
#pragma once

#include "sofie/simd/dispatch.hxx"

namespace sofie_runtime {
namespace {

// An x86-64 CPU without AVX2 is rare, so it gets fewer kinds of tile, for which every build would wait.
template <class Isa>
constexpr bool is_fallback =
#if defined(__x86_64__)
    std::is_base_of_v<Baseline, Isa>;
#else
    false;
#endif

template <class T>
struct Matrix {
  T* data;
  size_t row_stride;
};

// Rows x Vectors sums, held in registers.
template <class Isa, size_t Rows, size_t Vectors>
struct RegisterTile {
  using V = VecOf<Isa>;

  V sums[Rows][Vectors];

  // Calls visit(row, vector) for every register.
  template <class Visit>
  SOFIE_INLINE static void for_each(const Visit& visit) {
    SOFIE_UNROLL
    for (size_t row = 0; row < Rows; ++row) {
      SOFIE_UNROLL
      for (size_t vector = 0; vector < Vectors; ++vector) visit(row, vector);
    }
  }

  // sums[row][vector] += scalar(k, row) * vector_at(k, vector), for every k < depth.
  template <class Scalar, class VectorAt>
  SOFIE_INLINE void accumulate(size_t depth, const Scalar& scalar, const VectorAt& vector_at) {
    // A CPU keeps about eight multiply-adds in flight. A smaller tile fills them by sharing the terms among
    // several sets of sums, which changes the order of addition.
    constexpr size_t sets = reproducible ? 1 : smaller(4, divide_up(8, Rows * Vectors));
    if constexpr (sets == 1) {
      SOFIE_LONG_BODY
      for (size_t k = 0; k < depth; ++k) add_term(k, scalar, vector_at);
    } else {
      RegisterTile set[sets];
      set[0] = *this;
      SOFIE_UNROLL
      for (size_t s = 1; s < sets; ++s) set[s].clear();

      const size_t whole = depth - depth % sets;
      SOFIE_LONG_BODY
      for (size_t k = 0; k < whole; k += sets) {
        SOFIE_UNROLL
        for (size_t s = 0; s < sets; ++s) set[s].add_term(k + s, scalar, vector_at);
      }
      SOFIE_UNROLL
      for (size_t s = 0; s + 1 < sets; ++s) {
        if (whole + s < depth) set[s].add_term(whole + s, scalar, vector_at);
      }

      // In pairs, so that fewer additions wait for each other.
      SOFIE_UNROLL
      for (size_t s = sets - 1; s > 0; --s) set[s & (s - 1)].add(set[s]);
      *this = set[0];
    }
  }

  // The same for a dense layer, which --reproducible does not make wait for one long sum: every tile cuts it into the
  // same runs, and a small one works on several side by side. LeastDepth is what is known of the depth when compiling.
  template <size_t LeastDepth = 0, class Scalar, class VectorAt>
  SOFIE_INLINE void accumulate_layer(size_t depth, const Scalar& scalar, const VectorAt& vector_at) {
    if constexpr (!reproducible) {
      accumulate(depth, scalar, vector_at);
    } else {
      constexpr size_t together = Rows * Vectors <= 2 && LeastDepth >= 48 ? 4 : Rows * Vectors <= 6 ? 2 : 1;
      const size_t length = depth < 48 ? depth / 2 : depth / 4, end = depth < 32 ? 0 : length * (depth < 48 ? 2 : 4);
      for (size_t first = 0; first < end; first += together * length) {
        RegisterTile run[together];
        SOFIE_UNROLL
        for (size_t s = 0; s < together; ++s) run[s].clear();
        SOFIE_LONG_BODY
        for (size_t k = first; k < first + length; ++k) {
          SOFIE_UNROLL
          for (size_t s = 0; s < together; ++s) run[s].add_term(k + s * length, scalar, vector_at);
        }
        SOFIE_UNROLL
        for (size_t s = 0; s < together; ++s) add(run[s]);
      }
      for (size_t k = end; k < depth; ++k) add_term(k, scalar, vector_at);
    }
  }

  SOFIE_INLINE void add(const RegisterTile& other) {
    for_each([&](size_t r, size_t v) SOFIE_INLINE { sums[r][v] = sums[r][v] + other.sums[r][v]; });
  }

  // After the terms. A sum that started from its bias would round it away between large terms that cancel.
  template <class Bias>
  SOFIE_INLINE void add_bias(const Bias& bias) {
    for_each([&](size_t r, size_t v) SOFIE_INLINE { sums[r][v] = sums[r][v] + bias(r, v); });
  }

  SOFIE_INLINE void clear() {
    for_each([&](size_t r, size_t v) SOFIE_INLINE { sums[r][v] = V(0.0f); });
  }

  template <class Scalar, class VectorAt>
  SOFIE_INLINE void add_term(size_t k, const Scalar& scalar, const VectorAt& vector_at) {
    SOFIE_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      const V factor(scalar(k, r));
      SOFIE_UNROLL
      for (size_t v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(factor, vector_at(k, v), sums[r][v]);
    }
  }
};

}  // namespace
}  // namespace sofie_runtime
