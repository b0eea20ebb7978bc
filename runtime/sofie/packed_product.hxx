// The product of gathered rows and packed weights, which does the arithmetic of matrix products and convolutions.
#pragma once

#include "matmul.hxx"
#include "packed_weights.hxx"

namespace sofie_runtime {
namespace {

// The pieces of a row: each is `length` adjacent floats, at an offset from the row's start.
struct Pieces {
  size_t count, length;
  const size_t* offsets;
};

constexpr size_t no_offset = 0;
constexpr Pieces one_piece(size_t length) { return {1, length, &no_offset}; }

// Rows that start anywhere and come in pieces, so that a convolution's windows are rows without being copied.
struct GatheredRows {
  const float* data;
  size_t count;
  const size_t* starts;
  Pieces pieces;
};

// at_least(x, relu_floor(relu)) is a ReLU or nothing, without a branch.
constexpr float relu_floor(bool relu) { return relu ? 0.0f : -__builtin_inff(); }

// Calls visit(cursor) for the vectors of a row. The whole ones get code of their own, without masks.
template <class Isa, class Visit>
SOFIE_INLINE inline void for_each_vector(size_t count, const Visit& visit) {
  using Cursor = typename Plain<Isa>::Cursor;
  size_t first = 0;
  for (; first + Isa::width <= count; first += Isa::width) visit(Cursor{0, first, Isa::width});
  if (first < count) visit(Cursor{0, first, count - first});
}

// Keeps a pointer in a register. GCC would otherwise add up its parts again at every use.
SOFIE_INLINE inline const float* opaque(const float* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// In vectors. It leaves the tile six rows.
template <class Isa>
constexpr size_t widest_tile = Isa::accumulators / 6;

// Adjacent panels, and the number of outputs from their first to the end of the matrix.
struct PanelRange {
  const float* first;
  size_t inputs, outputs;
};

// With Prefetch, it also fetches `ahead`, which is a quarter as long as its panels.
template <class Isa, size_t Rows, size_t Vectors, bool Prefetch = false>
SOFIE_INLINE inline void product_tile(const float* const (&rows)[Rows], const Pieces& pieces, const PanelRange& panels,
                                      Matrix<float> y, float floor, const float* ahead = nullptr) {
  using V = Floats<Isa::width>;
  const size_t panel_size = (panels.inputs + 1) * V::width;
  const float* weights = panels.first;
  RegisterTile<Isa, Rows, Vectors> tile;
  tile.for_each([&](size_t r, size_t v) SOFIE_INLINE { tile.sums[r][v] = V::load(weights + v * panel_size); });
  weights += V::width;

  for (size_t piece = 0; piece < pieces.count; ++piece, weights += pieces.length * V::width) {
    const float* x[Rows];
    SOFIE_UNROLL
    for (size_t r = 0; r < Rows; ++r) x[r] = opaque(rows[r] + pieces.offsets[piece]);
    const auto element = [&](size_t k, size_t r) SOFIE_INLINE { return x[r][k]; };
    const auto weight = [&](size_t k, size_t v)
                            SOFIE_INLINE { return V::load(weights + v * panel_size + k * V::width); };
    if constexpr (Rows >= 6) {
      // Fewer instructions matter when another thread shares the core.
#pragma GCC unroll 2
      for (size_t k = 0; k < pieces.length; ++k) {
        if constexpr (Prefetch) __builtin_prefetch(std::exchange(ahead, ahead + Vectors * V::width / 4), 0, 2);
        tile.add_term(k, element, weight);
      }
    } else {
      tile.accumulate(pieces.length, element, weight);
    }
  }

  const size_t last_count = panels.outputs - (Vectors - 1) * V::width;
  tile.for_each([&](size_t r, size_t v) SOFIE_INLINE {
    const V value = at_least(tile.sums[r][v], V(floor));
    float* to = y.data + r * y.row_stride + v * V::width;
    v + 1 < Vectors || last_count >= V::width ? value.store(to) : store_first(value, to, last_count);
  });
}

// Calls visit(fixed<vectors>, panels, first output) for ranges of Vectors panels, then of half as many, and so on.
template <class Isa, size_t Vectors, class Visit>
SOFIE_INLINE inline void for_each_range(const PanelRange& all, const Visit& visit, size_t first = 0) {
  for (; first + (Vectors - 1) * Isa::width < all.outputs; first += Vectors * Isa::width) {
    visit(fixed<Vectors>, PanelRange{all.first + first * (all.inputs + 1), all.inputs, all.outputs - first}, first);
  }
  if constexpr (Vectors > 1) for_each_range<Isa, Vectors / 2>(all, visit, first);
}

// All the rows, by one range of panels, which stays in the cache meanwhile.
template <class Isa, size_t Vectors>
SOFIE_INLINE inline void product_columns(const GatheredRows& x, const PanelRange& panels, Matrix<float> y, float floor,
                                         bool prefetch) {
  size_t row = 0;
  const auto tile_of = [&](auto height, auto fetches, const float* ahead) SOFIE_INLINE {
    constexpr size_t rows = decltype(height)::value;
    const float* starts[rows];
    SOFIE_UNROLL
    for (size_t r = 0; r < rows; ++r) starts[r] = x.data + x.starts[row + r];
    product_tile<Isa, rows, Vectors, decltype(fetches)::value>(
        starts, x.pieces, panels, {y.data + row * y.row_stride, y.row_stride}, floor, ahead);
    row += rows;
  };

  // Each row takes a general register, which leaves room for eight.
  constexpr size_t tall = smaller(8, Isa::accumulators / Vectors);
  if constexpr (Vectors == widest_tile<Isa>) {
    // The first four tiles each fetch a quarter of the next range. Main memory is too slow to deliver it on demand.
    constexpr size_t step = Vectors * Isa::width / 4;
    for (size_t quarter = 4; prefetch && quarter < 8 && row + tall <= x.count; ++quarter) {
      const float* const ahead = panels.first + quarter * step * (panels.inputs + 1);
      tile_of(fixed<tall>, std::true_type{}, ahead);
    }
  }
  while (row + tall <= x.count) tile_of(fixed<tall>, std::false_type{}, nullptr);
  while (row + 3 <= x.count) tile_of(fixed<3>, std::false_type{}, nullptr);
  while (row < x.count) tile_of(fixed<1>, std::false_type{}, nullptr);
}

// y = x * weights + bias, with one matrix of `weights`.
template <class Isa>
void packed_product(const GatheredRows& x, const PackedWeights& weights, size_t matrix, Matrix<float> y, bool relu) {
  Isa::run([=, &weights]() SOFIE_INLINE {
    const GatheredRows rows = x;
    const Matrix<float> result = y;
    const PanelRange all{weights.panels(matrix), weights.inputs(), weights.outputs()};
    const float floor = relu_floor(relu);
    for_each_range<Isa, widest_tile<Isa>>(all, [&](auto vectors, PanelRange panels, size_t first) SOFIE_INLINE {
      const bool prefetch = weights.worth_prefetching(panels.first, 2 * vectors);
      product_columns<Isa, decltype(vectors)::value>(rows, panels, {result.data + first, result.row_stride}, floor,
                                                     prefetch);
    });
  });
}

}  // namespace
}  // namespace sofie_runtime
