// y = epilogue(x * weights + bias), for one event or for a tile of events.
#pragma once

#include "sofie/cpu/product/dense_layer.hxx"
#include "sofie/cpu/product/register_tile.hxx"

namespace sofie_runtime {
namespace {

// Calls visit(first output, fixed<width>) for each panel. Only the last may be narrower.
template <size_t Outputs, size_t Width, class Visit>
SOFIE_INLINE inline void for_each_panel(const Visit& visit) {
  constexpr size_t whole = Outputs / Width * Width;
  if constexpr (whole > 0) {
    for (size_t first = 0; first < whole; first += Width) visit(first, fixed<Width>);
  }
  if constexpr (whole < Outputs) visit(whole, fixed<Outputs - whole>);
}

// The last Count outputs of one event, in the first lanes.
template <class Isa, size_t Inputs, size_t Count>
SOFIE_INLINE inline Floats<Isa::width> dot_products(const float* x, const float* packed) {
  using V = Floats<Isa::width>;
  V sums[Count];
  SOFIE_UNROLL
  for (size_t i = 0; i < Count; ++i) sums[i] = V(0.0f);
  const auto add_terms = [&](size_t input, size_t count) SOFIE_INLINE {
    const typename Plain<Isa>::Cursor at{0, input, count};
    const V values = at.in_use_or(at.load(x), 0.0f);
    const float* weights = packed + V::width + input * Count;
    SOFIE_UNROLL
    for (size_t i = 0; i < Count; ++i) sums[i] = multiply_add(values, V::load(weights + i * V::width), sums[i]);
  };
  for_each_panel<Inputs, V::width>(add_terms);
  V totals(sum_of_lanes(sums[Count - 1]));
  SOFIE_UNROLL
  for (size_t i = 0; i + 1 < Count; ++i) totals.lanes[i] = sum_of_lanes(sums[i]);
  return totals + V::load(packed);
}

template <class Layout, size_t Inputs, size_t Outputs, class Epilogue>
SOFIE_INLINE inline void dense_single(const float* x, const DenseLayer& layer, float* y, const Epilogue& epilogue) {
  using Isa = typename Layout::Isa;
  using V = typename Layout::V;
  constexpr Panels<Isa> panels{Inputs, Outputs};
  const auto finish = [&](size_t column, const V& sum) SOFIE_INLINE {
    const typename Layout::Cursor at{0, column, smaller(V::width, Outputs - column)};
    at.store(epilogue(at, sum), y);
  };
  const float* const packed = layer.single_panels;

  if constexpr (constexpr size_t dots = panels.dot_outputs(); dots > 0) {
    finish(Outputs - dots, dot_products<Isa, Inputs, dots>(x, layer.single_dots));
  }
  for_each_panel<panels.lane_outputs(), panels.single_width()>([&](size_t first, auto width) SOFIE_INLINE {
    const float* bias = packed + first * (Inputs + 1);
    const float* weights = bias + width;
    RegisterTile<Isa, 1, decltype(width)::value / V::width> tile;
    tile.clear();
    tile.template accumulate_fixed<Inputs>([&](size_t k, size_t) SOFIE_INLINE { return x[k]; },
                                           [&](size_t k, size_t v)
                                               SOFIE_INLINE { return V::load(weights + k * width + v * V::width); });
    tile.add_bias([&](size_t, size_t v) SOFIE_INLINE { return V::load(bias + v * V::width); });
    tile.for_each([&](size_t, size_t v) SOFIE_INLINE { finish(first + v * V::width, tile.sums[0][v]); });
  });
}

template <class Layout, size_t Inputs, size_t Outputs, class Epilogue>
SOFIE_INLINE inline void dense_tiled(const float* x, const DenseLayer& layer, float* y, const Epilogue& epilogue) {
  using Isa = typename Layout::Isa;
  using V = typename Layout::V;
  const float* const packed = layer.tile_panels;

  for_each_panel<Outputs, Panels<Isa>{Inputs, Outputs}.tile_width()>([&](size_t first, auto width) SOFIE_INLINE {
    const float* bias = packed + first * (Inputs + 1);
    const float* weights = bias + width;
    RegisterTile<Isa, decltype(width)::value, Layout::vectors> tile;
    tile.clear();
    tile.template accumulate_fixed<Inputs>([&](size_t k, size_t r) SOFIE_INLINE { return weights[k * width + r]; },
                                           [&](size_t k, size_t v)
                                               SOFIE_INLINE { return V::load(x + k * Layout::events + v * V::width); });
    tile.add_bias([&](size_t r, size_t) SOFIE_INLINE { return V(bias[r]); });
    tile.for_each([&](size_t r, size_t v) SOFIE_INLINE {
      const typename Layout::Cursor at{0, first + r, v * V::width};
      at.store(epilogue(at, tile.sums[r][v]), y);
    });
  });
}

// The epilogue is called with a cursor and the sums at it, while they are still in registers.
template <class Layout, size_t Inputs, size_t Outputs, class Epilogue = Unchanged>
void dense(const float* x, const DenseLayer& layer, float* y, const Epilogue& epilogue = {}) {
  Layout::Isa::run([x, &layer, y, epilogue]() SOFIE_INLINE {
    const Epilogue local = epilogue;
    if constexpr (Layout::events == 1) {
      dense_single<Layout, Inputs, Outputs>(x, layer, y, local);
    } else {
      dense_tiled<Layout, Inputs, Outputs>(x, layer, y, local);
    }
  });
}

}  // namespace
}  // namespace sofie_runtime
