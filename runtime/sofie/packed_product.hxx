// The product of gathered rows and packed weights, which does the arithmetic of matrix products and convolutions.
#pragma once

#include "matmul.hxx"
#include "packed_weights.hxx"

namespace sofie_runtime {
namespace {

// Element k of a row is data[starts[row] + offsets[k]], so a convolution's windows are rows without being copied.
struct GatheredRows {
  const float* data;
  size_t count;
  const size_t *starts, *offsets;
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

// Adjacent panels, and the number of outputs from their first to the end of the matrix.
struct PanelRange {
  const float* first;
  size_t inputs, outputs;
};

template <class Isa, size_t Rows, size_t Vectors, class Element>
SOFIE_INLINE inline void product_tile(const Element& x, const PanelRange& panels, Matrix<float> y, float floor) {
  using V = Floats<Isa::width>;
  const size_t panel_size = (panels.inputs + 1) * V::width;
  const auto line = [&](size_t k, size_t v)
                        SOFIE_INLINE { return V::load(panels.first + v * panel_size + k * V::width); };

  RegisterTile<Isa, Rows, Vectors> tile;
  tile.for_each([&](size_t r, size_t v) SOFIE_INLINE { tile.sums[r][v] = line(0, v); });
  tile.accumulate(panels.inputs, x, [&](size_t k, size_t v) SOFIE_INLINE { return line(k + 1, v); });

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

// y = x * weights + bias, with one matrix of `weights`.
template <class Isa>
[[gnu::noinline]] void packed_product(GatheredRows x, const PackedWeights& weights, size_t matrix, Matrix<float> y,
                                      bool relu) {
  const PanelRange all{weights.panels(matrix), weights.inputs(), weights.outputs()};
  Isa::run([=]() SOFIE_INLINE {
    const GatheredRows rows = x;
    const Matrix<float> result = y;
    const float floor = relu_floor(relu);
    // A range of panels stays in the cache while all the rows pass over it.
    for_each_range<Isa, Isa::accumulators / 6>(all, [&](auto vectors, PanelRange panels, size_t first) SOFIE_INLINE {
      constexpr size_t wide = decltype(vectors)::value;
      size_t row = 0;
      const auto tiles_of = [&](auto height) SOFIE_INLINE {
        for (; row + height <= rows.count; row += height) {
          const size_t* starts = rows.starts + row;
          product_tile<Isa, decltype(height)::value, wide>(
              [&](size_t k, size_t r) SOFIE_INLINE { return (rows.data + starts[r])[rows.offsets[k]]; }, panels,
              {result.data + row * result.row_stride + first, result.row_stride}, floor);
        }
      };
      // Each row takes a general register, which leaves room for eight.
      tiles_of(fixed<smaller(8, Isa::accumulators / wide)>);
      tiles_of(fixed<3>);
      tiles_of(fixed<1>);
    });
  });
}

}  // namespace
}  // namespace sofie_runtime
