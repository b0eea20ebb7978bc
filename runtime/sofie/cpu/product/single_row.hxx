// The tile for one row. It uses each weight once, so it takes many panels at a time to hide the latency of its sums.
//
// A loop goes through the panels backwards in every other step, and so starts with those that the step before has left
// in the cache. That changes no sum.
#pragma once

#include "sofie/cpu/product/dense_layer.hxx"
#include "sofie/cpu/product/epilogue.hxx"
#include "sofie/cpu/product/packed_product.hxx"

namespace sofie_runtime {
namespace {

template <size_t LeastInputs, class Isa, size_t Vectors>
SOFIE_INLINE inline void sum_row(RegisterTile<Isa, 1, Vectors>& tile, const ElementOf<Isa>* x, size_t inputs,
                                 const ElementOf<Isa>* panels) {
  using V = VecOf<Isa>;
  const size_t panel_size = (inputs + 1) * V::width;
  tile.clear();
  tile.template accumulate_layer<LeastInputs>(
      inputs, [&](size_t k, size_t) SOFIE_INLINE { return x[k]; },
      [&](size_t k, size_t v) SOFIE_INLINE { return V::load(panels + v * panel_size + (k + 1) * V::width); });
  SOFIE_UNROLL
  for (size_t v = 0; v < Vectors; ++v) tile.sums[0][v] = tile.sums[0][v] + V::load(panels + v * panel_size);
}

// For sizes that are known only at run time. Half as many panels take what is left, and so on.
template <class Isa, size_t Vectors>
SOFIE_INLINE inline void any_single_row(const ElementOf<Isa>* x, size_t inputs, const ElementOf<Isa>* panels,
                                        ElementOf<Isa>* y, size_t outputs, float floor, bool backwards) {
  constexpr size_t width = Vectors * Isa::width;
  const size_t tiles = divide_up(outputs, Isa::width) / Vectors, done = tiles * width;
  for (size_t turn = 0; turn < tiles; ++turn) {
    const size_t column = (backwards ? tiles - 1 - turn : turn) * width;
    RegisterTile<Isa, 1, Vectors> tile;
    sum_row<0>(tile, x, inputs, panels + column * (inputs + 1));
    store_tile(tile, {y + column, 0}, outputs - column - (Vectors - 1) * Isa::width, floor);
  }
  if constexpr (Vectors > 1) {
    if (done < outputs) {
      any_single_row<Isa, Vectors / 2>(x, inputs, panels + done * (inputs + 1), y + done, outputs - done, floor, false);
    }
  }
}

// The last Count outputs before their bias, in the first lanes.
template <class Isa, size_t Inputs, size_t Count>
SOFIE_INLINE inline Floats<Isa::width> dot_products(const float* x, const float* dots) {
  using V = Floats<Isa::width>;
  constexpr size_t whole = Inputs / V::width * V::width, length = round_up(Inputs, V::width);
  V sums[Count];
  SOFIE_UNROLL
  for (size_t i = 0; i < Count; ++i) sums[i] = V(0.0f);
  const auto add_terms = [&](size_t input, const V& values) SOFIE_INLINE {
    SOFIE_UNROLL
    for (size_t i = 0; i < Count; ++i) sums[i] = multiply_add(values, V::load(dots + i * length + input), sums[i]);
  };
  for (size_t input = 0; input < whole; input += V::width) add_terms(input, V::load(x + input));
  if constexpr (whole < Inputs) {
    const typename Plain<Isa>::Cursor at{0, whole, Inputs - whole};
    add_terms(whole, at.in_use_or(at.load(x), 0.0f));
  }
  V totals(sum_of_lanes(sums[Count - 1]));
  SOFIE_UNROLL
  for (size_t i = 0; i + 1 < Count; ++i) totals.lanes[i] = sum_of_lanes(sums[i]);
  return totals;
}

// Compiled for one shape, with its epilogue: a small layer is over in a few dozen cycles, so all of that counts.
template <class Isa, size_t Inputs, size_t Outputs, class Epilogue>
void single_row(const float* x, const DenseLayer& layer, float* y, const Epilogue& epilogue, size_t row, size_t step) {
  Isa::run([=, &layer]() SOFIE_INLINE {
    using V = Floats<Isa::width>;
    constexpr size_t dots = dot_outputs(Inputs, Outputs, V::width), vectors = divide_up(Outputs - dots, V::width);
    constexpr size_t wide = even_part(vectors, Isa::accumulators), tiles = vectors / wide, rest = vectors % wide;
    const float* const panels = layer.weights.panels(0);
    const auto finish = [=](size_t column, const V& sum) SOFIE_INLINE {
      const typename Plain<Isa>::Cursor at{row, column, smaller(V::width, Outputs - column)};
      at.store(epilogue(at, sum), y);
    };
    const auto outputs_from = [&](size_t first, auto size) SOFIE_INLINE {
      constexpr size_t count = decltype(size)::value;
      RegisterTile<Isa, 1, count> tile;
      sum_row<Inputs>(tile, x, Inputs, panels + first * (Inputs + 1));
      SOFIE_UNROLL
      for (size_t v = 0; v < count; ++v) finish(first + v * V::width, tile.sums[0][v]);
    };

    if constexpr (dots > 0) {
      const V bias = V::load(panels + (Outputs - dots) * (Inputs + 1));
      finish(Outputs - dots, dot_products<Isa, Inputs, dots>(x, layer.dots) + bias);
    }
    if constexpr (tiles > 0) {
      for (size_t turn = 0; turn < tiles; ++turn) {
        outputs_from((step % 2 != 0 ? tiles - 1 - turn : turn) * wide * V::width, fixed<wide>);
      }
    }
    if constexpr (rest > 0) outputs_from(tiles * wide * V::width, fixed<rest>);
  });
}

}  // namespace
}  // namespace sofie_runtime
