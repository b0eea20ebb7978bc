// The tile for the rows of a chain, which lie across the lanes. Each weight is broadcast, so no width wastes a lane.
#pragma once

#include "sofie/cpu/kernel_helpers.hxx"
#include "sofie/cpu/product/register_tile.hxx"

namespace sofie_runtime {
namespace {

// The outputs in a tile, each of which takes a general register too.
template <class Isa, size_t Vectors>
constexpr size_t outputs_in_tile(size_t outputs) {
  // The outputs that it computes, some of them twice. Eight sums barely hide their latency, which costs about 4%.
  const auto cost = [=](size_t count) {
    return round_up(outputs, count) * (Vectors > 1 && count * Vectors <= 8 ? 26 : 25);
  };
  constexpr size_t most = smaller(10, Isa::accumulators / Vectors);
  size_t best = smaller(most, outputs);
  for (size_t count = best; count > most / 2 || count * Vectors >= 10; --count) {
    if (cost(count) < cost(best)) best = count;
  }
  return best;
}

// Each size is a size_t or a fixed<>. If the tiles do not come out even, the last overlaps the one before.
template <class Layout, size_t InTile>
struct RowsAcrossLanes {
  template <class Inputs, class Outputs, class Epilogue>
  SOFIE_INLINE void operator()(const float* x, Inputs inputs, const float* panels, Outputs outputs, float* y,
                               Epilogue epilogue) const {
    using V = typename Layout::V;
    const size_t depth = inputs, end = outputs;
    if (depth == 0) __builtin_unreachable();
    for (size_t next = 0; next < end; next += InTile) {
      const size_t first = smaller(next, end - InTile);
      const float* bias[InTile];  // An output's weights follow its bias, a vector apart.
      SOFIE_UNROLL
      for (size_t o = 0; o < InTile; ++o) {
        bias[o] = panels + (first + o) + (first + o) / V::width * V::width * depth;
        if constexpr (std::is_same_v<Inputs, size_t>) bias[o] = opaque(bias[o]);
      }
      RegisterTile<typename Layout::Isa, InTile, Layout::vectors> tile;
      tile.clear();
      tile.accumulate_layer(
          depth, [&](size_t k, size_t o) SOFIE_INLINE { return bias[o][(k + 1) * V::width]; },
          [&](size_t k, size_t v) SOFIE_INLINE { return V::load(x + k * Layout::events + v * V::width); });
      tile.add_bias([&](size_t o, size_t) SOFIE_INLINE { return V(*bias[o]); });
      tile.for_each([&](size_t o, size_t v) SOFIE_INLINE {
        const typename Layout::Cursor at{0, first + o, v * V::width};
        at.store(epilogue(at, tile.sums[o][v]), y);
      });
    }
  }
};

// The operands go in registers. A small layer would feel their way through a lambda's captures.
template <class Layout, size_t InTile, class... Operands>
void rows_across_lanes(const Operands&... operands) {
  Layout::Isa::run(RowsAcrossLanes<Layout, InTile>{}, operands...);
}

}  // namespace
}  // namespace sofie_runtime
