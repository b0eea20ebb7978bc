// The inner loop of every matrix product.
#pragma once

#include "dispatch.hxx"

namespace sofie_runtime {
namespace {

// The epilogue of a product that has none.
struct Unchanged {
  template <class Cursor, class V>
  SOFIE_INLINE V operator()(Cursor, const V& product) const {
    return product;
  }
};

// Rows x Vectors sums, held in registers.
template <class Isa, size_t Rows, size_t Vectors>
struct RegisterTile {
  using V = Floats<Isa::width>;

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
    RegisterTile set[sets];
    set[0] = *this;
    SOFIE_UNROLL
    for (size_t s = 1; s < sets; ++s) set[s].clear();

    const size_t whole = depth - depth % sets;
    for (size_t k = 0; k < whole; k += sets) {
      SOFIE_UNROLL
      for (size_t s = 0; s < sets; ++s) set[s].add_term(k + s, scalar, vector_at);
    }
    for (size_t k = whole; k < depth; ++k) set[0].add_term(k, scalar, vector_at);

    *this = set[0];
    SOFIE_UNROLL
    for (size_t s = 1; s < sets; ++s) {
      for_each([&](size_t r, size_t v) SOFIE_INLINE { sums[r][v] = sums[r][v] + set[s].sums[r][v]; });
    }
  }

  SOFIE_INLINE void clear() {
    for_each([&](size_t r, size_t v) SOFIE_INLINE { sums[r][v] = V(0.0f); });
  }

  template <class Scalar, class VectorAt>
  SOFIE_INLINE void add_term(size_t k, const Scalar& scalar, const VectorAt& vector_at) {
    for_each([&](size_t r, size_t v)
                 SOFIE_INLINE { sums[r][v] = multiply_add(V(scalar(k, r)), vector_at(k, v), sums[r][v]); });
  }
};

}  // namespace
}  // namespace sofie_runtime
