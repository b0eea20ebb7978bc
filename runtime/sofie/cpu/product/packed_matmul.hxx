// y = x * weights + bias, for any number of rows and sizes that are known only at run time.
#pragma once

#include "sofie/cpu/product/dense_layer.hxx"
#include "sofie/cpu/product/packed_product.hxx"

namespace sofie_runtime {
namespace {

struct PackedMatrix {
  PackedWeights weights;

  [[gnu::noinline]] void pack(Level level, const LayerSource& source) {
    weights = PackedWeights(level, 1, source.inputs, source.outputs);
    for (size_t output = 0; output < source.outputs; ++output) {
      weights.bias(0, output) = source.bias_of(output);
      for (size_t input = 0; input < source.inputs; ++input) {
        weights.weight(0, input, output) = source.weight(input, output);
      }
    }
    weights.fill_spare_lanes();
  }
};

// A single row uses each weight once, so it takes many panels at a time to hide the latency of its sums.
// Half as many take what is left, and so on.
template <class Isa, size_t Vectors>
SOFIE_INLINE inline void row_tiles(const float* x, size_t inputs, const float* panels, float* y, size_t outputs,
                                   float floor, bool backwards) {
  using V = Floats<Isa::width>;
  constexpr size_t width = Vectors * V::width;
  const size_t panel_size = (inputs + 1) * V::width, tiles = divide_up(outputs, V::width) / Vectors;
  for (size_t turn = 0; turn < tiles; ++turn) {
    const size_t column = (backwards ? tiles - 1 - turn : turn) * width;
    const float* const first = panels + column * (inputs + 1);
    RegisterTile<Isa, 1, Vectors> tile;
    tile.clear();
    tile.accumulate(
        inputs, [&](size_t k, size_t) SOFIE_INLINE { return x[k]; },
        [&](size_t k, size_t v) SOFIE_INLINE { return V::load(first + v * panel_size + (k + 1) * V::width); });
    tile.add_bias([&](size_t, size_t v) SOFIE_INLINE { return V::load(first + v * panel_size); });
    store_tile(tile, {y + column, 0}, outputs - column - (Vectors - 1) * V::width, floor);
  }
  if constexpr (Vectors > 1) {
    if (const size_t done = tiles * width; done < outputs) {
      row_tiles<Isa, Vectors / 2>(x, inputs, panels + done * (inputs + 1), y + done, outputs - done, floor, false);
    }
  }
}

template <class Isa>
[[gnu::noinline]] void matmul_in_blocks(size_t rows, Matrix<const float> x, const PackedMatrix& layer, float* y,
                                        bool relu) {
  // A block of rows stays in the L2 cache while all the weights pass over it.
  constexpr size_t most = 96;
  const size_t inputs = layer.weights.inputs(), outputs = layer.weights.outputs();
  const size_t block = inputs <= 512 ? most : inputs <= 2048 ? most / 2 : most / 4;
  size_t starts[most];
  for (size_t row = 0; row < smaller(block, rows); ++row) starts[row] = row * x.row_stride;
  for (size_t first = 0; first < rows; first += block) {
    packed_product<Isa>({x.data + first * x.row_stride, smaller(block, rows - first), starts, one_piece(inputs)},
                        layer.weights, 0, {y + first * outputs, outputs}, relu);
  }
}

// y is contiguous, and must not overlap x. A loop gives its step, so that each step starts with the weights that the
// one before has left in the cache. That changes no sum.
template <class Isa>
void packed_matmul(size_t rows, Matrix<const float> x, const PackedMatrix& layer, float* y, bool relu,
                   size_t step = 0) {
  if (rows != 1) return matmul_in_blocks<Isa>(rows, x, layer, y, relu);
  Isa::run([row = x.data, &weights = layer.weights, y, relu, step]() SOFIE_INLINE {
    row_tiles<Isa, 8>(row, weights.inputs(), weights.panels(0), y, weights.outputs(), relu_floor(relu), step % 2 != 0);
  });
}

}  // namespace
}  // namespace sofie_runtime
